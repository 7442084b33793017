"""The files that lie beside another and are read with it: headers, data, tiles, masks."""

import os
import re
from contextlib import suppress
from pathlib import Path

from warpmix.errors import InputError

ENVI_DATA = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".cube", ".envi", ".hyspex", ".sli")


def envi_pair(path: Path) -> tuple[Path, Path]:
    """The header and the data file, from either."""
    if path.suffix.lower() != ".hdr":
        if not (header := envi_header(path)):
            raise InputError(f"{path} has no ENVI header; put {path.stem}.hdr beside it")
        return header, path
    found = named_like(path, f"({'|'.join(map(re.escape, ENVI_DATA))})(\\.gz)?")
    found = [file for file in found if envi_header(file) == path] or found
    found = [file for file in found if file.suffix != ".gz" or file.with_suffix("") not in found]
    if not found:
        raise InputError(f"{path} has no data file such as {path.stem}.img beside it; give that file's path")
    if len(found) > 1:
        names = " and ".join(file.name for file in found)
        raise InputError(
            f"{path} could describe {names}; give the one to read as `cube`, in place of the header"
        )
    return path, found[0]


def detached_data(header: Path) -> list[Path]:
    """The files of values that an Analyze, MetaImage or NRRD header names: one, a list, or a pattern."""
    if is_analyze(header):
        return named_like(header, r"\.(img(\.gz)?|mat)")
    if not header.name.lower().endswith((".mhd", ".nhdr")):
        return []
    text = os.fsdecode(header.read_bytes())
    if not (match := re.search(r"(?im)^(?:ElementDataFile *=|data ?file:) *(.*?)\s*$", text)):
        return []
    names = [match[1]]
    if re.match(r"LIST\b", match[1]):
        names = [line.strip() for line in text[match.end() :].splitlines() if line.strip()]
    elif pattern := re.fullmatch(r"(.*%\d*d.*?) +(\d{1,5}) +(\d{1,5}) +([1-9]\d*)( +\d)?", match[1]):
        names = [pattern[1] % n for n in range(int(pattern[2]), int(pattern[3]) + 1, int(pattern[4]))]
    return [header.parent / name for name in names if name.upper() != "LOCAL"]


def agilent_files(path: Path) -> list[Path]:
    """`path`, then an image's parameter file or a mosaic's tiles."""
    others = named_like(path, r"_\d{4}_\d{4}\.dmd" if path.suffix.lower() == ".dmt" else r"\.bsp")
    if not others:
        raise InputError(f"{path} has no tiles; put {path.stem}_0000_0000.dmd and the others beside it")
    return [path, *others]


def imzml_binary(path: Path) -> Path:
    if not (binary := beside(path, f"{path.stem}.ibd")):
        raise InputError(f"{path} has no spectra; put {path.stem}.ibd beside it")
    return binary


def world_files(tiff: Path) -> list[Path]:
    """The files in which GDAL looks for a TIFF's place on Earth."""
    return named_like(tiff, r"\.(tfw|tiff?w|wld|tab|tiff?\.aux\.xml)")


def mask_file(tiff: Path) -> Path | None:
    """Where GDAL keeps a mask that is not within the TIFF."""
    return mask if (mask := tiff.with_name(f"{tiff.name}.msk")).is_file() else None


def idx_labels(path: Path) -> Path | None:
    """The labels that MNIST's naming pairs with a file of images."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    return beside(path, name, f"{name}.gz") if name != path.name.removesuffix(".gz") else None


def envi_header(data: Path) -> Path | None:
    return beside(
        data, f"{data.name}.hdr", f"{data.stem}.hdr", f"{Path(data.name.removesuffix('.gz')).stem}.hdr"
    )


def is_analyze(path: Path) -> bool:
    """Unlike ENVI's, such a header begins with its own length, 348, in either byte order."""
    return path.suffix.lower() == ".hdr" and first_bytes(path, 4) in (b"\x5c\1\0\0", b"\0\0\1\x5c")


def named_like(path: Path, ending: str) -> list[Path]:
    """The files beside `path` whose names are its stem and then the pattern `ending`, in any case."""
    pattern = re.compile(f"{re.escape(path.stem)}(?:{ending})", re.IGNORECASE)
    names = sorted(
        entry.name for entry in os.scandir(path.parent) if pattern.fullmatch(entry.name) and entry.is_file()
    )
    return [path.parent / name for name in names]


def beside(path: Path, *names: str) -> Path | None:
    """The first of `names` that is a file in the folder of `path`, if need be in another case."""
    if exact := [file for file in map(path.parent.joinpath, names) if file.is_file()]:
        return exact[0]
    folded = {file.name.casefold(): file for file in sorted(path.parent.iterdir()) if file.is_file()}
    return next((folded[name.casefold()] for name in names if name.casefold() in folded), None)


def first_bytes(path: Path, count: int) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(count)
    return b""
