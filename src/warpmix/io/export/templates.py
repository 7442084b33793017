"""Templates, aligned images and their warps in the formats of other programs."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import starmap
from pathlib import Path

import numpy as np
import tifffile
import xarray as xr

from warpmix.geometry import is_rgb, spacing_of
from warpmix.io.export.fields import Field
from warpmix.io.export.files import safe_stems
from warpmix.io.export.image_files import MapWriter, Preview, image_stems
from warpmix.io.export.image_tables import export_image_table
from warpmix.io.export.spatial_files import write_metaimage
from warpmix.lazy import row_blocks
from warpmix.parallel import map_threads
from warpmix.warp.deformation.warps import Warp, Warps
from warpmix.warp.layout import matched_channel
from warpmix.warp.morphometry.frames import group_of_each, image_geometries
from warpmix.warp.morphometry.specimen import Outline
from warpmix.warp.morphometry.variance import variance_map

MOST_SEPARATE_IMAGES = 1000
"""More pictures than this, if they all lie alike, are exported as stacks, in the order of `images.csv`."""
_TIFF_BYTES = 2**32 - 2**28
_FIELDS = ("displacements", "inverse_displacements")


def export_templates(result: xr.Dataset, aligned: xr.DataArray, folder: str | Path) -> None:
    """Write the templates of `result`, its `aligned` images, their fields and Jacobians, and a table."""
    if "group" not in result.dims:
        result = result.assign(template=result["template"].expand_dims(group=[""]))
    names = {name: aligned[name] for name in ("file", "label", "geometry") if name in aligned.coords}
    result = result.assign_coords(names)
    export = _Export(result, aligned, Path(folder))
    export.templates()
    lie_alike = (export.to_worlds == export.to_worlds[0]).all()
    if len(aligned) > MOST_SEPARATE_IMAGES and export.maps.ndim == 2 and lie_alike:
        export.stacks()
    else:
        stems = image_stems(result)
        export.separately(stems)
        result = result.assign(exported_as=("image", stems))
    export_image_table(result, export.folder / "images.csv")


class _Export:
    def __init__(self, result: xr.Dataset, aligned: xr.DataArray, folder: Path) -> None:
        self.result = result
        self.aligned = aligned
        self.folder = folder
        self.warps = Warps.from_dataset(result)
        self.groups = group_of_each(result)
        self.to_worlds = np.array([each.to_world @ each.to_original for each in image_geometries(result)])
        self.maps = MapWriter(result, is_rgb(aligned))
        templates = self._shown(result["template"].values, 1 + self.maps.ndim)
        self.preview = Preview(templates, aligned.attrs.get("source_dtype", ""))
        self.specimen = cache(self._specimen)

    def templates(self) -> None:
        stems = safe_stems(f"template_{label}" for label in self.result["group"].values)
        for group, stem in enumerate(stems):
            template = self.result["template"][group].values.astype(np.float32)
            self._write_image(template, self.folder / stem)
            if (
                self.maps.ndim == 2
            ):  # A TIFF cannot say where it lies, which ITK must know to apply a field to it.
                channels = np.atleast_3d(template).shape[2]
                path = self.folder / f"{stem}.mha"
                write_metaimage([template], template.shape[:2], channels, self.maps.to_world, path)
            members = np.flatnonzero((self.groups == group) & ~self.result["outlier"].values)
            variance = variance_map(self.aligned.isel(image=members))
            self.maps.write(variance, self.folder / stem.replace("template", "variance", 1))

    def separately(self, stems: list[str]) -> None:
        def write(index: int) -> None:
            self._write_image(self.aligned[index].values, self.folder / "aligned" / stems[index])
            warp = self.warps[index]
            forth = Field.of(warp)
            back = Field.of(warp.inverse)
            self.maps.write(self._log_jacobian(index, forth), self.folder / "log_jacobians" / stems[index])
            for name, field, places in zip(_FIELDS, (forth, back), self._places(index), strict=True):
                path = self.folder / name / f"{stems[index]}.mha"
                to_world = places[0] @ field.to_pixels
                write_metaimage(field.vectors(*places), field.counts, self.maps.ndim, to_world, path)

        for name in _FIELDS:
            (self.folder / name).mkdir(exist_ok=True)
        map_threads(write, range(len(stems)), doing="exporting")

    def stacks(self) -> None:
        shape = self.aligned.shape
        images = (image for rows in row_blocks(shape) for image in self.aligned[rows].values)
        self._write_stack(images, shape, "aligned.tif")
        jacobians = starmap(self._log_jacobian, enumerate(map(Field.of, self.warps)))
        self._write_stack(jacobians, shape[:3], "log_jacobians.tif")
        directions: tuple[Iterable[Warp], ...] = (self.warps, (warp.inverse for warp in self.warps))
        grids = (self.warps[0].shape, self.warps[0].source_shape)
        for name, warps, grid, places in zip(_FIELDS, directions, grids, self._places(0), strict=True):
            blocks = (block for warp in warps for block in Field.of(warp).vectors(*places))
            write_metaimage(blocks, (len(self.warps), *grid), 2, places[0], self.folder / f"{name}.mha")

    def _places(self, index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Where the grid and the source of an image's field lie, and those of its inverse."""
        return [(self.maps.to_world, self.to_worlds[index]), (self.to_worlds[index], self.maps.to_world)]

    def _write_image(self, image: np.ndarray, stem: Path) -> None:
        self.maps.write(image, stem)
        if self.maps.ndim == 2:
            self.preview.write(self._shown(image, 2), stem)

    def _write_stack(self, pages: Iterator[np.ndarray], shape: tuple[int, ...], name: str) -> None:
        is_big = 4 * math.prod(shape) > _TIFF_BYTES
        options = self.maps.tiff_options(has_channels=shape[3:] > (1,))
        tifffile.imwrite(self.folder / name, pages, shape=shape, dtype="f4", bigtiff=is_big, **options)

    def _log_jacobian(self, index: int, field: Field) -> np.ndarray:
        return field.local_size(self.specimen(self.groups[index]))

    def _specimen(self, group: int) -> np.ndarray:
        template = np.asarray(matched_channel(self.result.isel(group=group)))
        return Outline.of(template, spacing_of(self.result)).mask()

    def _shown(self, pictures: np.ndarray, ndim: int) -> np.ndarray:
        """Of channels that are not RGB, a PNG shows the one that was matched."""
        if pictures.ndim == ndim or self.maps.is_rgb:
            return pictures
        return pictures[..., max(int(self.result.attrs.get("align_on", 0)), 0)]
