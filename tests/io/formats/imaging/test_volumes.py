"""Volumes and their place in space, against SimpleITK."""

import tracemalloc
from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.transform import Rotation

from warpmix import InputError, lazy, read_images
from warpmix.geometry import geometries, spacing_of
from warpmix.io.formats import file_array
from warpmix.io.results import write_result
from warpmix.io.sources import source_files

VOLUME = np.random.default_rng(0).integers(0, 4000, (9, 12, 10)).astype(np.int16)
SPACING = (2.0, 0.75, 0.5)


def itk_volume(orientation="LPS", degrees=0):
    image = sitk.GetImageFromArray(VOLUME)
    image.SetSpacing(SPACING[::-1])
    image.SetOrigin((5, -7, 11))
    image.SetDirection(Rotation.from_euler("xz", [degrees, -degrees], degrees=True).as_matrix().ravel())
    return sitk.DICOMOrient(image, orientation)


def write_dicom(folder, image, series="1.2.3", suffix=".dcm", skip=None):
    """The names of the files say nothing of their order."""
    folder.mkdir(parents=True, exist_ok=True)
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    columns = np.reshape(image.GetDirection(), (3, 3)).T
    for k, number in enumerate(np.random.default_rng(0).permutation(image.GetDepth())):
        piece = sitk.GetImageFromArray(sitk.GetArrayFromImage(image)[k])
        piece.SetSpacing(image.GetSpacing()[:2])
        tags = {
            "0008|0060": "CT",
            "0020|000e": series,
            "0020|0032": "\\".join(f"{v:.6f}" for v in image.TransformIndexToPhysicalPoint((0, 0, k))),
            "0020|0037": "\\".join(f"{v:.8f}" for v in columns[:2].ravel()),
        }
        for key, value in tags.items():
            piece.SetMetaData(key, value)
        writer.SetFileName(str(folder / f"IM{series[-1]}{number:03}{suffix}"))
        if k != skip:
            writer.Execute(piece)


def assert_placed_as_by_itk(read, image, index=0):
    """Each pixel's value is the one that ITK finds at its position, and the file holds at its index."""
    geometry = geometries(read)[index]
    for point in np.random.default_rng(0).integers(0, geometry.shape, (12, len(geometry.shape))):
        world = (geometry.to_world @ [*point, 1])[-2::-1]
        found = np.array(image.TransformPhysicalPointToContinuousIndex(world.tolist()))
        assert_allclose(found, found.round(), atol=1e-3)
        assert_allclose(
            read.values[index][tuple(point)], np.ravel(image[found.round().astype(int).tolist()])[0], atol=2
        )


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "nhdr", "mha", "mhd"])
@pytest.mark.parametrize("degrees", [0, 20])
def test_one_volume_in_any_stored_orientation(tmp_path, suffix, degrees):
    for number, orientation in enumerate(["LPS", "RAS", "PIL", "SRA"]):
        sitk.WriteImage(itk_volume(orientation, degrees), tmp_path / f"{number}.{suffix}")
    read = read_images(tmp_path)
    assert (read.dims, read["z"].units, read.notes) == (("image", "z", "y", "x"), "mm", "")
    assert_array_equal(read, [VOLUME] * 4)
    assert_allclose(spacing_of(read), SPACING, rtol=1e-6)
    for number, geometry in enumerate(geometries(read)):
        image = sitk.ReadImage(tmp_path / f"{number}.{suffix}")
        assert_placed_as_by_itk(read, image, number)
        stored = (geometry.to_stored @ [1, 2, 3, 1])[:3].astype(int)
        assert sitk.GetArrayFromImage(image)[tuple(stored)] == VOLUME[1, 2, 3]
    assert set(source_files(tmp_path)) == set(tmp_path.iterdir())
    assert_array_equal(read_images(tmp_path / f"2.{suffix}"), [VOLUME])


def test_all_48_orientations_of_nifti(tmp_path):
    image = nibabel.Nifti1Image(VOLUME.T, np.diag([-0.5, -0.75, 2, 1]))
    for number, (order, signs) in enumerate(product(permutations(range(3)), product((1, -1), repeat=3))):
        nibabel.save(image.as_reoriented(np.transpose([order, signs])), tmp_path / f"{number}.nii")
    assert_array_equal(read_images(tmp_path), [VOLUME] * 48)


@pytest.mark.parametrize(("sform", "qform"), list(product((0, 1, 2), (0, 1))))
@pytest.mark.parametrize("units", ["unknown", "micron"])
def test_nifti_whose_two_matrices_disagree(tmp_path, sform, qform, units):
    affine = nibabel.affines.from_matvec(np.diag([2.0, 3, 4]), [5, 6, 7])
    image = nibabel.Nifti1Image(VOLUME.T, None)
    image.set_sform(affine, sform)
    image.set_qform(affine * [-1, 1, 1, 2], qform)
    image.header.set_xyzt_units(units)
    nibabel.save(image, tmp_path / "a.nii")
    assert_placed_as_by_itk(read_images(tmp_path), sitk.ReadImage(tmp_path / "a.nii"))


def test_nifti_pictures_stored_two_ways(tmp_path):
    image = itk_volume()[:, :, 0]
    sitk.WriteImage(image, tmp_path / "a.nii.gz")
    sitk.WriteImage(sitk.Flip(sitk.PermuteAxes(image, [1, 0]), [True, False]), tmp_path / "b.nii")
    read = read_images(tmp_path)
    assert_array_equal(read, [VOLUME[0]] * 2)
    assert_allclose(spacing_of(read), SPACING[1:])
    assert_placed_as_by_itk(read, sitk.ReadImage(tmp_path / "b.nii"), 1)


def test_a_fourth_axis_counts_volumes_alone_and_channels_in_a_folder(tmp_path):
    series = np.stack([VOLUME, VOLUME + 1])
    nibabel.save(nibabel.Nifti1Image(series.T, np.diag([-1, -1, 1, 1])), tmp_path / "a.nii.gz")
    assert_array_equal(read_images(tmp_path / "a.nii.gz"), series)
    assert_array_equal(read_images(tmp_path), [np.moveaxis(series, 0, -1)])


@pytest.mark.parametrize(("orientation", "suffix"), [("LPS", ".dcm"), ("PIR", ""), ("LIP", ".DCM")])
def test_dicom_series(tmp_path, orientation, suffix):
    image = itk_volume(orientation, 10)
    write_dicom(tmp_path / "ill/1/study/series", image, suffix=suffix)
    write_dicom(tmp_path / "ill/2", image, suffix=suffix)
    write_dicom(tmp_path / "well", image, "1.2.4", suffix)
    write_dicom(tmp_path / "well", image + 1, "1.2.5", suffix)
    read = read_images(tmp_path)
    assert read["label"].values.tolist() == ["ill", "ill", "well", "well"]
    assert read["file"].values.tolist()[:2] == ["ill/1", "ill/2"]
    assert_array_equal(read, [VOLUME] * 3 + [VOLUME + 1])
    assert_allclose(spacing_of(read), SPACING, rtol=1e-5)
    assert_placed_as_by_itk(read, image)
    assert len(source_files(tmp_path)) == 4 * image.GetDepth()
    assert_array_equal(read_images(tmp_path / "ill/2"), [VOLUME])


def test_scouts_and_reports_beside_a_series_are_passed_over(tmp_path):
    write_dicom(tmp_path, itk_volume())
    write_dicom(tmp_path, itk_volume()[:, :, :2], "1.2.4")
    (tmp_path / "report.dcm").write_bytes(
        bytes(128) + b"DICM\2\0\2\0UI\x1e\0" + b"1.2.840.10008.5.1.4.1.1.88.22"
    )
    assert_array_equal(read_images(tmp_path), [VOLUME])


def test_a_header_on_which_itk_never_ends_is_refused(tmp_path, monkeypatch):
    """The damage is to the length of an item in a sequence."""
    monkeypatch.setattr("warpmix.io.formats.imaging.itk._HEADER_SECONDS", 0.1)
    sitk.WriteImage(sitk.Image([9, 9, 9], sitk.sitkUInt8), tmp_path / "a.dcm")
    item = b"\xfe\xff\0\xe0\xff\xff\xff\xff "
    damaged = bytearray((tmp_path / "a.dcm").read_bytes())
    damaged[damaged.index(item, 1100) + 5] = 0xE9
    (tmp_path / "b.dcm").write_bytes(damaged)
    for source in (tmp_path, tmp_path / "b.dcm"):
        with pytest.raises(InputError, match=r"b\.dcm cannot be read.*stalled"):
            read_images(source)


def test_analyze_and_nifti_in_two_files(tmp_path):
    nibabel.save(nibabel.Nifti1Pair(VOLUME.T, np.diag([-0.5, -0.75, 2, 1])), tmp_path / "a.hdr")
    nibabel.save(nibabel.AnalyzeImage(VOLUME.T, np.diag([-0.5, 0.75, 2, 1])), tmp_path / "b.hdr")
    read = read_images(tmp_path)
    assert_array_equal(read[0], VOLUME)
    for index, name in enumerate(("a.hdr", "b.hdr")):
        assert_placed_as_by_itk(read, sitk.ReadImage(tmp_path / name), index)
    assert set(source_files(tmp_path)) == set(tmp_path.iterdir())


def test_a_lost_slice_or_data_file_is_named(tmp_path):
    write_dicom(tmp_path / "scan", itk_volume(), skip=4)
    with pytest.raises(InputError, match="2 to 4 mm apart"):
        read_images(tmp_path / "scan")
    sitk.WriteImage(itk_volume(), tmp_path / "a.mhd")
    (tmp_path / "a.raw").unlink()
    with pytest.raises(InputError, match=r"a\.raw is missing"):
        read_images(tmp_path / "a.mhd")


STACKS = {
    "imagej": {
        "imagej": True,
        "resolution": (2, 4 / 3),
        "metadata": {"axes": "ZYX", "spacing": 2, "unit": "um"},
    },
    "unnamed": {"imagej": True, "resolution": (2, 4 / 3), "metadata": {"spacing": 2, "unit": "micron"}},
    "ome": {
        "ome": True,
        "compression": "zlib",
        "metadata": {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.75}
        | {"PhysicalSizeZ": 2000, "PhysicalSizeZUnit": "nm"},
    },
}


@pytest.mark.parametrize("kind", STACKS)
def test_tiff_z_stacks(tmp_path, kind):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME.astype("u2"), **STACKS[kind])
    for source in (tmp_path, tmp_path / "a.tif"):
        read = read_images(source)
        assert_array_equal(read, [VOLUME])
        assert_allclose(spacing_of(read), SPACING)
        assert read["z"].units == "µm"
    assert_placed_as_by_itk(read, sitk.ReadImage(tmp_path / "a.tif"))
    assert_array_equal(read_images(tmp_path / "a.tif", volumes=False), VOLUME)


def test_pages_without_a_spacing_are_images_unless_they_lie_in_a_folder(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, metadata={"axes": "ZYX"})
    Image.new("L", (12, 12)).save(tmp_path / "preview.png")
    assert_array_equal(read_images(tmp_path / "a.tif"), VOLUME)
    assert_array_equal(read_images(tmp_path / "a.tif", volumes=True), [VOLUME])
    assert_array_equal(read_images(tmp_path), [VOLUME])
    assert "preview.png" in read_images(tmp_path).notes


def test_a_hyperstack_is_volumes_with_channels(tmp_path):
    values = np.random.default_rng(0).integers(0, 99, (3, 9, 2, 12, 10), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, metadata={"axes": "TZCYX"})
    assert_array_equal(read_images(tmp_path / "a.tif"), np.moveaxis(values, 2, -1))
    with pytest.raises(InputError, match="time: 3"):
        read_images(tmp_path)


def test_arrays_of_volumes(tmp_path):
    volumes = np.stack([VOLUME, VOLUME + 1])
    np.save(tmp_path / "a.npy", volumes)
    assert read_images(tmp_path / "a.npy").dims == ("image", "z", "y", "x")
    assert read_images(tmp_path / "a.npy", volumes=False).dims == ("image", "y", "x", "channel")
    named = xr.DataArray(volumes, {"z": 2.0 * np.arange(9), "y": range(12), "x": range(10)}, ("n", *"zyx"))
    named.transpose("x", "n", "z", "y").to_netcdf(tmp_path / "a.nc")
    assert_array_equal(read_images(tmp_path / "a.nc"), volumes)
    assert_array_equal(spacing_of(read_images(tmp_path / "a.nc")), [2, 1, 1])


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png", "bmp"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_pictures_lie_where_itk_puts_them(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture = Image.fromarray((VOLUME[0] // 16).astype("u1"))
    picture.save(tmp_path / f"a.{suffix}", dpi=(72, 300), exif=exif, quality=100 if suffix == "jpg" else None)
    read = read_images(tmp_path)
    assert read["x"].units == "px"
    assert_placed_as_by_itk(read, sitk.ReadImage(tmp_path / f"a.{suffix}"))


@pytest.mark.parametrize("suffix", ["nii.gz", "tif", "mha"])
def test_volumes_are_stored_one_at_a_time(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(file_array, "LOADED_VALUES", 0)
    monkeypatch.setattr(lazy, "BLOCK_VALUES", 2**10)
    monkeypatch.setattr("warpmix.io.results.BLOCK_VALUES", 2**10)
    for number in range(24):
        sitk.WriteImage(
            sitk.Image([64, 64, 24], sitk.sitkUInt8) + number, tmp_path / f"{number}.{suffix}", True
        )
    images = read_images(tmp_path)
    write_result(images[:1].to_dataset(), tmp_path / "images.nc")
    tracemalloc.start()
    write_result(images.to_dataset(), tmp_path / "images.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 3
    assert_array_equal(xr.load_dataarray(tmp_path / "images.nc")[:, 3, 2, 1], range(24))


@pytest.mark.parametrize(
    "entry", ["s%02d.raw 1 9 1", "LIST\n" + "\n".join(f"s{k:02}.raw" for k in range(1, 10))]
)
def test_a_metaimage_header_over_a_file_for_each_slice(tmp_path, entry):
    for k, piece in enumerate(VOLUME, 1):
        piece.tofile(tmp_path / f"s{k:02}.raw")
    header = f"NDims = 3\nDimSize = 10 12 9\nElementType = MET_SHORT\nElementDataFile = {entry}\n"
    (tmp_path / "a.mhd").write_text(header)
    assert_array_equal(read_images(tmp_path / "a.mhd"), [VOLUME])
    assert source_files(tmp_path / "a.mhd") == sorted(tmp_path.iterdir())
