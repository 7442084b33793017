"""Which format a path holds, and which files belong to it. Quick, since it runs before any job."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from warpmix.errors import InputError
from warpmix.io.companions import (
    ENVI_DATA,
    agilent_files,
    beside,
    detached_data,
    envi_header,
    envi_pair,
    first_bytes,
    idx_labels,
    imzml_binary,
    is_analyze,
    mask_file,
    named_like,
    world_files,
)
from warpmix.settings.paths import names_many

EXAMPLE = "example:"
EXAMPLE_IMAGES = ("digits", "faces", "phantom", "head", "camera")
EXAMPLE_SECTIONS = ("section_1", "section_2", "section_3", "section_4")
EXAMPLE_CUBES = ("indian_pines", "varnish_64", "varnish_8", "varnish_1", *EXAMPLE_SECTIONS)
EXAMPLE_LIBRARY = "substances"

_PLUGINS = {
    "bruker": ".bcf",
    "digitalmicrograph": ".dm3 .dm4",
    "digitalsurf": ".sur .pro",
    "edax": ".spd .lsd",
    "emd": ".emd",
    "jeol": ".pts",
    "jobinyvon": ".xml",
    "pantarhei": ".prz",
    "phenom": ".elid",
    "ripple": ".rpl",
    "tia": ".ser .emi",
    "trivista": ".tvf",
}
MICROSCOPES = {suffix: plugin for plugin, suffixes in _PLUGINS.items() for suffix in suffixes.split()}
"""RosettaSciIO's plugin for each suffix."""
_COMPANIONS = {
    ".rpl": r"\.raw",
    ".spd": r"\.spc|_Img\.ipr",
    ".lsd": r"\.spc|\.csv",
    ".emi": r"_\d+\.ser",
}
"""What follows the stem in the names of the other files that a plugin reads."""
_SUFFIXES = {
    "microscope": " ".join(MICROSCOPES),
    "imzml": ".imzml",
    "picture": ".png .jpg .jpeg .jfif .pgm .ppm .pbm .pnm .bmp .webp .gif .jp2 .j2k .jpf .jpx",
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
_UNREAD_IMAGES = (
    r"(?i)\.(hei[cf]|avif|jxl|psd|tga|exr|dng|cr[23]|nef|arw|orf|czi|nd2|lif|lsm|svs|ndpi|mgz|mnc)"
)
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip")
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
    if example_name(source, (*EXAMPLE_IMAGES, *EXAMPLE_CUBES, "sections", EXAMPLE_LIBRARY)):
        return []
    if names_many(str(source)) and not _holds_images(Path(source).expanduser()):
        return [part for file in cube_files(source) for part in source_files(file)]
    path = existing(source)
    if path.is_dir():
        return [part for file in image_files(path) for part in (file, *_parts(file))]
    match format_of(path):
        case "envi":
            return list(envi_pair(path))
        case "agilent":
            return agilent_files(path)
        case "imzml":
            return [path, imzml_binary(path)]
        case "tiff":
            return [path, *world_files(path), *filter(None, [mask_file(path)])]
        case "microscope" if ending := _COMPANIONS.get(path.suffix.lower()):
            return [path, *named_like(path, ending)]
        case "idx" if labels := idx_labels(path):
            return [path, labels]
    return [path, *detached_data(path)]


def format_of(path: Path) -> str | None:
    """The format's name, from the file's name and those of its neighbours."""
    if is_analyze(path):
        return "nifti"
    if _suffix(path) == ".xml":  # Most are some other file's metadata.
        return "microscope" if b"<LSX_Data" in first_bytes(path, 4096).replace(b"\0", b"") else None
    if known := _FORMATS.get(_suffix(path)):
        return known
    if _is_bare_dicom(path):
        return "dicom"
    if re.search(r"idx\d|ubyte|\.idx", path.name.lower()):
        return "idx"
    if _suffix(path) == ".dat" and beside(path, f"{path.stem}.bsp"):
        return "agilent"
    if _suffix(path) == ".dat" and not envi_header(path):
        return "text"
    if envi_header(path) or _suffix(path) in ENVI_DATA[1:]:
        return "envi"
    return "text" if path.suffix.lower() in _COMPRESSIONS else None


def image_files(folder: Path) -> list[Path]:
    """The images in and below `folder`, in natural order. Hidden files and our results are passed over."""
    files = sorted(_images_below(folder), key=lambda file: [natural_key(part) for part in file.parts])
    if not files:
        raise InputError(
            f"{folder} holds no image; give a folder of PNG, JPEG, TIFF, NIfTI, NRRD or DICOM files"
        )
    return files


def unread_images(folder: Path) -> list[Path]:
    """The images in formats that we do not read, but for those with a copy in one that we do."""
    files = list(_files_below(folder, set()))
    copies = {file.with_suffix("") for file in files if file.name.lower().endswith(_IMAGE_ENDINGS)}
    unread = (file for file in files if re.fullmatch(_UNREAD_IMAGES, file.suffix))
    return sorted(file for file in unread if file.with_suffix("") not in copies)


def cube_files(source: str | Path) -> list[Path]:
    """The cubes in a folder, or those that match a pattern, in natural order. Of a set of files, one."""
    path = Path(source).expanduser()
    found = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = [file for file in found if file.is_file() and not file.name.startswith(".")]
    files = [file for file in files if format_of(file) not in (None, "picture")]
    cubes = []
    claimed: set[Path] = set()
    # Headers claim their data first. Any other file of a header's name, such as ENVI's .sta, is no cube.
    for file in sorted(
        files, key=lambda file: (format_of(file) in ("envi", "text"), _suffix(file) not in (".hdr", ".emi"))
    ):
        is_stray = format_of(file) == "envi" and _suffix(file) != ".hdr" and envi_header(file) in claimed
        if file not in claimed and not is_stray:
            cubes.append(file)
            claimed.update(source_files(file))
    if not cubes:
        raise InputError(f"there is no cube in {path}; check the path, which starts from {Path.cwd()}")
    return sorted(cubes, key=lambda file: [natural_key(part) for part in file.parts])


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts `a2` before `A10`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _parts(image: Path) -> list[Path]:
    mask = mask_file(image) if image.suffix.lower() in (".tif", ".tiff") else None
    return [mask] if mask else detached_data(image)


def _is_image_by_content(path: Path) -> bool:
    return is_analyze(path) or _is_bare_dicom(path)


def _is_bare_dicom(path: Path) -> bool:
    """Scanners name files `IM0001` or by a dotted number. Such a file says DICM after 128 bytes."""
    is_unnamed = re.fullmatch(r"(\.\d+)?", path.suffix) and path.name.upper() != "DICOMDIR"
    return bool(is_unnamed) and first_bytes(path, 132)[128:] == b"DICM"


def _holds_images(path: Path) -> bool:
    return path.is_dir() and any(_images_below(path))


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()


def _images_below(folder: Path) -> Iterator[Path]:
    for file in _files_below(folder, set()):
        if file.name.lower().endswith(_IMAGE_ENDINGS) or _is_image_by_content(file):
            yield file


def _files_below(folder: Path, ancestors: set[Path]) -> Iterator[Path]:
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
                yield from _files_below(folder / entry.name, ancestors | {folder.resolve()})
        else:
            yield folder / entry.name
