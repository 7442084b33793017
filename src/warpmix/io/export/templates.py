"""Templates, aligned images and their warps in the formats of other programs."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, starmap
from pathlib import Path

import numpy as np
import tifffile
import xarray as xr

from warpmix.geometry import is_rgb, spacing_of
from warpmix.io.export.files import safe_stems
from warpmix.io.export.image_files import MapWriter, Preview, image_stems
from warpmix.io.export.image_tables import export_image_table
from warpmix.io.export.spatial_files import physical_field, write_metaimage
from warpmix.lazy import row_blocks
from warpmix.parallel import map_threads
from warpmix.warp.deformation.warps import Warp, Warps
from warpmix.warp.layout import matched_channel
from warpmix.warp.morphometry.frames import group_of_each, image_geometries
from warpmix.warp.morphometry.jacobians import local_size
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
            self.maps.write(self._log_jacobian(index, warp), self.folder / "log_jacobians" / stems[index])
            for name in _FIELDS:
                self._write_fields([warp], warp.shape, index, self.folder / name / f"{stems[index]}.mha")
                warp = warp.inverse

        for name in _FIELDS:
            (self.folder / name).mkdir(exist_ok=True)
        map_threads(write, range(len(stems)), doing="exporting")

    def stacks(self) -> None:
        shape = self.aligned.shape
        images = (image for rows in row_blocks(shape) for image in self.aligned[rows].values)
        self._write_stack(images, shape, "aligned.tif")
        self._write_stack(starmap(self._log_jacobian, enumerate(self.warps)), shape[:3], "log_jacobians.tif")
        self._write_fields(self.warps, shape[:3], 0, self.folder / "displacements.mha")
        inverses = (warp.inverse for warp in self.warps)
        shape = (len(self.warps), *self.warps[0].source_shape)
        self._write_fields(inverses, shape, 0, self.folder / "inverse_displacements.mha")

    def _write_image(self, image: np.ndarray, stem: Path) -> None:
        self.maps.write(image, stem)
        if self.maps.ndim == 2:
            self.preview.write(self._shown(image, 2), stem)

    def _write_stack(self, pages: Iterator[np.ndarray], shape: tuple[int, ...], name: str) -> None:
        is_big = 4 * math.prod(shape) > _TIFF_BYTES
        options = self.maps.tiff_options(has_channels=shape[3:] > (1,))
        tifffile.imwrite(self.folder / name, pages, shape=shape, dtype="f4", bigtiff=is_big, **options)

    def _write_fields(self, warps: Iterable[Warp], shape: tuple[int, ...], index: int, path: Path) -> None:
        """Warps that all go one way, between the template and images that lie as image `index` does."""
        warps = iter(warps)
        first = next(warps)
        places = (self.maps.to_world, self.to_worlds[index])
        grid, source = places[::-1] if first.backward else places
        fields = (physical_field(warp.displacement, grid, source) for warp in chain([first], warps))
        write_metaimage(chain.from_iterable(fields), shape, self.maps.ndim, grid, path)

    def _log_jacobian(self, index: int, warp: Warp) -> np.ndarray:
        positions = np.indices(warp.shape, np.float32)
        positions += warp.displacement
        return local_size(positions, self.specimen(self.groups[index]))

    def _specimen(self, group: int) -> np.ndarray:
        template = np.asarray(matched_channel(self.result.isel(group=group)))
        return Outline.of(template, spacing_of(self.result)).mask()

    def _shown(self, pictures: np.ndarray, ndim: int) -> np.ndarray:
        """Of channels that are not RGB, a PNG shows the one that was matched."""
        if pictures.ndim == ndim or self.maps.is_rgb:
            return pictures
        return pictures[..., max(int(self.result.attrs.get("align_on", 0)), 0)]
