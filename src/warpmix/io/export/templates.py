"""Templates, aligned images and their warps in the formats of other programs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tifffile
import xarray as xr
from PIL import Image

from warpmix.io.export.files import safe_stems, tiff_options
from warpmix.io.export.image_tables import export_image_table
from warpmix.lazy import row_blocks
from warpmix.parallel import map_threads
from warpmix.warp.deformation.warps import Warp, Warps

MOST_SEPARATE_IMAGES = 1000
"""More images than this are exported as stacks, in the order of `images.csv`."""
_TIFF_BYTES = 2**32 - 2**28


def export_templates(result: xr.Dataset, aligned: xr.DataArray, folder: str | Path) -> None:
    """Write the templates of `result`, its `aligned` images, their displacement fields and a table."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    template = (
        result["template"]
        if "group" in result["template"].dims
        else result["template"].expand_dims(group=[""])
    )
    writer = _ImageWriter(aligned, template.values)
    stems = safe_stems(f"template_{label}" for label in template["group"].values)
    for stem, image in zip(stems, template.values, strict=True):
        writer.write(image, folder / stem)

    table = result.assign_coords(
        {name: aligned[name] for name in ("file", "label") if name in aligned.coords}
    )
    warps = Warps.from_dataset(result)
    if len(aligned) > MOST_SEPARATE_IMAGES:
        _write_stacks(aligned, warps, writer, folder)
    else:
        files = table["file" if "file" in table.coords else "image"].values
        stems = safe_stems(re.sub(r"\.[A-Za-z]\w*(\.gz)?(?=$|\[)", "", str(file)) for file in files)
        _write_separately(aligned, warps, writer, stems, folder)
        table = table.assign(exported_as=("image", stems))
    export_image_table(table, folder / "images.csv")


class _ImageWriter:
    """Writes TIFF in the input's units, and 8-bit PNG with one window for all images."""

    def __init__(self, images: xr.DataArray, templates: np.ndarray) -> None:
        self.options = tiff_options(images)
        self.options["photometric"] = "rgb" if images.ndim == 4 else "minisblack"
        known = templates[np.isfinite(templates)]
        is_bytes = images.attrs.get("source_dtype") == "uint8" and known.max(initial=0) > 1
        self.low, self.range = 0.0, 255.0
        if known.size and not is_bytes:
            self.low, self.range = float(known.min()), float(np.ptp(known)) or 1.0

    def write(self, image: np.ndarray, stem: Path) -> None:
        tifffile.imwrite(stem.with_suffix(".tif"), image.astype(np.float32), **self.options)
        shown = np.rint(np.nan_to_num(255 * ((image - self.low) / self.range)).clip(0, 255)).astype("u1")
        if (missing := np.isnan(np.atleast_3d(image)).any(axis=2)).any():
            shown = np.dstack([shown, np.uint8(255) * ~missing])
        Image.fromarray(shown).save(stem.with_suffix(".png"), compress_level=1)


def _write_separately(
    aligned: xr.DataArray, warps: Warps, writer: _ImageWriter, stems: list[str], folder: Path
) -> None:
    def write(item: tuple[int, np.ndarray]) -> None:
        index, image = item
        writer.write(image, folder / "aligned" / stems[index])
        warp = warps[index]
        _write_fields([warp], image.shape[:2], folder / "displacements" / f"{stems[index]}.mha")
        _write_fields(
            [warp.inverse], image.shape[:2], folder / "inverse_displacements" / f"{stems[index]}.mha"
        )

    for name in ("aligned", "displacements", "inverse_displacements"):
        (folder / name).mkdir(exist_ok=True)
    for rows in row_blocks(aligned.shape):
        map_threads(write, enumerate(aligned[rows].values, start=rows.start))


def _write_stacks(aligned: xr.DataArray, warps: Warps, writer: _ImageWriter, folder: Path) -> None:
    def pages() -> Iterator[np.ndarray]:
        for rows in row_blocks(aligned.shape):
            yield from aligned[rows].values

    is_big = 4 * aligned.size > _TIFF_BYTES
    tifffile.imwrite(
        folder / "aligned.tif", pages(), shape=aligned.shape, dtype="f4", bigtiff=is_big, **writer.options
    )
    _write_fields(warps, aligned.shape[:3], folder / "displacements.mha")
    _write_fields((warp.inverse for warp in warps), aligned.shape[:3], folder / "inverse_displacements.mha")


def _write_fields(warps: Iterable[Warp], shape: tuple[int, ...], path: Path) -> None:
    """As a MetaImage of vectors (x, y) in pixels, which is what ITK's displacement field transform takes."""
    header = {
        "ObjectType": "Image",
        "NDims": len(shape),
        "DimSize": " ".join(map(str, shape[::-1])),
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "ElementNumberOfChannels": 2,
        "ElementType": "MET_FLOAT",
        "ElementDataFile": "LOCAL",
    }
    with path.open("wb") as file:
        file.write("".join(f"{key} = {value}\n" for key, value in header.items()).encode())
        for warp in warps:
            file.write(np.stack(list(warp.displacement[::-1]), axis=-1, dtype="<f4").data)
