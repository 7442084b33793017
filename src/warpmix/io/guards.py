"""What keeps a damaged or oversized file from ending in a traceback, or in exhausted memory."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from warpmix.errors import InputError


class Limit(NamedTuple):
    most: int
    what: str
    remedy: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise InputError(f"{count:,} {self.what}, where the limit is {self.most:,}; {self.remedy}")


PIXELS = Limit(2**27, "pixels in one image or map", "crop or bin it")
VOXELS = Limit(2**30, "voxels in one volume", "crop or bin it")
BANDS = Limit(2**18, "bands", "bin them, or set `spectral_axis`")
IMAGES = Limit(2**22, "images", "split the data set")
VALUES = Limit(2**36, "values", "split the data set")
VALUES_IN_A_ROW = Limit(2**29, "values in one row of the cube", "crop or bin it")
VALUES_AT_ONCE = Limit(2**31, "values in a format that is read whole", "save it as ENVI, NetCDF or .npy")
TEXT_BYTES = Limit(2**31, "bytes of text or more", "save it as ENVI, NetCDF or .npy")


class FileError(InputError):
    """An InputError that names its file."""


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Name the file in any refusal, and turn whatever a parser raises on it into one."""
    try:
        yield
    except (FileError, ImportError):
        raise
    except InputError as error:
        raise FileError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from None
    except PermissionError as error:
        raise FileError(f"{path} cannot be read ({error.strerror}); check its permissions") from None
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        remedy = "it is damaged, or not what its name says; copy or export it again"
        raise FileError(f"{path} cannot be read ({cause}): {remedy}") from error


def require(package: str, extra: str) -> Path:
    """The folder of an optional package, which this does not import."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise InputError(f"this needs the `{extra}` extra; install it with: pip install 'warpmix[{extra}]'")
    return Path(spec.origin).parent


def check_image(size: Sequence[int]) -> None:
    (VOXELS if len(size) == 3 else PIXELS).check(math.prod(size))


def listed(names: list[str], most: int = 8) -> str:
    """For messages: the first few names, and how many others there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
