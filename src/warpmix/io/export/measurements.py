"""Measurements and comparisons as tables, landmark files, label maps and pictures."""

from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
import xarray as xr

from warpmix.geometry import Geometry, spatial_dims
from warpmix.io.export.csv_table import write_table
from warpmix.io.export.image_files import MapWriter, image_stems
from warpmix.io.export.image_tables import naming_columns
from warpmix.io.export.spatial_files import write_nifti
from warpmix.io.read.image_sets.drawings import upwards
from warpmix.parallel import map_threads
from warpmix.warp.morphometry.frames import Frame, carry_labels, image_frames, template_frame, transformed


def measurement_table(measured: xr.Dataset) -> pd.DataFrame:
    """A row for each specimen: its sizes, and each region's area or volume and mean of each channel."""
    columns = naming_columns(measured)
    columns |= {
        name: measured[name].values for name in ("outlier", "size", "centroid_size") if name in measured
    }
    columns["units"] = measured.attrs["length_units"]
    columns |= {
        name: measured[name].values for name in ("tps_scale", "tps_centroid_size") if name in measured
    }
    values = {name: measured[name].values for name in ("area", "volume") if name in measured}
    if "intensity" in measured and "channel" in measured.dims:
        by_channel = zip(
            measured["channel"].values, np.moveaxis(measured["intensity"].values, -1, 0), strict=True
        )
        values |= {f"mean_{channel}": means for channel, means in by_channel}
    elif "intensity" in measured:
        values["mean"] = measured["intensity"].values
    for index, region in enumerate(measured["region"].values if values else ()):
        columns |= {
            f"region_{region}_{name}": each[:, index].astype(np.float32) for name, each in values.items()
        }
    return pd.DataFrame(columns)


def export_measurements(measured: xr.Dataset, result: xr.Dataset, folder: Path) -> None:
    """The landmarks and regions of `measured`, on the template of `result` and on each original image."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = image_frames(result)
    if "landmarks" in measured:
        _write_landmarks(measured, frames, folder)
        template = template_frame(result)
        points = template.from_template(measured["template_landmarks"].values)
        columns = {"landmark": measured["landmark"].values, **_coordinates(points, template.geometry)}
        if "landmark_scatter" in measured:
            columns["scatter"] = measured["landmark_scatter"].values
        write_table(pd.DataFrame(columns), folder / "template_landmarks.csv")
    if "regions" in measured:
        regions = measured["regions"].values
        stems = [folder / "template_regions", *(folder / "regions" / stem for stem in image_stems(result))]
        (folder / "regions").mkdir(exist_ok=True)
        pairs = zip([template_frame(result), *frames], stems, strict=True)
        map_threads(lambda pair: _write_regions(regions, *pair), pairs)
    if "agreement" in measured:
        MapWriter(result).write(measured["agreement"].values, folder / "template_agreement")


def export_comparison(comparison: xr.Dataset, result: xr.Dataset, folder: Path) -> None:
    """The maps of effects and of p, on the template of `result`."""
    writer = MapWriter(result)
    for name, data in comparison.items():
        if data.dims[:1] == spatial_dims(comparison)[:1]:
            writer.write(data.values, folder / str(name))


def _write_landmarks(measured: xr.Dataset, frames: list[Frame], folder: Path) -> None:
    points = measured["landmarks"].values
    columns = {name: np.repeat(values, points.shape[1]) for name, values in naming_columns(measured).items()}
    columns["landmark"] = np.tile(measured["landmark"].values, len(points))
    each = [_coordinates(own, frame.geometry) for own, frame in zip(points, frames, strict=True)]
    columns |= {axis: np.concatenate([own[axis] for own in each]) for axis in each[0]}
    columns["in_picture"] = measured["in_picture"].values.ravel()
    write_table(pd.DataFrame(columns), folder / "landmarks.csv")
    if points.shape[2] == 2:
        files = measured["file" if "file" in measured.coords else "image"].values
        stems = image_stems(measured)
        records = (
            _tps_record(*record)
            for record in zip(points, frames, map(str, files), stems, _scales(measured, frames), strict=True)
        )
        (folder / "landmarks.tps").write_text("".join(records), encoding="utf-8")


def _coordinates(points: np.ndarray, geometry: Geometry) -> dict[str, np.ndarray]:
    """x and y of a picture; of a volume, the voxel in its file and the position in ITK's space."""
    if points.shape[1] == 2:
        return dict(zip("xy", points[:, ::-1].T.round(3), strict=True))
    both = [transformed(matrix, points)[:, ::-1] for matrix in (geometry.to_stored, geometry.to_world)]
    return dict(zip("xyzlps", np.hstack(both).T.round(3), strict=True))


def _scales(measured: xr.Dataset, frames: list[Frame]) -> np.ndarray:
    """The length of each image's pixel; NaN if that is not known, or if it is not square."""
    if measured.attrs["length_units"] == "px":
        return np.broadcast_to(measured.get("tps_scale", np.nan), len(frames))
    heights, widths = np.transpose([frame.pixel_size for frame in frames])
    return np.where(np.isclose(heights, widths, rtol=1e-3, atol=0), heights, np.nan)


def _tps_record(points: np.ndarray, frame: Frame, file: str, stem: str, scale: float) -> str:
    lines = [f"LM={len(points)}"]
    lines += [f"{x:.3f} {y:.3f}" for y, x in transformed(upwards(frame.geometry), points)]
    lines += [f"IMAGE={' '.join(file.splitlines())}", f"ID={stem}"]
    if np.isfinite(scale):
        lines.append(f"SCALE={np.format_float_positional(scale, 6, fractional=False, trim='0')}")
    return "\n".join(lines) + "\n"


def _write_regions(regions: np.ndarray, frame: Frame, stem: Path) -> None:
    """A volume's are stored as its file is, so that any program overlays the two."""
    labels = carry_labels(regions, frame.geometry.shape, frame.to_template).clip(0)
    labels = labels.astype(np.min_scalar_type(regions.max()))
    if labels.ndim == 2:
        tifffile.imwrite(stem.with_suffix(".tif"), labels, compression="zlib")
        return
    turn = frame.geometry.to_stored[:-1, :-1]
    stored = np.flip(labels, tuple(np.flatnonzero(turn.sum(axis=0) < 0))).transpose(
        np.abs(turn).argmax(axis=1)
    )
    to_world = frame.geometry.to_world @ np.linalg.inv(frame.geometry.to_stored)
    write_nifti(stored, to_world, stem.with_suffix(".nii.gz"))
