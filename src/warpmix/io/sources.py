"""Which format a path holds, and which files belong to it. Quick, since it runs before any job."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from warpmix.errors import InputError
from warpmix.settings.paths import names_many

EXAMPLE = "example:"
EXAMPLE_IMAGES = ("digits", "faces", "phantom", "camera")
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
            return [path, *_named_like(path, ending)]
        case "idx" if labels := idx_labels(path):
            return [path, labels]
    return [path, *detached_data(path)]


def format_of(path: Path) -> str | None:
    """The format's name, from the file's name and those of its neighbours."""
    if _is_analyze(path):
        return "nifti"
    if _suffix(path) == ".xml":  # Most are some other file's metadata.
        return "microscope" if b"<LSX_Data" in _first_bytes(path, 4096).replace(b"\0", b"") else None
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
    if _envi_header(path) or _suffix(path) in _ENVI_DATA[1:]:
        return "envi"
    return "text" if path.suffix.lower() in _COMPRESSIONS else None


def image_files(folder: Path) -> list[Path]:
    """The images in and below `folder`, in natural order. Hidden files and our results are passed over."""
    files = sorted(_images_below(folder, set()), key=lambda file: [natural_key(part) for part in file.parts])
    if not files:
        raise InputError(
            f"{folder} holds no image; give a folder of PNG, JPEG, TIFF, NIfTI, NRRD or DICOM files"
        )
    return files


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
        files, key=lambda file: (format_of(file) in ("envi", "text"), _suffix(file) != ".hdr")
    ):
        is_stray = format_of(file) == "envi" and _suffix(file) != ".hdr" and _envi_header(file) in claimed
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


def envi_pair(path: Path) -> tuple[Path, Path]:
    """The header and the data file, from either."""
    if path.suffix.lower() != ".hdr":
        if not (header := _envi_header(path)):
            raise InputError(f"{path} has no ENVI header; put {path.stem}.hdr beside it")
        return header, path
    found = _named_like(path, f"({'|'.join(map(re.escape, _ENVI_DATA))})(\\.gz)?")
    found = [file for file in found if _envi_header(file) == path] or found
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
    if _is_analyze(header):
        return _named_like(header, r"\.(img(\.gz)?|mat)")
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
    others = _named_like(path, r"_\d{4}_\d{4}\.dmd" if _suffix(path) == ".dmt" else r"\.bsp")
    if not others:
        raise InputError(f"{path} has no tiles; put {path.stem}_0000_0000.dmd and the others beside it")
    return [path, *others]


def imzml_binary(path: Path) -> Path:
    if not (binary := _beside(path, f"{path.stem}.ibd")):
        raise InputError(f"{path} has no spectra; put {path.stem}.ibd beside it")
    return binary


def world_files(tiff: Path) -> list[Path]:
    """The files in which GDAL looks for a TIFF's place on Earth."""
    return _named_like(tiff, r"\.(tfw|tiff?w|wld|tab|tiff?\.aux\.xml)")


def mask_file(tiff: Path) -> Path | None:
    """Where GDAL keeps a mask that is not within the TIFF."""
    return mask if (mask := tiff.with_name(f"{tiff.name}.msk")).is_file() else None


def idx_labels(path: Path) -> Path | None:
    """The labels that MNIST's naming pairs with a file of images."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1").removesuffix(".gz")
    return _beside(path, name, f"{name}.gz") if name != path.name.removesuffix(".gz") else None


def _parts(image: Path) -> list[Path]:
    mask = mask_file(image) if image.suffix.lower() in (".tif", ".tiff") else None
    return [mask] if mask else detached_data(image)


def _named_like(path: Path, ending: str) -> list[Path]:
    """The files beside `path` whose names are its stem and then the pattern `ending`, in any case."""
    pattern = re.compile(f"{re.escape(path.stem)}(?:{ending})", re.IGNORECASE)
    names = sorted(
        entry.name for entry in os.scandir(path.parent) if pattern.fullmatch(entry.name) and entry.is_file()
    )
    return [path.parent / name for name in names]


def _first_bytes(path: Path, count: int) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(count)
    return b""


def _is_image_by_content(path: Path) -> bool:
    return _is_analyze(path) or _is_bare_dicom(path)


def _is_analyze(path: Path) -> bool:
    """Unlike ENVI's, such a header begins with its own length, 348, in either byte order."""
    return path.suffix.lower() == ".hdr" and _first_bytes(path, 4) in (b"\x5c\1\0\0", b"\0\0\1\x5c")


def _is_bare_dicom(path: Path) -> bool:
    """Scanners name files `IM0001` or by a dotted number. Such a file says DICM after 128 bytes."""
    is_unnamed = re.fullmatch(r"(\.\d+)?", path.suffix) and path.name.upper() != "DICOMDIR"
    return bool(is_unnamed) and _first_bytes(path, 132)[128:] == b"DICM"


def _holds_images(path: Path) -> bool:
    return path.is_dir() and any(_images_below(path, set()))


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()


def _envi_header(data: Path) -> Path | None:
    return _beside(
        data, f"{data.name}.hdr", f"{data.stem}.hdr", f"{Path(data.name.removesuffix('.gz')).stem}.hdr"
    )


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
        elif entry.name.lower().endswith(_IMAGE_ENDINGS) or _is_image_by_content(folder / entry.name):
            yield folder / entry.name
