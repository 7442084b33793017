"""Which format a path holds, and which files belong to it. Quick, since it runs before any job."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from warpmix.errors import InputError

EXAMPLE = "example:"
EXAMPLE_IMAGES = ("digits", "faces", "phantom", "camera")
EXAMPLE_CUBES = ("indian_pines", "varnish_64", "varnish_8", "varnish_1")

_SUFFIXES = {
    "picture": ".png .jpg .jpeg .jfif .pgm .ppm .pbm .pnm .bmp .webp",
    "tiff": ".tif .tiff",
    "nifti": ".nii",
    "nrrd": ".nrrd .nhdr",
    "metaimage": ".mha .mhd",
    "dicom": ".dcm .dicom .ima",
    "npy": ".npy",
    "npz": ".npz",
    "netcdf": ".nc .nc4 .cdf .netcdf",
    "hdf5": ".h5 .hdf5 .hdf .he5 .nxs .nx .nx5 .nexus .hspy",
    "matlab": ".mat",
    "text": ".txt .csv .tsv .xyz .asc .dpt .tab .prn",
    "renishaw": ".wdf",
    "omnic": ".map",
    "perkin_elmer": ".fsm",
    "agilent": ".dmt",
    "envi": ".hdr",
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
IMAGING_FORMATS = ("picture", "tiff", "nifti", "nrrd", "metaimage", "dicom")
_IMAGE_ENDINGS = (*(suffix for name in IMAGING_FORMATS for suffix in _SUFFIXES[name].split()), ".nii.gz")
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip")
_ENVI_DATA = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".cube", ".envi", ".hyspex", ".sli")
LOCK_FILE = ".warpmix-lock"
"""Marks a folder that holds the result folders of data sets."""
HIDDEN_FOLDER = ".warpmix"
"""Holds the records of a folder's results."""


def example_name(source: str | Path, known: tuple[str, ...]) -> str | None:
    """NAME if the source is `example:NAME`."""
    if not str(source).startswith(EXAMPLE):
        return None
    if (name := str(source).removeprefix(EXAMPLE)) not in known:
        raise InputError(f"{source} is not an example of this kind; choose from {', '.join(known)}")
    return name


def existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path, which starts from {Path.cwd()}")
    return path


def source_files(source: str | Path) -> list[Path]:
    """Every file that reading `source` depends on."""
    if example_name(source, EXAMPLE_IMAGES + EXAMPLE_CUBES):
        return []
    path = existing(source)
    if path.is_dir():
        return [part for file in image_files(path) for part in (file, *detached_data(file))]
    match format_of(path):
        case "envi":
            return list(envi_pair(path))
        case "agilent":
            return agilent_files(path)
        case "idx" if labels := idx_labels(path):
            return [path, labels]
    return [path, *detached_data(path)]


def format_of(path: Path) -> str | None:
    """The format's name, from the file's name and those of its neighbours."""
    if known := _FORMATS.get(_suffix(path)):
        return known
    if _is_bare_dicom(path):
        return "dicom"
    if re.search(r"idx\d|ubyte|\.idx", path.name.lower()):
        return "idx"
    if _suffix(path) == ".dat" and _beside(path, f"{path.stem}.bsp"):
        return "agilent"
    if _suffix(path) == ".dat" and not _envi_header(path):
        return "text"
    return "envi" if _envi_header(path) or _suffix(path) in _ENVI_DATA[1:] else None


def image_files(folder: Path) -> list[Path]:
    """The images in and below `folder`, in natural order. Hidden files and our results are passed over."""
    files = sorted(_images_below(folder, set()), key=lambda file: [natural_key(part) for part in file.parts])
    if not files:
        raise InputError(
            f"{folder} holds no image; give a folder of PNG, JPEG, TIFF, NIfTI, NRRD or DICOM files"
        )
    return files


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts `a2` before `A10`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def envi_pair(path: Path) -> tuple[Path, Path]:
    """The header and the data file, from either."""
    if path.suffix.lower() != ".hdr":
        if not (header := _envi_header(path)):
            raise InputError(f"{path} has no ENVI header; put {path.stem}.hdr beside it")
        return header, path
    if not (data := _beside(path, *(path.stem + suffix for suffix in _ENVI_DATA))):
        raise InputError(f"{path} has no data file such as {path.stem}.img beside it; give that file's path")
    return path, data


def detached_data(header: Path) -> list[Path]:
    """The files of values that a MetaImage or NRRD header names: one, a list, or a numbered pattern."""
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
    pattern = re.escape(path.stem) + (r"_\d{4}_\d{4}\.dmd" if _suffix(path) == ".dmt" else r"\.bsp")
    others = sorted(file for file in path.parent.iterdir() if re.fullmatch(pattern, file.name, re.IGNORECASE))
    if not others:
        raise InputError(f"{path} has no tiles; put {path.stem}_0000_0000.dmd and the others beside it")
    return [path, *others]


def idx_labels(path: Path) -> Path | None:
    """The labels that MNIST's naming pairs with a file of images."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    return _beside(path, name, f"{name}.gz") if name != path.name.removesuffix(".gz") else None


def _is_bare_dicom(path: Path) -> bool:
    """Scanners name files `IM0001` or by a dotted number. Such a file says DICM after 128 bytes."""
    if not re.fullmatch(r"(\.\d+)?", path.suffix) or path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
    return False


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()


def _envi_header(data: Path) -> Path | None:
    return _beside(data, f"{data.name}.hdr", f"{data.stem}.hdr")


def _beside(path: Path, *names: str) -> Path | None:
    """The first of `names` that is a file in the folder of `path`, if need be in another case."""
    if exact := [file for file in map(path.parent.joinpath, names) if file.is_file()]:
        return exact[0]
    folded = {file.name.casefold(): file for file in sorted(path.parent.iterdir()) if file.is_file()}
    return next((folded[name.casefold()] for name in names if name.casefold() in folded), None)


def _images_below(folder: Path, ancestors: set[Path]) -> Iterator[Path]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed ({error.strerror}); check its permissions") from None
    names = {entry.name for entry in entries}
    if folder.resolve() in ancestors:
        return
    # Our pictures lie only in the sub-folders of a data set's results, so that the user's own are read.
    is_marked = HIDDEN_FOLDER in names or ("logs" in names and (folder.parent / LOCK_FILE).exists())
    holds_results = bool(ancestors) and is_marked and LOCK_FILE not in names
    for entry in entries:
        if entry.name.startswith((".", "__MACOSX", "@eaDir")):
            continue
        if entry.is_dir():
            if not holds_results:
                yield from _images_below(folder / entry.name, ancestors | {folder.resolve()})
        elif entry.name.lower().endswith(_IMAGE_ENDINGS) or _is_bare_dicom(folder / entry.name):
            yield folder / entry.name
