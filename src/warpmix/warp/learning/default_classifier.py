"""The default classifier: experts trained on warped copies, blended, with close calls settled by matching.

Images are thumbnails without gaps, (image, channel, y, x), and classes are numbered from 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import Matching
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.interpolation import cubic
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.layout import grey
from warpmix.warp.learning.descriptors import DESCRIPTORS, Descriptor, shape
from warpmix.warp.learning.deskewing import POSES, Pose
from warpmix.warp.learning.kernel_ridge import KernelRidge, blend_weights, fit_kernel_ridge
from warpmix.warp.learning.splits import balanced_sample
from warpmix.warp.matching.coarse_to_fine import match_pairs

MATCHING = Matching(detail=8, stiffness=0.5, robust=False)
PIXELS_PER_BATCH = 2**17
N_PAIRS = 128  # Of classmates, whose warps make the copies.
MOST_SAMPLES = 3000  # Copies stop here: a large training set shows its own variation.
LEAST_CENTRES, MOST_CENTRES = 800, 2000
N_EXEMPLARS = 3  # Of each class in a close call.
MATCH_WEIGHT = 0.5


class Recipe(NamedTuple):
    """The classifier's parts. The benchmark leaves each out in turn, to measure what it contributes."""

    poses: tuple[Pose, ...] = POSES
    descriptors: tuple[Descriptor, ...] = DESCRIPTORS
    copies: int = 11
    """The most warped copies of a training image."""
    close_call: float = 3.0
    """Matching settles a lead of less than this, in log odds."""


class Expert(NamedTuple):
    pose: Pose
    descriptor: Descriptor
    regression: KernelRidge
    weight: float


class Exemplars(NamedTuple):
    """The grey training images in the pose that suits their shapes best, and those shapes."""

    pose: Pose
    images: np.ndarray
    shapes: np.ndarray
    classes: np.ndarray

    def distances(self, images: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """For each grey image and its candidate classes: the least squared difference of shape that is left
        once that class's nearest exemplars are warped onto the image."""
        shapes = shape(images[:, None])
        likeness = shapes @ self.shapes.T
        triples = []
        for (i, rank), candidate in np.ndenumerate(candidates):
            members = np.flatnonzero(self.classes == candidate)
            triples += [(rank, i, j) for j in members[np.argsort(-likeness[i, members])[:N_EXEMPLARS]]]
        rank, image, exemplar = np.transpose(triples)
        pairs = np.stack([image, np.arange(len(image))], axis=1)
        sources = self.images[exemplar]
        positions = _positions(match_pairs(images, sources, pairs, MATCHING).coefficients, images.shape[1:])
        warped = np.stack(list(map(cubic, sources[:, None], positions)))
        least = np.full(candidates.shape, np.inf)
        np.minimum.at(least, (image, rank), np.square(_in_batches(shape, warped) - shapes[image]).sum(axis=1))
        return least


@dataclass(frozen=True)
class Blend:
    """A trained classifier. It sees intensities as (image − `offset`) / `scale`."""

    offset: float
    scale: float
    experts: list[Expert]
    exemplars: Exemplars
    close_call: float

    def scores(self, images: np.ndarray) -> np.ndarray:
        """(image, class): log-probabilities, up to a constant for each image."""
        return _in_batches(self._score_batch, images)

    def _score_batch(self, images: np.ndarray) -> np.ndarray:
        images = (images - self.offset) / self.scale
        posed = {pose: pose(images) for pose in {expert.pose for expert in self.experts}}
        scores = np.sum(
            [e.weight * e.regression.scores(e.descriptor(posed[e.pose])) for e in self.experts], axis=0
        )
        self._settle_close_calls(scores, grey(posed[self.exemplars.pose]))
        return scores

    def _settle_close_calls(self, scores: np.ndarray, images: np.ndarray) -> None:
        """Move the two leading scores by the log ratio of the distances, as far as shapes earned trust."""
        trust = MATCH_WEIGHT * sum(expert.weight for expert in self.experts if expert.descriptor is shape)
        leaders = np.argsort(-scores, axis=1)[:, :2]
        lead = -np.diff(np.take_along_axis(scores, leaders, axis=1))[:, 0]
        close = np.flatnonzero(lead < min(self.close_call, trust))
        if len(close):
            evidence = -np.log(self.exemplars.distances(images[close], leaders[close]) + 1e-4)
            scores[close[:, None], leaders[close]] += trust * (
                evidence - evidence.mean(axis=1, keepdims=True)
            )


@serial_blas()
def train_blend(images: np.ndarray, classes: np.ndarray, seed: int, recipe: Recipe = Recipe()) -> Blend:  # noqa: B008
    """Train an expert for each pose and descriptor, and weigh them by how they do on images left out."""
    offset, scale = float(images.mean(dtype=float)), float(images.std(dtype=float)) or 1.0
    order = balanced_sample(classes, len(classes), np.random.default_rng(seed))
    images, classes = (images[order] - offset) / scale, classes[order]
    n_copies = min(recipe.copies, max(0, MOST_SAMPLES // len(images) - 1))
    n_centres = np.clip(len(images), LEAST_CENTRES, MOST_CENTRES)

    features = []
    for pose in recipe.poses:
        samples = with_warped_copies(_in_batches(pose, images), classes, n_copies, seed)
        features += [_in_batches(descriptor, samples) for descriptor in recipe.descriptors]
    fits = map_threads(partial(fit_kernel_ridge, classes=classes, n_centres=n_centres), features)
    weights = blend_weights(np.stack([held_out for _, held_out in fits]), classes)
    views = [(pose, descriptor) for pose in recipe.poses for descriptor in recipe.descriptors]
    experts = [
        Expert(*view, regression, float(weight))
        for view, (regression, _), weight in zip(views, fits, weights, strict=True)
        if weight == weights.max() or weight > 0.01 * weights.sum()
    ]
    pose = max(experts, key=lambda expert: expert.weight * (expert.descriptor is shape)).pose
    posed = grey(_in_batches(pose, images))
    exemplars = Exemplars(pose, posed, _in_batches(shape, posed[:, None]), classes)
    return Blend(offset, scale, experts, exemplars, recipe.close_call)


def with_warped_copies(images: np.ndarray, classes: np.ndarray, n_copies: int, seed: int) -> np.ndarray:
    """`images`, then `n_copies` times the same under warps that are seen within classes.

    A match between two classmates gives a velocity v. Each departs from their mean by v / 2, so a copy is an
    image of any class under the flow of ±v / 2. Without classmates there are no copies.
    """
    rng = np.random.default_rng(seed)
    shuffled = np.lexsort((rng.random(len(classes)), classes))
    pairs = np.stack([shuffled[:-1], shuffled[1:]], axis=1)
    pairs = rng.permutation(pairs[classes[pairs[:, 0]] == classes[pairs[:, 1]]])[:N_PAIRS]
    if not n_copies or not len(pairs):
        return images
    velocities = match_pairs(grey(images), grey(images), pairs, MATCHING).coefficients
    positions = _positions(np.concatenate([velocities, -velocities]) / 2, images.shape[2:])
    chosen = rng.integers(len(positions), size=(n_copies, len(images)))
    copies = [cubic(image, positions[k]) for row in chosen for image, k in zip(images, row, strict=True)]
    return np.concatenate([images, copies])


def _positions(velocities: np.ndarray, image_shape: tuple[int, ...]) -> np.ndarray:
    """Φ(p) for the flow of each velocity: (warp, 2, y, x)."""
    basis = Basis.for_images(image_shape, MATCHING)
    return np.indices(image_shape, np.float32) + [
        Warp(basis, velocity).displacement for velocity in velocities
    ]


def _in_batches(function: Callable[[np.ndarray], np.ndarray], images: np.ndarray) -> np.ndarray:
    """`function` of batches that fit the processor's cache."""
    step = max(1, PIXELS_PER_BATCH // images[0, 0].size)
    return np.concatenate(map_threads(function, (images[i : i + step] for i in range(0, len(images), step))))
