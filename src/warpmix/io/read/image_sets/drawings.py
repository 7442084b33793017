"""Landmarks and label maps, and the images on which they were drawn."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.geometry import Geometry
from warpmix.io import guards
from warpmix.io.formats.imaging.landmarks import Configuration, parse_landmarks
from warpmix.io.read.class_tables import ImageNames
from warpmix.io.read.map_files import read_map_file
from warpmix.io.sources import existing, image_files
from warpmix.io.text import read_text
from warpmix.warp.morphometry.frames import image_geometries, template_frame, transformed
from warpmix.warp.morphometry.measurement import Drawing

_TEMPLATE = ("template", "atlas")
_LANDMARK_BYTES = guards.Limit(2**26, "bytes of landmarks", "give those of fewer images")
Given = tuple[str | int | None, str | Path | np.ndarray]
"""The name or number of an image, or None; and a file or an array that may be drawn on it."""


@dataclass
class Drawings:
    """Reads what was drawn on the images of `result`, or on its template.

    A file says what it was drawn on by a column or a TPS `IMAGE=`, or else by its own name, as do
    `wing_07.csv` and `wing_07_regions.png`. If it says nothing, that is the image given with it, or else
    the template.
    """

    result: xr.Dataset
    notes: list[str] = field(default_factory=list)
    scales: dict[int, float] = field(default_factory=dict)
    """The `SCALE=` that TPS files give to images, by their positions."""

    def __post_init__(self) -> None:
        self.files = list(map(str, self.result["file" if "file" in self.result.coords else "image"].values))
        self.names = ImageNames(self.files)
        self.geometries: dict[int | None, Geometry] = dict(enumerate(image_geometries(self.result)))
        self.geometries[None] = template_frame(self.result).geometry
        self.ndim = len(self.geometries[None].shape)

    def landmarks(self, sources: Iterable[Given]) -> list[Drawing]:
        """From files, or arrays (landmark, axis) of ([z,] row, column)."""
        found = []
        for drawn_on, source in sources:
            if isinstance(source, np.ndarray):
                if source.shape[1:] != (self.ndim,) or not len(source):
                    raise InputError(f"landmarks have shape {source.shape}; give (landmark, {self.ndim})")
                found.append(self._within(Drawing(self._image(drawn_on), source.astype(float))))
                continue
            if (source := existing(source)).is_dir():
                raise InputError(f"{source} is a folder; list the files of landmarks in it")
            with guards.reading(source):
                _LANDMARK_BYTES.check(source.stat().st_size)
                drawn = parse_landmarks(
                    read_text(source), self.ndim, lambda cell: bool(self.names.find(cell))
                )
                if len(drawn) > 1 and not all(each.image for each in drawn):
                    raise InputError("it holds several specimens; name the image of each")
                found += [self._within(self._placed(each, source, drawn_on)) for each in drawn]
        return self._noted(found, "landmarks")

    def regions(self, sources: Iterable[Given]) -> list[Drawing]:
        """From files, folders, or arrays of whole numbers."""
        found = []
        has_colours = False
        for drawn_on, source in _each(sources):
            if isinstance(source, np.ndarray):
                if (source != np.rint(source)).any():
                    raise InputError("a label map holds whole numbers, with 0 for no region; this does not")
                found.append(self._fitting(Drawing(self._image(drawn_on), source.astype(np.int32))))
                continue
            with guards.reading(source):
                if source.suffix.lower() in (".jpg", ".jpeg", ".jfif"):
                    raise InputError(
                        "JPEG blurs the values that tell regions apart; draw the map as PNG or TIFF"
                    )
                labels = read_map_file(source, self.ndim, colour_codes=True).astype(np.int32)
                has_colours |= self.ndim == 2 and bool((labels != read_map_file(source, 2)).any())
                found.append(self._fitting(Drawing(self._namesake(source, drawn_on), labels)))
        return self._noted(self._numbered(found) if has_colours else found, "regions")

    def with_scales(self, measured: xr.Dataset) -> xr.Dataset:
        """Adds sizes by the TPS files' scales, where the images have none. Their units are not named."""
        if not self.scales or measured.attrs["length_units"] != "px":
            return measured
        given = set(self.scales.values())
        usual = min(given) if len(given) == 1 else np.nan
        scale = xr.DataArray(
            [self.scales.get(index, usual) for index in range(len(self.files))], dims="image"
        )
        self.notes.append(
            "`tps_centroid_size` is in the units of the TPS file's SCALE=; other sizes are in pixels."
        )
        if len(given) > 1:
            self.notes.append("SCALE= differs between the images, so their sizes in pixels do not compare.")
        size = (measured["centroid_size"] * scale).astype(np.float32).drop_attrs(deep=False)
        return measured.assign(
            tps_scale=scale.assign_attrs(long_name="length of a pixel by the TPS file"),
            tps_centroid_size=size.assign_attrs(long_name="centroid size in the units of the TPS file"),
        )

    def _image(self, drawn_on: str | int | None) -> int | None:
        if isinstance(drawn_on, str):
            return self._named(drawn_on)
        if drawn_on not in self.geometries:
            raise InputError(f"there is no image {drawn_on}; give a number from 0 to {len(self.files) - 1}")
        return drawn_on

    def _named(self, name: str) -> int | None:
        """The image that `name` must name. Another extension is a copy that a program could open."""
        stem = _stem(name)
        if found := self.names.find(name) or self.names.find(stem):
            return self._only(found, name)
        if re.split(r"[/\\]", stem)[-1].casefold() in _TEMPLATE:
            return None
        raise InputError(f"no image is named {name!r}; give `template`, or a name such as {self.files[0]}")

    def _namesake(self, path: Path, drawn_on: str | int | None) -> int | None:
        """The image whose name is the longest run of words in that of `path`, or else `drawn_on`."""
        default = self._image(drawn_on)
        runs = _runs_of_words(_stem(path.name))
        for run in runs:
            if run.casefold() in _TEMPLATE:
                return None
            if found := self.names.find(f"{path.absolute().parent.as_posix()}/{run}"):
                return default if default in found else self._only(found, path.name)
        forms = {_form(_stem(file.rpartition("/")[2])) for file in self.files}
        if drawn_on is None and (alike := [run for run in runs if _form(run) in forms]):
            raise InputError(
                f"it seems to be drawn on {alike[0]}, which is not among the images; add that image, or set "
                "drawn_on to another, or to `template`"
            )
        return default

    def _only(self, found: list[int], name: str) -> int:
        if len(found) > 1:
            others = guards.listed([self.files[index] for index in found])
            raise InputError(f"{name!r} could mean {others}; give its folder too, or set drawn_on")
        return found[0]

    def _placed(self, drawn: Configuration, path: Path, drawn_on: str | int | None) -> Drawing:
        """In upright pixels. A volume's voxels are counted as its file stores them."""
        on = self._image(drawn_on)
        if not drawn.image:
            on = self._namesake(path, drawn_on)
        elif on not in self.names.find(drawn.image):
            on = self._named(drawn.image)
        if on is not None and drawn.scale > 0:
            self.scales[on] = drawn.scale
        geometry = self.geometries[on]
        to_drawn = geometry.to_stored if self.ndim == 3 else np.eye(3)
        if drawn.frame == "space":
            to_drawn = geometry.to_world
        elif drawn.frame == "pixels_up":
            to_drawn = upwards(geometry)
        return Drawing(on, transformed(np.linalg.inv(to_drawn), drawn.points), drawn.names)

    def _within(self, drawing: Drawing) -> Drawing:
        """A pixel's margin allows for programs that count from 1, or from a pixel's corner."""
        shape = self.geometries[drawing.on].shape
        if (outside := ((drawing.values < -1) | (drawing.values > shape)).any(axis=1)).any():
            raise InputError(
                f"landmark {outside.argmax() + 1} lies outside {self._describe(drawing.on)}; give pixels, "
                "and name the file after the image that it was drawn on"
            )
        return drawing

    def _fitting(self, drawing: Drawing) -> Drawing:
        if drawing.values.shape != self.geometries[drawing.on].shape:
            raise InputError(
                f"a map of {' × '.join(map(str, drawing.values.shape))} pixels does not fit "
                f"{self._describe(drawing.on)}; name it after the image that it was drawn on, or set drawn_on"
            )
        return drawing

    def _describe(self, on: int | None) -> str:
        return f"{self._name(on)} ({' × '.join(map(str, self.geometries[on].shape))})"

    def _name(self, on: int | None) -> str:
        return "the template" if on is None else self.files[on]

    def _numbered(self, drawings: list[Drawing]) -> list[Drawing]:
        """Colours become 1, 2, …, the same in every map."""
        codes = np.unique(np.concatenate([[0], *(np.unique(each.values) for each in drawings)]))
        colours = [f"{number} is #{code:06x}" for number, code in enumerate(codes[1:], start=1)]
        self.notes.append(f"The regions' colours were numbered: {guards.listed(colours, 40)}.")
        return [
            replace(each, values=np.searchsorted(codes, each.values).astype(np.int32)) for each in drawings
        ]

    def _noted(self, drawings: list[Drawing], what: str) -> list[Drawing]:
        """Says what each was drawn on. An image that did not align cannot lend its drawing to the others."""
        outlier = self.result["outlier"].values
        failed = [self._name(each.on) for each in drawings if each.on is not None and outlier[each.on]]
        kept = [each for each in drawings if each.on is None or not outlier[each.on]]
        if failed and not kept:
            raise InputError(f"{failed[0]} is an outlier, so its {what} cannot be carried; draw on another")
        if failed:
            self.notes.append(f"The {what} of outliers were passed over: {guards.listed(failed)}.")
        if kept:
            names = guards.listed([self._name(each.on) for each in kept], 4)
            self.notes.append(f"The {what} were taken to be drawn on {names}.")
        return kept


def upwards(geometry: Geometry) -> np.ndarray:
    """Between rows and the y of a TPS file, which counts from the bottom. It is its own inverse."""
    return np.array([[-1, 0, geometry.shape[0] - 1], [0, 1, 0], [0, 0, 1]])


def _stem(name: str) -> str:
    return re.sub(r"\.[A-Za-z]\w*(\.gz)?$", "", name)


def _runs_of_words(stem: str) -> list[str]:
    """The longest first."""
    words = re.finditer(r"[^-_. ]+", stem)
    runs = [stem[first.start() : last.end()] for first, last in combinations_with_replacement(words, 2)]
    return sorted([stem, *runs], key=len, reverse=True)


def _form(name: str) -> str:
    """What the names of a series share."""
    return re.sub(r"\d+", "0", name.casefold())


def _each(sources: Iterable[Given]) -> Iterable[tuple[str | int | None, Path | np.ndarray]]:
    for drawn_on, source in sources:
        if isinstance(source, np.ndarray):
            yield drawn_on, source
        else:
            path = existing(source)
            yield from ((drawn_on, file) for file in (image_files(path) if path.is_dir() else [path]))
