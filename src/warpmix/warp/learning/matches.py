"""What the default classifier gains by matching thumbnails: warped copies, and a second opinion."""

from typing import NamedTuple

import numpy as np

from warpmix.settings.classification import Recipe
from warpmix.settings.images import Matching
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.interpolation import cubic
from warpmix.warp.deformation.warps import Warp
from warpmix.warp.learning.descriptors import shape
from warpmix.warp.learning.splits import classmate_pairs
from warpmix.warp.learning.thumbnails import in_batches
from warpmix.warp.matching.coarse_to_fine import match_pairs

MATCHED_PIXELS = 2**20
"""Large thumbnails, such as volumes, have fewer pairs matched for their copies."""


class Exemplars(NamedTuple):
    """The grey training images in the view that suits their shapes best, and those shapes."""

    view: str
    images: np.ndarray
    shapes: np.ndarray
    classes: np.ndarray

    def distances(self, images: np.ndarray, candidates: np.ndarray, recipe: Recipe) -> np.ndarray:
        """For each grey image and each of its candidate classes, the least squared difference of `shape`.

        It is taken once that class's nearest exemplars are warped onto the image.
        """
        shapes = shape(images[:, None])
        likeness = shapes @ self.shapes.T
        triples = []
        for (i, rank), candidate in np.ndenumerate(candidates):
            members = np.flatnonzero(self.classes == candidate)
            nearest = members[np.argsort(-likeness[i, members])[: recipe.n_exemplars]]
            triples += [(rank, i, j) for j in nearest]
        rank, image, exemplar = np.transpose(triples)
        pairs = np.stack([image, np.arange(len(image))], axis=1)
        sources = self.images[exemplar]
        velocities = match_pairs(images, sources, pairs, recipe.matching).coefficients
        positions = _positions(velocities, images.shape[1:], recipe.matching)
        warped = np.stack(list(map(cubic, sources[:, None], positions)))
        least = np.full(candidates.shape, np.inf)
        np.minimum.at(least, (image, rank), np.square(in_batches(shape, warped) - shapes[image]).sum(axis=1))
        return least


def with_warped_copies(images: np.ndarray, classes: np.ndarray, recipe: Recipe, seed: int) -> np.ndarray:
    """`images`, then `recipe.copies` times the same under warps that are seen within classes.

    A match between two classmates gives a velocity v. Each departs from their mean by v / 2, so a copy is an
    image of any class under the flow of ±v / 2. Without classmates there are no copies.
    """
    rng = np.random.default_rng(seed)
    pairs = classmate_pairs(classes, rng)[: min(recipe.n_pairs, MATCHED_PIXELS // images[0, 0].size)]
    if not recipe.copies or not len(pairs):
        return images
    grey = np.ascontiguousarray(images[:, 0])
    velocities = match_pairs(grey, grey, pairs, recipe.matching).coefficients
    positions = _positions(np.concatenate([velocities, -velocities]) / 2, grey.shape[1:], recipe.matching)
    chosen = rng.integers(len(positions), size=(recipe.copies, len(images)))
    copies = [cubic(image, positions[k]) for row in chosen for image, k in zip(images, row, strict=True)]
    return np.concatenate([images, copies])


def _positions(velocities: np.ndarray, image_shape: tuple[int, ...], matching: Matching) -> np.ndarray:
    """Φ(p) for the flow of each velocity: (warp, d, [z,] y, x)."""
    basis = Basis.for_images(image_shape, matching)
    displacements = [Warp(basis, velocity).displacement for velocity in velocities]
    return np.indices(image_shape, np.float32) + displacements
