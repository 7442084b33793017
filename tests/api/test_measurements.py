"""Groups, landmarks, regions, modes and atlases, on simulated specimens whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import warpmix
from warpmix import InputError
from warpmix.io.export.measurements import export_measurements, measurement_table
from warpmix.io.results import write_result
from warpmix.warp.morphometry import comparison
from warpmix.warp.morphometry.modes import describe_shapes, mode_warp

SPOTS = np.array([[0.0, -9, -15], [2, 8, -10], [-2, -7, 4], [0, 9, 14], [3, -3, 19]])
"""The first grows, and the fourth is brighter in the second channel, in every other specimen."""


def specimen(points, is_changed):
    """An ellipsoid with spots, and a measured channel, at `points` (..., axis) of its own frame."""
    ndim = points.shape[-1]
    body = 1 - np.linalg.norm(points / np.array([12, 18, 27])[-ndim:], axis=-1)
    distances = np.linalg.norm(points[..., None, :] - SPOTS[:, -ndim:], axis=-1)
    spots = 1 + np.tanh(np.array([4 + 1.5 * is_changed, 3, 4.5, 3.5, 2.5]) - distances)
    return np.stack(
        [40 * (1 + np.tanh(15 * body)) + 50 * spots.sum(-1), (20 + 20 * is_changed) * spots[..., 3]], -1
    )


def photographed(shape, pixel, size, angle, is_changed, rng):
    """The picture, and its spots' pixels."""
    turn = np.eye(len(shape))
    turn[-2:, -2:] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    centre = np.array(shape) / 2 + rng.uniform(-2, 2, len(shape))
    points = (np.stack(np.indices(shape), -1) - centre) * pixel @ turn / size
    picture = specimen(points, is_changed) + rng.normal(0, 1, (*shape, 2))
    return np.float32(picture), SPOTS[:, -len(shape) :] * size @ turn.T / pixel + centre


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    """Twelve files in two folders, each cropped by itself, with pixels of 1 or 1.5 µm."""
    folder = tmp_path_factory.mktemp("specimens")
    rng = np.random.default_rng(0)
    truth = SimpleNamespace(changed=np.arange(12) >= 6, sizes=rng.uniform(0.9, 1.15, 12), spots=[])
    truth.angles = rng.uniform(-0.25, 0.25, 12)
    for i in range(12):
        pixel = 1.5 if i % 3 == 1 else 1
        shape = tuple(np.int64(rng.uniform(1, 1.15) * np.array([56, 72]) / pixel))
        picture, spots = photographed(shape, pixel, truth.sizes[i], truth.angles[i], truth.changed[i], rng)
        truth.spots.append(spots)
        file = folder / ("mutant" if truth.changed[i] else "control") / f"s{i}.tif"
        file.parent.mkdir(exist_ok=True)
        metadata = {"unit": "um", "axes": "CYX"}
        tifffile.imwrite(
            file, np.moveaxis(picture, -1, 0), imagej=True, resolution=(1 / pixel,) * 2, metadata=metadata
        )
    truth.images = warpmix.read_images(folder)
    truth.fit = warpmix.TemplateEstimator().fit(truth.images)
    return truth


@pytest.fixture(scope="module")
def solid():
    """Ten volumes with thick slices."""
    rng = np.random.default_rng(0)
    truth = SimpleNamespace(changed=np.arange(10) >= 5, sizes=rng.uniform(0.9, 1.1, 10))
    truth.angles = rng.uniform(-0.15, 0.15, 10)
    pixel = np.array([2.4, 1.6, 1.6])
    cases = zip(truth.sizes, truth.angles, truth.changed, strict=True)
    volumes, truth.spots = zip(
        *(photographed((18, 32, 44), pixel, *case, rng) for case in cases), strict=True
    )
    coords = {
        dim: (dim, step * np.arange(n), {"units": "µm"})
        for dim, step, n in zip("zyx", pixel, (18, 32, 44), strict=True)
    }
    truth.images = xr.DataArray(np.array(volumes), coords, ("image", "z", "y", "x", "channel"))
    truth.fit = warpmix.TemplateEstimator().fit(truth.images)
    return truth


@pytest.fixture(params=["flat", "solid"])
def truth(request):
    return request.getfixturevalue(request.param)


def spot_on_template(truth, number):
    points = warpmix.measure(truth.fit, landmarks=truth.spots[0], drawn_on=0)["template_landmarks"].values
    return tuple(np.rint(points[number]).astype(int))


def disc_in(truth, image, spot, radius=2.5):
    geometry = warpmix.geometry.geometries(truth.images)[image]
    pixel = warpmix.geometry.spacing_of(truth.images) / np.diag(geometry.to_original)[:-1]
    offsets = np.stack(np.indices(geometry.shape), -1) - truth.spots[image][spot]
    return np.linalg.norm(offsets * pixel, axis=-1) < radius * truth.sizes[image]


def test_groups_differ_where_they_were_made_to(truth):
    found = warpmix.compare_groups(truth.fit, truth.changed, truth.images)
    grown, plain, brighter = (spot_on_template(truth, number) for number in (0, 2, 3))
    assert found["p"][grown] < 0.05 < found["p"][plain] and found["overall_p"] < 0.05 < found["size_p"]
    assert found["effect"][grown] > 0.2 > abs(found["effect"][plain])
    assert found["intensity_p"][brighter][1] < 0.05 < found["intensity_p"][brighter][0]
    assert found["intensity_effect"][brighter][1] == pytest.approx(40, rel=0.1)
    assert found["p"][(0,) * len(grown)].isnull()
    assert (
        warpmix.compare_groups(truth.fit, np.arange(len(truth.changed)) % 2, truth.images)["overall_p"] > 0.05
    )


def test_a_number_and_more_groups(flat):
    grown = spot_on_template(flat, 0)
    two = warpmix.compare_groups(flat.fit)
    assert two["group"].values.tolist() == ["control", "mutant"]
    slope = warpmix.compare_groups(flat.fit, 0.5 + 2.0 * flat.changed)
    assert_allclose(slope["effect"], two["effect"] / 2, atol=1e-5)
    assert_allclose(slope["p"], two["p"], atol=1e-3)
    assert warpmix.compare_groups(flat.fit, np.log(flat.sizes))["size_effect"] == pytest.approx(1, abs=0.1)
    assert "group" not in warpmix.compare_groups(flat.fit, np.arange(12).astype(str)).dims
    three = warpmix.compare_groups(flat.fit, [*"aaabbbccccc", np.nan])
    assert three.sizes["image"] == 11 and three["p"][grown] < 0.05
    assert three["group_effect"][(slice(None), *grown)].argmax("group") == 2


def test_large_maps_are_tested_by_blocks(solid, monkeypatch):
    monkeypatch.setitem(comparison.MOST_TESTS, 3, 9000)
    found = warpmix.compare_groups(solid.fit, solid.changed, solid.images)
    assert found["p"].shape == solid.images.shape[1:4]
    assert_array_equal(found["effect"][..., ::2], found["effect"][..., 1::2])
    assert found["p"][spot_on_template(solid, 0)] < 0.05


def test_landmarks_of_one_specimen_give_those_of_the_others(truth):
    measured = warpmix.measure(truth.fit, landmarks=truth.spots[1], drawn_on=1)
    assert np.linalg.norm(measured["landmarks"] - np.array(truth.spots), axis=2).mean() < 0.35
    spots = SPOTS[:, -measured.sizes["axis"] :]
    assert_allclose(
        measured["centroid_size"], np.linalg.norm(spots - spots.mean(0)) * truth.sizes, rtol=0.015
    )
    assert measured["centroid_size"].attrs["units"] == measured["size"].attrs["units"] == "µm"


def test_landmarks_of_several_specimens_are_averaged(flat):
    """One is moved by 3 µm, and another is missing."""
    moved, incomplete = flat.spots[0].copy(), flat.spots[3].copy()
    moved[1, 0] += 3
    incomplete[2] = np.nan
    measured = warpmix.measure(flat.fit, landmarks={0: moved, "s2": flat.spots[2], "s3.tif": incomplete})
    assert_allclose(measured["landmark_scatter"], [0, np.sqrt(3), 0, 0, 0], atol=0.45)
    assert_allclose(measured["landmarks"][5] - flat.spots[5], np.outer([0, 1, 0, 0, 0], [1, 0]), atol=0.45)


def test_regions_are_measured_in_physical_units(truth):
    drawn = 7 * disc_in(truth, 0, 3) + 2 * disc_in(truth, 0, 2, radius=6)
    table = measurement_table(warpmix.measure(truth.fit, regions=drawn, drawn_on=0, images=truth.images))
    extent = np.pi * (6 * truth.sizes) ** 2 if drawn.ndim == 2 else 4 / 3 * np.pi * (6 * truth.sizes) ** 3
    assert_allclose(table.filter(regex="region_2_(area|volume)").squeeze(), extent, rtol=0.2)
    assert np.std(np.log(table.filter(regex="region_2_(area|volume)").squeeze() / extent)) < 0.05
    assert_allclose(table.filter(regex="region_7_mean").iloc[:, 1], 38 * (1 + truth.changed), rtol=0.15)


def test_maps_in_colour_are_fused_by_votes(flat, tmp_path):
    for image, spots in ((0, [3]), (1, [2, 3]), (2, [2, 3, 4])):
        colours = {2: (255, 0, 0), 3: (0, 0, 255), 4: (0, 255, 0)}
        picture = sum(disc_in(flat, image, spot)[..., None] * np.uint8(colours[spot]) for spot in spots)
        Image.fromarray(picture).save(tmp_path / f"regions of s{image}.png")
    measured = warpmix.measure(flat.fit, regions=tmp_path)
    places = [spot_on_template(flat, spot) for spot in (2, 3, 4)]
    assert [measured["regions"][place] for place in places] == [3, 1, 0]
    assert_allclose([measured["agreement"][place] for place in places], [2 / 3, 1, 2 / 3])
    assert "1 is #0000ff, 2 is #00ff00, 3 is #ff0000" in measured.attrs["notes"]


def test_a_file_says_what_it_was_drawn_on(flat, tmp_path):
    height = warpmix.geometry.geometries(flat.images)[7].shape[0]
    rows = "".join(f"{x} {y}\n" for y, x in flat.spots[7])
    upwards = "".join(f"{x} {height - 1 - y}\n" for y, x in flat.spots[7])
    for name, text, drawn_on in (
        ("s7.csv", rows, None),
        ("final S7_points.txt", rows, "s2"),
        ("points.csv", rows, "mutant/s7.tif"),
        ("s2.tps", f"LM=5\n{upwards}IMAGE=D:\\wings\\s7.jpg\n", None),
    ):
        (tmp_path / name).write_text(text)
        measured = warpmix.measure(flat.fit, landmarks=tmp_path / name, drawn_on=drawn_on)
        assert_allclose(measured["landmarks"][7], flat.spots[7], atol=0.01)
    measured = warpmix.measure(flat.fit, landmarks=tmp_path / "points.csv")
    assert_allclose(measured["template_landmarks"], flat.spots[7])
    assert "drawn on the template" in measured.attrs["notes"]
    with pytest.raises(InputError, match="drawn on s70, which is not among"):
        warpmix.measure(flat.fit, landmarks=(tmp_path / "s7.csv").rename(tmp_path / "s70 points.csv"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"landmarks": [[1, 2]], "drawn_on": "s99"}, "no image is named 's99'"),
        ({"landmarks": [[1, 2], [3, 400]]}, "landmark 2 lies outside the template"),
        ({"landmarks": [[1, 2], [np.nan, np.nan]]}, "landmark 2 has no position"),
        ({"landmarks": [[1, 2, 3]]}, r"give \(landmark, 2\)"),
        ({"regions": np.ones((9, 9)), "drawn_on": 0}, "9 × 9 pixels does not fit control/s0.tif"),
        ({"regions": np.full((9, 9), 0.5)}, "whole numbers"),
    ],
)
def test_drawings_that_do_not_fit_are_refused(flat, options, message):
    with pytest.raises(InputError, match=message):
        warpmix.measure(flat.fit, **options)


def test_modes_are_of_shape_and_pose_is_apart(truth):
    result = truth.fit.result_
    assert np.std(np.log(result["size"] / truth.sizes)) < 0.012
    assert abs(np.corrcoef(truth.fit.scores_[:, 0], truth.changed)[0, 1]) > 0.7
    if "z" not in result.dims:
        assert np.std(result["angle"] - np.degrees(truth.angles)) < 1
    assert not result["mirrored"].any()


def test_a_similarity_in_the_flow_changes_the_pose_alone(flat):
    """The beam's first two functions are a constant and the slope √3 (1 - 2x), for x from 0 to 1."""
    result = flat.fit.result_
    growth, turn, shift = np.random.default_rng(0).normal(0, 0.05, (3, 12))
    extent = np.array(result["template"].shape[:2])
    slopes = extent / np.sqrt(extent.prod()) / (2 * np.sqrt(3))
    coefficients = result["coefficients"].copy()
    coefficients[:, 0, 0, 0] += shift
    coefficients[:, :, 1, 0] += np.c_[growth, turn] * slopes[0]
    coefficients[:, :, 0, 1] += np.c_[-turn, growth] * slopes[1]
    moved = describe_shapes(result.assign(coefficients=coefficients), 8)
    assert_allclose(moved["score"][:, :3], result["score"][:, :3], atol=0.01)
    assert_allclose(mode_warp(moved, 1, 1).displacement, mode_warp(result, 1, 1).displacement, atol=0.01)
    assert_allclose(np.log(moved["size"] / result["size"]), growth, atol=1e-4)
    assert_allclose(moved["angle"] - result["angle"], np.degrees(turn), atol=0.01)


def test_new_images_on_a_saved_template(truth, tmp_path):
    write_result(truth.fit.result_, tmp_path / "template.nc")
    new = truth.images[[2, 7]]
    in_nanometres = {dim: (dim, 1000 * new[dim].values, {"units": "nm"}) for dim in new.dims[1:-1]}
    result = warpmix.register_to_atlas(new.assign_coords(in_nanometres), tmp_path / "template.nc")
    assert_array_equal(result["template"], truth.fit.template_)
    assert_allclose(result["size"], 1000 * truth.fit.result_["size"][[2, 7]], rtol=0.01)
    on_template = warpmix.measure(truth.fit, landmarks=truth.spots[0], drawn_on=0)["template_landmarks"]
    carried = warpmix.measure(result, landmarks=on_template)["landmarks"]
    assert_allclose(carried, [truth.spots[2], truth.spots[7]], atol=0.7)


def test_any_picture_is_an_atlas(flat, tmp_path):
    """This one is grey, three times as fine, and has no pixel size."""
    picture, spots = photographed((170, 230), 1 / 3, 1, 0, False, np.random.default_rng(0))
    Image.fromarray(np.uint8(ndimage.gaussian_filter(picture[..., 0], 1).clip(0, 255))).save(
        tmp_path / "a.png"
    )
    result = warpmix.register_to_atlas(flat.images[:3], tmp_path / "a.png")
    measured = warpmix.measure(result, landmarks=spots)
    assert_allclose(measured["landmarks"], flat.spots[:3], atol=0.7)
    assert measured["size"].attrs["units"] == "µm"
    assert_allclose(measured["size"], flat.fit.result_["size"][:3], rtol=0.1)


@pytest.mark.parametrize(
    ("given", "scales"), [(["0,02"], [0.02] * 3), (["0.02", "0.04"], [0.02, 0.04, np.nan])]
)
def test_the_scale_of_a_tps_file_gives_sizes_where_the_images_have_none(tmp_path, flat, given, scales):
    records = [f"LM=2\n20 20\n40 20\nIMAGE={k}\nSCALE={scale}\n" for k, scale in enumerate(given)]
    (tmp_path / "a.tps").write_text("".join(records))
    result = warpmix.TemplateEstimator().fit(flat.images.values[:3, ..., 0]).result_
    measured = warpmix.measure(result, landmarks=tmp_path / "a.tps")
    table = measurement_table(measured)
    assert_allclose(table["tps_centroid_size"], table["centroid_size"] * scales, rtol=1e-6)
    assert set(table["units"]) == {"px"}
    export_measurements(measured, result, tmp_path)
    assert (tmp_path / "landmarks.tps").read_text().count("SCALE=0.0") == np.isfinite(scales).sum()

    (tmp_path / "a.tps").write_text(records[0].replace("IMAGE=0", "IMAGE=s0"))
    assert "tps_scale" not in warpmix.measure(flat.fit, landmarks=tmp_path / "a.tps")


def test_images_of_two_sets_may_repeat_their_numbers(flat):
    numbers = {"image": np.arange(12) % 6}
    regions = np.ones(flat.images.shape[1:3], int)
    joined = warpmix.measure(
        flat.fit.result_.assign_coords(numbers), regions=regions, images=flat.images.assign_coords(numbers)
    )
    expected = warpmix.measure(flat.fit, regions=regions, images=flat.images)
    assert_array_equal(joined["intensity"], expected["intensity"])


def test_a_jpeg_of_regions_and_a_folder_for_an_atlas_are_refused(tmp_path, flat):
    Image.new("L", flat.images.shape[2:0:-1], 200).save(tmp_path / "template.jpg")
    with pytest.raises(InputError, match="as PNG or TIFF"):
        warpmix.measure(flat.fit, regions=tmp_path / "template.jpg")
    (tmp_path / "template.nc").touch()
    with pytest.raises(InputError, match=r"give .*template\.nc as the atlas"):
        warpmix.register_to_atlas(flat.images, tmp_path)
