"""Arrays as pictures, without matplotlib: grey levels, colours, tiles and data URIs."""

import base64
import io
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor

from warpmix.palette import UNKNOWN, class_colours

Limits = tuple[float, float]


def grey_limits(images: ArrayLike, clipped: float = 0.1) -> Limits:
    """The values to show as black and white: all but `clipped` per cent at each end lie between."""
    values = np.ravel(images)
    values = values[np.isfinite(values)].astype(float)
    if not values.size:
        return 0.0, 1.0
    low, high = np.percentile(values, [clipped, 100 - clipped])
    if low == high:
        low, high = values.min(), values.max()
    margin = 0 if high > low else abs(low) or 1
    return float(low - margin), float(high + margin)


def to_rgba(image: ArrayLike, limits: Limits | None = None) -> np.ndarray:
    """A grey (y, x) or colour (y, x, channel) image as bytes (y, x, 4); NaN is transparent."""
    values = np.asarray(image, dtype=float)
    if values.ndim == 3 and values.shape[2] != 3:
        values = values.mean(axis=2)
    levels = np.fmin(np.fmax(255 * to_unit_range(values, limits) + 0.5, 0), 255).astype(np.uint8)
    known = np.isfinite(values) if values.ndim == 2 else np.isfinite(values).all(axis=2)
    return np.dstack([*[levels] * (3 if values.ndim == 2 else 1), np.uint8(255) * known])


def to_unit_range(image: np.ndarray, limits: Limits | None = None) -> np.ndarray:
    """With black at 0 and white at 1."""
    low, high = limits or grey_limits(image)
    return (image - low) / (high - low)


def colour_labels(labels: ArrayLike, colours: Sequence[str] = ()) -> np.ndarray:
    """A map of classes 1..K as bytes (y, x, 4), in their own colours or these. 0 is transparent, −1 grey."""
    numbers = np.asarray(labels).astype(int)
    palette = ["#00000000", *(colours or class_colours(int(numbers.max()))), UNKNOWN]
    return np.array([ImageColor.getcolor(colour, "RGBA") for colour in palette], np.uint8)[numbers]


def shrink(image: ArrayLike, longest: int) -> np.ndarray:
    """Means over square blocks, just large enough that no side exceeds `longest`."""
    values = np.asarray(image, dtype=np.float32)
    step = math.ceil(max(values.shape[:2]) / longest)
    return block_means(values, step, step)


def block_means(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Of an image (y, x[, channel]), over blocks of this size."""
    if height == width == 1:
        return image
    if image.ndim == 3:
        return np.dstack([block_means(channel, height, width) for channel in image.transpose(2, 0, 1)])
    return np.array(Image.fromarray(image.astype(np.float32, copy=False)).reduce((width, height)))


def thin(labels: ArrayLike, longest: int) -> np.ndarray:
    """Every n-th row and column of a map whose values cannot be averaged, to the size of `shrink`."""
    values = np.asarray(labels)
    step = math.ceil(max(values.shape[-2:]) / longest)
    return values[..., ::step, ::step]


def tile(rows: Sequence[Sequence[np.ndarray]], gap: int) -> np.ndarray:
    """Rows of RGBA pictures of one size, as one picture with transparent gaps. Rows may be ragged."""
    height, width = (side + gap for side in rows[0][0].shape[:2])
    sheet = np.zeros((height * len(rows), width * max(map(len, rows)), 4), np.uint8)
    for i, row in enumerate(rows):
        for j, picture in enumerate(row):
            sheet[i * height : (i + 1) * height - gap, j * width : (j + 1) * width - gap] = picture
    return sheet[: sheet.shape[0] - gap, : sheet.shape[1] - gap]


def image_uri(image: ArrayLike, limits: Limits | None = None, longest: int = 1024) -> str:
    """A grey or colour image as the `src` of a picture of at most `longest` pixels a side."""
    return data_uri(to_rgba(shrink(image, longest), limits))


def data_uri(picture: np.ndarray, *, exact: bool = False) -> str:
    """Bytes (y, x) or (y, x, 4) as the `src` of an image. Small and `exact` pictures lose nothing."""
    file = io.BytesIO()
    if exact or picture.shape[0] * picture.shape[1] <= 64**2:
        Image.fromarray(picture).save(file, kind := "png", compress_level=4)
    else:
        Image.fromarray(picture).save(file, kind := "webp", quality=90, method=0)
    return file_uri(file.getvalue(), kind)


def file_uri(content: bytes, kind: str) -> str:
    """An image file as the `src` of an image."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
