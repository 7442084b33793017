"""The default method on scenes with a known answer."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from scipy.special import softmax

from warpmix import InputError, apply_model, segment
from warpmix.io.results import open_result, write_result
from warpmix.mixture.describe.agreement import error_rate

QUICK = {"n_classes": {"max": 6}}
FEW = {"structures": ["EII", "EEE", "VVV"]}


def field(width, seed, shape=(48, 48)):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), width)
    return values / values.std()


def continuum():
    rng = np.random.default_rng(0)
    amounts = np.exp(np.stack([field(2, seed) for seed in range(4)], axis=2))
    return amounts / amounts.sum(2, keepdims=True) @ rng.random((4, 30)) + rng.normal(0, 0.01, (48, 48, 30))


def assert_finds(result, labels, error=0.01):
    assert result.attrs["n_classes"] == labels.max()
    assert error_rate(result["labels"].values, labels) <= error


def test_a_thin_layer_and_pores_survive_heavy_noise(make_scene):
    y, x = np.indices((64, 64))
    labels = 1 + np.digitize(y + 4 * np.sin(x / 9), [34, 37])
    labels[(field(1.5, 0, (64, 64)) > 1.2) & (labels == 1)] = 4
    cube, _ = make_scene(labels=labels, noise=1.4, bands=120)
    result = segment(cube)
    assert_finds(result, labels, error=0.03)
    sizes = np.bincount(result["labels"].values.ravel())
    assert sizes[0] == 0
    np.testing.assert_array_equal(result["posterior"].idxmax("class"), result["labels"])


@pytest.mark.parametrize("nuisance", ["blur", "shading", "gain", "no noise", "no regions"])
def test_what_is_not_a_material_takes_no_class(make_scene, nuisance):
    rng = np.random.default_rng(0)
    labels = 1 + np.argmax([field(0 if nuisance == "no regions" else 5, seed) for seed in range(3)], axis=0)
    cube, _ = make_scene(labels=labels, noise=0.1 * (nuisance != "no noise"), blur=0.8 * (nuisance == "blur"))
    gains = {"shading": 1 + 0.03 * field(8, 9), "gain": rng.lognormal(0, 0.2, labels.shape)}
    assert_finds(segment(cube * gains.get(nuisance, np.ones((1, 1)))[..., None], **QUICK), labels)


@pytest.mark.parametrize(("k", "n_classes"), [(3, None), (5, None), (9, 9)])
def test_uneven_thickness_divides_no_material(make_scene, k, n_classes):
    labels = 1 + np.argmax([field(3, seed) for seed in range(k)], axis=0)
    cube, _ = make_scene(labels=labels, noise=0.1)
    thickness = np.exp(0.15 * field(12, 20))[..., None]
    assert_finds(segment(cube * thickness, n_classes), labels)


@pytest.mark.parametrize(
    ("shape", "width"), [((40, 40, 100), 0), ((40, 40, 100), 3), ((9, 8, 500), 0), ((30, 30, 1), 0)]
)
def test_pure_noise_is_one_class(shape, width):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), (0, 0, width))
    assert (segment(noise, **QUICK)["labels"] == 1).all()


def test_doubling_the_range_does_not_move_the_choice_on_a_continuum():
    narrow, wide = (segment(continuum(), {"max": top}) for top in (14, 28))
    assert 2 < narrow.attrs["n_classes"] < 14
    assert narrow.attrs["n_classes"] == wide.attrs["n_classes"]


def test_a_choice_at_the_edge_is_said(make_scene):
    cube, _ = make_scene(k=4)
    for limits, remedy in [
        ({"max": 3}, "raise n_classes.max"),
        ({"min": 5, "max": 7}, "lower n_classes.min"),
    ]:
        assert remedy in segment(cube, limits).attrs["notes"]
    assert segment(make_scene(k=14, shape=(20, 70))[0], {"max": 13}).attrs["n_classes"] == 13
    assert "edge" not in segment(cube, **QUICK).attrs["notes"]


def test_the_map_of_another_k_needs_no_refit(make_scene):
    cube, _ = make_scene(k=4)
    maps = segment(cube, **QUICK)["labels_by_k"]
    assert list(maps["n_classes"]) == [1, 2, 3, 4, 5, 6]
    np.testing.assert_array_equal(maps.sel(n_classes=3), segment(cube, 3)["labels"])


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("factor", [1e6, 1e-4])
def test_the_unit_changes_no_label(make_scene, method, factor):
    cube, _ = make_scene(noise=0.6, shape=(20, 24))
    first, second = (segment(values, method=method, **QUICK)["labels"] for values in (cube, cube * factor))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("shape", "bands"), [((1, 3000), 40), ((90, 1), 40), ((8, 9), 600), ((4, 6), 50), ((20, 20), 2)]
)
def test_lines_and_small_maps(make_scene, shape, bands):
    labels = 1 + (np.arange(np.prod(shape)).reshape(shape) >= 0.6 * np.prod(shape))
    assert_finds(segment(make_scene(labels=labels, bands=bands, noise=0.1)[0], **QUICK), labels, error=0)


def test_pixels_without_neighbours(make_scene):
    cube, labels = make_scene(noise=0.1)
    mask = np.zeros(labels.shape, bool)
    mask[::2, ::2] = True
    result = segment(cube, mask=mask, **QUICK)
    np.testing.assert_array_equal(result["labels"] > 0, mask)
    assert_finds(result, labels * mask)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_saved_model_keeps_its_class_numbers(make_scene, method, tmp_path):
    cube, labels = make_scene(noise=0.2)
    write_result(
        segment(cube, 3, method=method, sweep=FEW if method == "paper" else {}), tmp_path / "model.nc"
    )
    model = open_result(tmp_path / "model.nc")
    np.testing.assert_array_equal(apply_model(model, cube)["labels"], model["labels"])
    other = np.where(labels.T == 1, 3, labels.T)[:20]
    applied = apply_model(model, make_scene(labels=other, noise=0.2)[0])
    numbers = np.array([0, *(np.median(model["labels"].values[labels == c]) for c in (1, 2, 3))])
    assert np.mean(applied["labels"].values == numbers[other]) > 0.99
    assert applied.sizes["class"] == 3


def test_dimensions_are_taken_by_name_or_by_position(make_scene):
    cube, labels = make_scene()
    named = xr.DataArray(cube, dims=("y", "x", "band")).transpose("band", "x", "y")
    for array in (named, xr.DataArray(cube, dims=("x", "row", "wavenumber"))):
        assert_finds(segment(array, **QUICK), labels)


@pytest.mark.parametrize(
    ("cube", "options", "message"),
    [
        (np.full((5, 5, 4), np.nan), {}, "valid"),
        (np.arange(24.0).reshape(2, 3, 4) ** 2, {"n_classes": 7}, "lower n_classes"),
        (np.ones((5, 4)), {}, "y, x, band"),
        (np.ones((5, 5, 4)), {"n_classes": {"min": 5, "max": 2}}, "swap"),
        (np.ones((5, 5, 4)), {"selection": {"criterion": "fixed"}}, "constants"),
        (np.ones((5, 5, 4)), {"sweeps": {}}, "did you mean 'sweep'"),
    ],
)
def test_bad_input_is_refused(cube, options, message):
    with pytest.raises(InputError, match=message):
        segment(cube, **options)


def test_maps_are_nested_and_a_given_k_keeps_them_all():
    result = segment(continuum())
    maps = result["labels_by_k"].values
    for k in range(2, 17):
        moved = maps[k - 1] != maps[k - 2]
        assert set(maps[k - 1][moved]) == {k}
        assert set(maps[k - 2][moved]) == {int(result["parent"].sel(level=k))}
    np.testing.assert_array_equal(segment(continuum(), 2)["labels_by_k"], maps)


def test_turning_changes_nothing_and_sure_pixels_survive_holes():
    cube = continuum()
    result = segment(cube)
    labels = result["labels"].values
    assert error_rate(np.rot90(segment(np.rot90(cube))["labels"].values, -1), labels) < 0.005
    mask = np.random.default_rng(0).random(labels.shape) > 0.02
    is_sure = result["uncertainty"].values <= 0.1
    assert 0.2 < is_sure.mean() < 0.95
    assert error_rate(segment(cube, mask=mask)["labels"].values, labels * mask * is_sure) < 0.03


def test_brightness_makes_a_class_only_where_it_steps(make_scene):
    _, labels = make_scene()
    rng = np.random.default_rng(0)
    spectrum = 1 + np.sin(np.linspace(0, 9, 40)) ** 2
    assert_finds(segment(labels[..., None] * spectrum + rng.normal(0, 0.05, (*labels.shape, 40))), labels)
    cube, labels = make_scene(k=2, noise=0.05)
    assert_finds(segment(cube * np.linspace(0.7, 1.3, 30)[:, None, None]), labels)


def test_mixed_pixels_take_no_class():
    rng = np.random.default_rng(0)
    scores = np.stack([field(4, seed) for seed in range(4)], axis=2)
    cube = softmax(4 * scores, axis=2) @ rng.random((4, 30)) + rng.normal(0, 0.01, (48, 48, 30))
    assert_finds(segment(cube), 1 + scores.argmax(2), error=0.05)


def test_sparse_counts_are_not_spikes(make_scene):
    _, labels = make_scene()
    rates = np.full((4, 1100), 0.002)
    for k in (1, 2, 3):
        rates[k, 200 * k : 200 * k + 4] = 2
    result = segment(np.random.default_rng(0).poisson(rates[labels]))
    assert_finds(result, labels)
    assert "Spikes" not in result.attrs["notes"]


def test_particles_of_one_pixel_are_classes_but_use_up_no_given_one(make_scene):
    _, labels = make_scene(k=2, shape=(50, 50))
    labels[[5, 20, 40], [5, 12, 8]] = 3
    labels[30, 44] = 4
    cube, _ = make_scene(labels=labels, noise=0.03, bands=120)
    assert_finds(segment(cube), labels, error=0)
    assert_finds(segment(cube, 2), labels * (labels < 3))


@pytest.mark.parametrize(
    ("method", "gain", "noise"),
    [("paper", 1, 0.1), ("default", 1, 0.1), ("default", 0.6, 0.1), ("default", 1, 0.25)],
)
def test_a_model_rejects_a_new_material_but_not_another_gain_or_noise(make_scene, method, gain, noise):
    cube, labels = make_scene(noise=0.1)
    model = segment(cube, 2, method=method, mask=labels < 3, sweep=FEW if method == "paper" else {})
    other = gain * make_scene(noise=noise)[0]
    applied = apply_model(model, other)
    assert np.mean(applied["unknown"] == (labels == 3)) > 0.98
    np.testing.assert_array_equal(applied["labels"] == 0, applied["unknown"])
    assert apply_model(model, other, reject=False)["labels"].all()


def test_a_cube_of_one_new_material_is_all_unknown(make_scene):
    cube, labels = make_scene(noise=0.1)
    for options in ({}, {"sweep": FEW}):
        applied = apply_model(segment(cube, 2, mask=labels < 3, **options), cube[:, -6:])
        assert applied["unknown"].all()
        assert not applied["labels"].any()


def test_a_path_and_any_random_state(make_scene, tmp_path):
    cube, labels = make_scene()
    np.save(tmp_path / "cube.npy", cube)
    for random_state in (None, np.random.RandomState(0)):
        assert_finds(segment(tmp_path / "cube.npy", random_state=random_state), labels)
