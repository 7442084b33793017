"""The default classifier: experts trained on warped copies, blended, with close calls settled by matching.

Images are thumbnails without gaps, and classes are numbered from 0.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, stdtrit

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.classification import RECIPE, Recipe
from warpmix.settings.pose import PoseLimits
from warpmix.warp.learning.descriptors import DESCRIPTORS, shape
from warpmix.warp.learning.kernel_ridge import HeldOut, KernelRidge, blend_weights, fit_kernel_ridge, log_loss
from warpmix.warp.learning.matches import Exemplars, with_warped_copies
from warpmix.warp.learning.orientation import Orientation, classmates_lie_anyhow
from warpmix.warp.learning.splits import balanced_sample
from warpmix.warp.learning.thumbnails import MOST_PIXELS, batches, in_batches
from warpmix.warp.learning.views import VIEWS

MOST_SAMPLES = 3000
"""Copies stop here, or at as many pixels: a large training set shows its own variation."""
LEAST_CENTRES = 800
MOST_CENTRES = 2000
"""The regressions' time grows with the square of this."""
IDLE = 0.01
"""An expert with less than this share of the weight is dropped."""
EXACT = 1e-4
"""A squared difference of shapes that counts as none."""
ANY_POSE = PoseLimits()


class Expert(NamedTuple):
    view: str
    descriptor: str
    regression: KernelRidge
    weight: float
    """In the scores."""
    vigilance: float
    """Its share in the judgement of whether an image is like any class."""


class Verdict(NamedTuple):
    scores: np.ndarray
    """(image, class): log-probabilities, up to a constant for each image."""
    is_unknown: np.ndarray
    """Whether each image is like no class."""

    @property
    def probabilities(self) -> np.ndarray:
        """An unknown image has all classes alike, but for a trace that keeps their order."""
        return softmax(self.scores * np.where(self.is_unknown, 1e-6, 1.0)[:, None], axis=1)


@dataclass(frozen=True)
class Blend:
    """A trained classifier. It sees each channel as (image − `offset`) / `scale`."""

    recipe: Recipe
    offset: np.ndarray
    scale: np.ndarray
    experts: list[Expert]
    exemplars: Exemplars
    held_out_loss: float
    farthest: float
    """The greatest remoteness, averaged over the experts, of an image that is like some class."""
    orientation: Orientation | None = None

    def scores(self, images: np.ndarray) -> np.ndarray:
        return self.verdict(images).scores

    def verdict(self, images: np.ndarray) -> Verdict:
        images = self.orientation.apply(images) if self.orientation else images
        return Verdict(*map(np.concatenate, zip(*map_threads(self._judge, batches(images)), strict=True)))

    def _judge(self, images: np.ndarray) -> Verdict:
        images = (images - self.offset) / self.scale
        viewed = {view: VIEWS[view](images) for view in {expert.view for expert in self.experts}}
        opinions = [e.regression.opinion(DESCRIPTORS[e.descriptor](viewed[e.view])) for e in self.experts]
        scores = np.tensordot([e.weight for e in self.experts], [o.scores for o in opinions], 1)
        self._settle_close_calls(scores, viewed[self.exemplars.view][:, 0])
        remoteness = np.dot([e.vigilance for e in self.experts], [o.remoteness for o in opinions])
        return Verdict(scores, remoteness > self.farthest)

    def _settle_close_calls(self, scores: np.ndarray, images: np.ndarray) -> None:
        """Move the two leading scores by the log ratio of the distances, as far as shapes earned trust."""
        trust = self.recipe.match_weight * sum(e.weight for e in self.experts if e.descriptor == "shape")
        leaders = np.argsort(-scores, axis=1)[:, :2]
        lead = -np.diff(np.take_along_axis(scores, leaders, axis=1))[:, 0]
        close = np.flatnonzero(lead < min(self.recipe.close_call, trust))
        if len(close):
            evidence = -np.log(self.exemplars.distances(images[close], leaders[close], self.recipe) + EXACT)
            evidence -= evidence.mean(axis=1, keepdims=True)
            scores[close[:, None], leaders[close]] += trust * evidence


@serial_blas()
def train_blend(
    images: np.ndarray, classes: np.ndarray, seed: int, limits: PoseLimits = ANY_POSE, recipe: Recipe = RECIPE
) -> Blend:
    """Train on the images as they lie; and on the images laid alike, if classmates lie anyhow.

    The second is taken if it does better on images left out, which it cannot where the pose is the class.
    """
    order = balanced_sample(classes, len(classes), np.random.default_rng(seed))
    images = images[order]
    classes = classes[order]
    blend = _train(images, classes, seed, recipe)
    if not classmates_lie_anyhow(images, classes, limits, seed):
        return blend
    orientation = Orientation.learn(images, classes, limits, keeps_size=True)
    oriented = replace(_train(orientation.apply(images), classes, seed, recipe), orientation=orientation)
    return min(blend, oriented, key=lambda trained: trained.held_out_loss)


def _train(images: np.ndarray, classes: np.ndarray, seed: int, recipe: Recipe) -> Blend:
    """Train an expert for each view and descriptor, and weigh them by how they do on images left out."""
    within_channel = (0, *range(2, images.ndim))
    offset = images.mean(within_channel, float, keepdims=True).astype(np.float32)
    scale = images.std(within_channel, float, keepdims=True).astype(np.float32)
    scale[scale == 0] = 1
    images = (images - offset) / scale
    room = MOST_SAMPLES * min(MOST_PIXELS[2] / images[0, 0].size, 1)
    recipe = recipe._replace(copies=int(np.clip(room // len(images) - 1, 0, recipe.copies)))
    n_centres = np.clip(len(images), LEAST_CENTRES, MOST_CENTRES)

    features = []
    for view in recipe.views:
        samples = with_warped_copies(in_batches(VIEWS[view], images), classes, recipe, seed)
        features += [in_batches(DESCRIPTORS[descriptor], samples) for descriptor in recipe.descriptors]
    fits = map_threads(partial(fit_kernel_ridge, classes=classes, n_centres=n_centres), features)
    held_out_scores = np.stack([held_out.scores for _, held_out in fits])
    weights = blend_weights(held_out_scores, classes)
    weights[weights < IDLE * weights.sum()] = 0
    kinds = list(product(recipe.views, recipe.descriptors))
    vigilance = _vigilance(weights, [descriptor for _, descriptor in kinds])
    experts = [Expert(*kinds[k], fits[k][0], weights[k], vigilance[k]) for k in np.flatnonzero(vigilance)]

    view = max(experts, key=lambda expert: expert.weight * (expert.descriptor == "shape")).view
    grey = in_batches(VIEWS[view], images[:, :1])
    return Blend(
        recipe=recipe,
        offset=offset,
        scale=scale,
        experts=experts,
        exemplars=Exemplars(view, grey[:, 0], in_batches(shape, grey), classes),
        held_out_loss=log_loss(np.tensordot(weights, held_out_scores, 1), classes),
        farthest=_farthest([held_out for _, held_out in fits], vigilance, recipe.false_rejections),
    )


def _vigilance(weights: np.ndarray, descriptors: list[str]) -> np.ndarray:
    """Half goes to the experts by their weights, and half to the first on statistics.

    That one tells noise or another kind of picture, even where it cannot tell the classes apart.
    """
    shares = weights / (weights.sum() or 1)
    shares[descriptors.index("statistics") if "statistics" in descriptors else weights.argmax()] += 1
    return shares / shares.sum()


def _farthest(held_out: list[HeldOut], vigilance: np.ndarray, false_rejections: float) -> float:
    """Student's prediction bound on the remoteness of the training images from each other.

    It is at least their usual remoteness from other classes, which a set of near copies would undercut.
    """
    own = vigilance @ [expert.remoteness for expert in held_out]
    others = vigilance @ [expert.remoteness_of_others for expert in held_out]
    quantile = stdtrit(len(own) - 1, 1 - false_rejections)
    return float(max(own.mean() + quantile * own.std(ddof=1) * np.sqrt(1 + 1 / len(own)), np.median(others)))
