"""Templates, fields and label maps, against SimpleITK on the original files."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from scipy.linalg import expm

import warpmix
from warpmix.geometry import spacing_of, spatial_dims
from warpmix.io.export import fields, templates
from warpmix.io.export.measurements import export_measurements
from warpmix.settings.images import Matching
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.warps import Warps, align_images


def waves(shape, phase=0):
    """Smooth, from 10 to 250, and unlike itself under any flip or exchange of axes."""
    slopes = np.array([2.0, 3, -4])[-len(shape) :] / shape
    return 130 + 120 * np.sin(np.indices(shape).T @ slopes + phase).T


def write_pictures(folder):
    Image.fromarray(np.uint8(waves((60, 72)))).save(folder / "0.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.uint8(waves((70, 56), 1))).save(folder / "1.jpg", quality=100, dpi=(72, 72), exif=exif)
    tifffile.imwrite(
        folder / "2.tif", np.float32(waves((51, 63), 2)), resolution=(96, 96), resolutionunit="INCH"
    )


def write_volumes(folder):
    """Stored in three orientations, one of them oblique, with unequal voxels and origins."""
    for number, (order, suffix) in enumerate([("RAS", "nii.gz"), ("LPS", "nrrd"), ("PIR", "mha")]):
        volume = sitk.GetImageFromArray(np.float32(waves((16 + number, 26, 30 - 3 * number), number)))
        volume.SetSpacing([1 + 0.2 * number, 1.1, 2])
        volume.SetOrigin([-20, 7 * number, 31])
        volume.SetDirection(expm(np.cross(np.eye(3), [0.1, -0.05, 0.08]) * number).ravel())
        sitk.WriteImage(sitk.DICOMOrient(volume, order), folder / f"{number}.{suffix}")


def warped(images, groups=("",)):
    """A result that turns the images and bends them by a few pixels."""
    dims = spatial_dims(images)
    shape = images.shape[1 : 1 + len(dims)]
    basis = Basis.for_images(shape, Matching(), spacing=tuple(spacing_of(images)))
    rng = np.random.default_rng(0)
    coefficients = basis.resized(rng.normal(0, 0.006, (len(images), len(dims), *[3] * len(dims))))
    poses = np.tile(np.eye(len(dims) + 1), (len(images), 1, 1))
    poses[:, :-1, :-1] += rng.normal(0, 0.06, (len(images), len(dims), len(dims)))
    poses[-1, -2] = np.eye(len(dims) + 1)[-1] * (shape[-1] - 1) - poses[-1, -2]
    variables = {
        "template": (("group", *images.dims[1:]), images.values[: len(groups)]),
        "coefficients": (("image", "axis", *(f"function_{dim}" for dim in dims)), coefficients),
        "pose": (("image", "pose_row", "pose_column"), poses),
        "outlier": ("image", np.zeros(len(images), bool)),
    }
    return xr.Dataset(variables, {"group": list(groups), **images.coords}, basis.attrs)


def resampled(image, field_file, reference=None, interpolator=sitk.sitkLinear):
    field = sitk.ReadImage(field_file, sitk.sitkVectorFloat64)
    transform = sitk.DisplacementFieldTransform(sitk.Image(field))
    moved = sitk.Resample(image, reference or field, transform, interpolator, np.nan, sitk.sitkFloat32)
    return sitk.GetArrayFromImage(moved)


def assert_same_inside(theirs, ours, atol):
    """Both see the same part, and agree away from its border, where interpolations differ."""
    assert np.mean(np.isnan(theirs) != np.isnan(ours)) < 0.06
    inside = ndimage.binary_erosion(np.isfinite(theirs + ours), np.ones([3] * ours.ndim))
    assert inside.mean() > 0.1
    assert_allclose(theirs[inside], ours[inside], atol=atol)


@pytest.fixture(
    params=[
        pytest.param((write_pictures, None, 1), id="pictures"),
        pytest.param((write_pictures, 40, 1), id="shrunk pictures"),
        pytest.param((write_volumes, None, 10**6), id="volumes"),
        pytest.param((write_volumes, 20, 10**6), id="shrunk volumes"),
        pytest.param((write_volumes, None, 5000), id="volumes with coarse fields"),
    ]
)
def exported(request, tmp_path, monkeypatch):
    write, max_side, most_voxels = request.param
    monkeypatch.setattr(fields, "MOST_VOXELS", most_voxels)
    (tmp_path / "in").mkdir()
    write(tmp_path / "in")
    images = warpmix.read_images(tmp_path / "in", max_side=max_side)
    result = warped(images)
    templates.export_templates(result, align_images(images, result), tmp_path)
    return images, result, [sitk.ReadImage(tmp_path / "in" / file) for file in images["file"].values]


def test_simpleitk_applies_the_fields_to_the_original_files(tmp_path, exported):
    images, result, originals = exported
    suffix = ".nii.gz" if "z" in images.dims else ".tif"
    template = sitk.ReadImage(tmp_path / ("template.nii.gz" if "z" in images.dims else "template.mha"))
    for number, (original, aligned) in enumerate(
        zip(originals, align_images(images, result).values, strict=True)
    ):
        assert_same_inside(
            resampled(original, tmp_path / f"displacements/{number}.mha", template), aligned, 3
        )
        written = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"aligned/{number}{suffix}"))
        assert_array_equal(np.nan_to_num(written), np.nan_to_num(aligned))

        # There and back again.
        on_template = sitk.GetImageFromArray(aligned)
        on_template.CopyInformation(template)
        back = resampled(on_template, tmp_path / f"inverse_displacements/{number}.mha", original)
        known = ndimage.binary_erosion(np.isfinite(back), iterations=2)
        assert known.mean() > 0.1
        assert_allclose(back[known], sitk.GetArrayFromImage(original)[known], atol=5)


def test_regions_and_landmarks_land_where_simpleitk_puts_them(tmp_path, exported):
    images, result, originals = exported
    is_volume = "z" in images.dims
    regions = np.digitize(waves(images.shape[1:]), [100, 200])
    point = np.array(regions.shape)[None] * 0.4
    measured = warpmix.measure(result, regions=regions, landmarks=point)
    export_measurements(measured, result, tmp_path)
    template = sitk.ReadImage(tmp_path / ("template.nii.gz" if is_volume else "template.mha"))
    drawn = sitk.GetImageFromArray(np.float32(regions))
    drawn.CopyInformation(template)
    table = pd.read_csv(tmp_path / "landmarks.csv")
    for number, original in enumerate(originals):
        field = tmp_path / f"inverse_displacements/{number}.mha"
        theirs = np.nan_to_num(resampled(drawn, field, original, sitk.sitkNearestNeighbor))
        ours = sitk.ReadImage(tmp_path / f"regions/{number}.{'nii.gz' if is_volume else 'tif'}")
        field = sitk.ReadImage(tmp_path / f"displacements/{number}.mha", sitk.sitkVectorFloat64)
        start = template.TransformContinuousIndexToPhysicalPoint(point[0, ::-1])
        position = sitk.DisplacementFieldTransform(field).TransformPoint(start)
        index = original.TransformPhysicalPointToContinuousIndex(position)
        if is_volume:
            assert_allclose(
                ours.GetOrigin() + ours.GetDirection(),
                original.GetOrigin() + original.GetDirection(),
                atol=1e-4,
            )
            assert_allclose(table.loc[number, list("xyzlps")].astype(float), [*index, *position], atol=0.05)
            volume = np.sum(theirs == 2) * np.prod(original.GetSpacing())
            assert measured["volume"].sel(image=number, region=2) == pytest.approx(volume, rel=0.03)
        elif number == 1:  # ITK does not turn a photograph upright.
            theirs = np.rot90(theirs, -1)
        else:
            assert_allclose(table.loc[number, ["x", "y"]].astype(float), index, atol=0.05)
        assert np.mean(sitk.GetArrayFromImage(ours) == theirs) > 0.96

    # What was written reads back, and gives the same.
    files = ["template_landmarks.csv", "landmarks.csv", *([] if is_volume else ["landmarks.tps"])]
    for file in files:
        again = warpmix.measure(result, landmarks=tmp_path / file)
        assert_allclose(again["template_landmarks"], point, atol=0.01)
    fused = warpmix.measure(result, regions=tmp_path / "regions")
    assert np.mean((fused["regions"] == regions).values[fused["agreement"].notnull()]) > 0.97


@pytest.fixture
def awkward(tmp_path):
    """16-bit images with awkward names, in three classes."""
    names = np.array(["../up.png", "a/x.png", "A/X.tif", "=1+1", "con"])
    stack = np.uint16([100 * waves((40, 56), phase) for phase in range(5)])
    np.savez(tmp_path / "a.npz", images=stack, files=names, labels=["../b", "../b", "B", "b", "b"])
    images = warpmix.read_images(tmp_path / "a.npz")
    result = warped(images, ["../b", "B", "b"])
    return images, result, align_images(images, result)


def test_each_class_and_image_gets_its_files(tmp_path, awkward):
    _, result, aligned = awkward
    folder = tmp_path / "out" / "exports"
    templates.export_templates(result, aligned, folder)
    assert list((tmp_path / "out").iterdir()) == [folder]
    written = [tifffile.imread(folder / f"template_{stem}.tif") for stem in ("_b", "B", "b_2")]
    assert_array_equal(written, result["template"])
    assert_allclose(tifffile.imread(folder / "variance_b_2.tif"), aligned.values[3:].var(0, ddof=1), 1e-3, 1)
    for ours, stem in zip(aligned.values, pd.read_csv(folder / "images.csv")["exported_as"], strict=True):
        shown = np.asarray(Image.open(folder / f"aligned/{stem}.png").convert("LA"))
        assert_array_equal(shown[..., 1] > 0, known := np.isfinite(ours))
        assert np.corrcoef(shown[known, 0], ours[known])[0, 1] > 0.999
        field = sitk.ReadImage(folder / f"displacements/{stem}.mha", sitk.sitkVectorFloat64)
        theirs = np.log(np.abs(sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(field))))
        assert np.ptp((tifffile.imread(folder / f"log_jacobians/{stem}.tif") - theirs)[1:-1, 1:-1]) < 1e-3


def test_many_images_are_exported_as_stacks(tmp_path, awkward, monkeypatch):
    images, result, aligned = awkward
    monkeypatch.setattr(templates, "MOST_SEPARATE_IMAGES", 4)
    templates.export_templates(result, aligned, tmp_path / "out")
    assert_array_equal(warpmix.read_images(tmp_path / "out/aligned.tif"), aligned)
    assert tifffile.imread(tmp_path / "out/log_jacobians.tif").shape == aligned.shape
    warp = Warps.from_dataset(result)[3]
    for name, direction in (("displacements", warp), ("inverse_displacements", warp.inverse)):
        sitk.WriteImage(sitk.ReadImage(tmp_path / f"out/{name}.mha")[:, :, 3], tmp_path / "field.mha")
        theirs = resampled(sitk.GetImageFromArray(images.values[3]), tmp_path / "field.mha")
        assert_same_inside(theirs, direction.apply(images.values[3]), 60)
    assert not any(path.is_dir() for path in (tmp_path / "out").iterdir())


@pytest.mark.parametrize("channels", [["red", "green", "blue"], ["DAPI", "GFP", "RFP"], ["DAPI", "GFP"]])
def test_channels_are_exported_as_colours_only_if_they_are(tmp_path, channels):
    values = np.float32([waves((20, 24), phase) for phase in range(2 * len(channels))])
    images = xr.DataArray(
        values.reshape(2, -1, 20, 24), {"image": [0, 1], "channel": channels}, ("image", "channel", "y", "x")
    )
    images = images.transpose(..., "channel")
    result = warped(images)
    templates.export_templates(result, align_images(images, result), tmp_path)
    again = warpmix.read_images(tmp_path / "template.tif")
    assert_array_equal(again, result["template"])
    assert (
        (again["channel"][0] == "red")
        == (Image.open(tmp_path / "template.png").mode == "RGB")
        == ("red" in channels)
    )
