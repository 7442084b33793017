"""How often the search finds a pose, how often it turns what lay upright, and how long it takes.

python benchmarks/poses.py
"""

from timing import print_table, timed  # isort: skip

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import data

from warpmix import read_images
from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.pairs import find_pose
from warpmix.warp.pose.sets import find_poses
from warpmix.warp.pose.similarity import describe_pose

ANY = PoseLimits()
COUNT = 20
rng = np.random.default_rng(0)


def bent_copies(image: np.ndarray) -> np.ndarray:
    """Under smooth displacements of 2% of a side, with noise of a fifth of the contrast."""
    shape = (COUNT, image.ndim, *image.shape)
    fields = ndimage.gaussian_filter(rng.normal(size=shape), len(image) / 8, axes=range(2, len(shape)))
    fields *= 0.02 * len(image) / np.linalg.norm(fields, axis=1).mean()
    copies = [ndimage.map_coordinates(image, np.indices(image.shape) + field, order=1) for field in fields]
    return copies + rng.normal(0, image.std() / 5, np.shape(copies))


def subjects() -> dict[str, tuple[np.ndarray, bool]]:
    """Upright sets, and whether the subject has a clear hand."""
    digits = read_images("example:digits").values
    blobs = ndimage.gaussian_filter(rng.normal(size=(48, 48, 48)), 3)
    ball = np.linalg.norm(np.indices(blobs.shape) - 23.5, axis=0) < 20
    return {
        "Photograph, 128²": (bent_copies(ndimage.zoom(data.camera() * 1.0, 0.25)), True),
        "Texture, 128²": (bent_copies(data.gravel()[:128, :128] * 1.0), True),
        "Phantom, 128²": (bent_copies(ndimage.zoom(data.shepp_logan_phantom(), 0.32, order=1)), False),
        "Faces of 10 people, 112×92": (read_images("example:faces").values[:100:5], False),
        "The digit 3, 28²": (digits[1500 : 1500 + COUNT], False),
        "Volume, 48³": (bent_copies(ball * (2 + np.sign(blobs))), True),
    }


def laid_at_random(image: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """At any angle and at 0.6 to 1.2 times its size, with no data around it; and that linear map."""
    turn = (
        Rotation.random(rng=rng) if image.ndim == 3 else Rotation.from_euler("z", rng.uniform(0, 2 * np.pi))
    )
    linear = turn.as_matrix()[: image.ndim, : image.ndim] * rng.uniform(0.6, 1.2)
    linear[:, -1] *= -1 if mirrored else 1
    side = round(1.3 * max(image.shape))
    inverse = np.linalg.inv(linear)
    offset = np.divide(image.shape, 2) - inverse.sum(1) * side / 2
    return ndimage.affine_transform(
        image, inverse, offset, (side,) * image.ndim, order=1, cval=np.nan
    ), linear


def count_upright(linears: np.ndarray) -> int:
    """How many are neither mirrored nor turned by over 45°."""
    found = describe_pose(np.pad(linears, ((0, 0), (0, 1), (0, 1))))
    return int(np.sum((np.abs(found.angle) < 45) & ~found.mirrored))


def rows() -> Iterator[list]:
    for name, (upright, has_hand) in subjects().items():
        laid, truths = zip(
            *(laid_at_random(x, has_hand and i % 2) for i, x in enumerate(upright)), strict=True
        )
        unmoved = [np.eye(upright.ndim - 1)] * COUNT
        find_pose(upright[0], upright[1], ANY)
        row: list = [name]
        for images, linears in ((upright, unmoved), (laid, truths)):
            runs = [timed(find_pose, upright[i - 1], images[i], ANY) for i in range(COUNT)]
            errors = np.linalg.solve(linears, [pose[:-1, :-1] for pose, _ in runs])
            row.append(f"{count_upright(errors)}, {1e3 * np.median([seconds for _, seconds in runs]):.0f} ms")
            poses, seconds = timed(find_poses, images, ANY)
            frames = np.linalg.solve(linears, poses[:, :-1, :-1])
            agreeing = max(count_upright(np.linalg.solve(frame, frames)) for frame in frames)
            row.append(f"{agreeing}, {seconds:.2f} s")
        yield row


if __name__ == "__main__":
    print_table([f"Right of {COUNT}, time", "Upright pairs", "Upright set", "Laid pairs", "Laid set"], rows())
