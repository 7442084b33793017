from itertools import product

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers
from scipy import ndimage
from scipy.spatial.distance import pdist

import warpmix
from warpmix import InputError
from warpmix.mixture.describe.editing import class_names, edit_classes, repeat_edits
from warpmix.mixture.samples.simulation import section, substances
from warpmix.settings.study import ClassEdits

NESTED = np.array(
    [[1, 1, 1, 1, 1, 1], [1, 1, 1, 2, 2, 2], [1, 1, 3, 2, 2, 2], [1, 1, 3, 2, 4, 4], [1, 5, 3, 2, 4, 4]]
)


def nested_maps(k=2):
    labels = np.pad(NESTED, ((0, 0), (0, 1)))[:, None]
    posterior = np.where(labels[k - 1, ..., None] == np.arange(1, k + 1), 0.8, 0.2 / (k - 1))
    variables = {
        "labels": (("y", "x"), labels[k - 1]),
        "posterior": (("y", "x", "class"), posterior),
        "labels_by_k": (("n_classes", "y", "x"), labels),
        "parent": ("n_classes", [0, 1, 1, 2, 1]),
    }
    return xr.Dataset(variables, {"class": np.arange(1, k + 1), "n_classes": np.arange(1, 6)})


@pytest.mark.parametrize(
    ("k", "edits", "labels", "names"),
    [
        (2, {"class_names": {2: 316}}, [1, 1, 1, 2, 2, 2], ["class 1", "316"]),
        (4, {"class_names": ["a", "b", "a "]}, [1, 1, 1, 2, 3, 3], ["a", "b", "class 3"]),
        (2, {"split": 2}, [1, 1, 1, 2, 3, 3], ["class 1", "class 2", "class 3"]),
        (
            2,
            {"split": [1, 1], "class_names": {2: "b", 3: "b", 4: "c"}},
            [1, 3, 2, 2, 2, 2],
            ["class 1", "b", "c"],
        ),
    ],
)
def test_classes_are_split_named_and_merged(k, edits, labels, names):
    result = edit_classes(nested_maps(k), ClassEdits.parse(edits))
    assert result["labels"].values.tolist() == [[*labels, 0]] and class_names(result) == names
    np.testing.assert_array_equal(result["posterior"].values.argmax(axis=-1)[0, :-1] + 1, labels)
    np.testing.assert_allclose(result["posterior"][0, :-1].sum("class"), 1)
    xr.testing.assert_equal(repeat_edits(nested_maps(k), result)["posterior"], result["posterior"])


@pytest.mark.parametrize(
    ("edits", "message"),
    [({"split": [2, 2]}, "stays whole"), ({"split": 3}, "has 2"), ({"class_names": {3: "a"}}, "has 2")],
)
def test_an_impossible_edit_is_refused(edits, message):
    with pytest.raises(InputError, match=message):
        edit_classes(nested_maps(), ClassEdits.parse(edits))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(arrays(int, (6, 7), elements=integers(0, 2)), integers(1, 3))
def test_particles_are_measured_as_by_brute_force(labels, least_pixels):
    coords = {
        "y": ("y", 9 - 3.0 * np.arange(6), {"units": "µm"}),
        "x": ("x", 2.0 * np.arange(7), {"units": "µm"}),
    }
    segmentation = xr.Dataset({"labels": (("y", "x"), labels)}, coords | {"class": [1, 2]})
    found = warpmix.find_particles(segmentation, least_pixels=least_pixels)
    for k in (1, 2):
        sizes = np.bincount(ndimage.label(labels == k, np.ones((3, 3)))[0].ravel())[1:]
        areas = sorted(6 * sizes[sizes >= least_pixels], reverse=True)
        assert found["area"].values[found["particle_class"] == k].tolist() == areas
        assert found["count"].sel({"class": k}) == len(areas)
    for number in found["particle"].values:
        particle = found.sel(particle=number)
        pixels = np.argwhere(found["particle_map"].values == number)
        corners = np.vstack([(pixels + corner) * (3, 2) for corner in product((0, 1), repeat=2)])
        assert particle["length"].item() == pytest.approx(pdist(corners).max(), rel=2e-4)
        assert 2 - 1e-9 <= particle["width"] <= np.ptp(corners, axis=0).min() + 1e-9
        assert particle["centre_y"].item() == pytest.approx(9 - 3 * pixels[:, 0].mean())
        assert particle["on_edge"] == ((pixels == 0) | (pixels == (5, 6))).any()


def test_band_images_are_integrals_above_a_line_and_their_ratios():
    axis = np.arange(1800, 1399, -2.0)
    first, second, slope = np.random.default_rng(0).uniform(1, 2, (3, 4, 5, 1))
    second[0, 0] = 0
    values = first * np.exp(-(((axis - 1740) / 8) ** 2)) + second * np.exp(-(((axis - 1550) / 16) ** 2))
    cube = xr.DataArray(values + slope * axis / 1000, {"band": axis}, ("y", "x", "band"))
    wanted = {
        "ester": [1780, 1700],
        "ratio": {"band": [1700, 1780], "over": [1480, 1620]},
        "height": 1741,
        "raw": {"band": [1700, 1780], "baseline": "zero"},
    }
    ester, ratio, height, raw = warpmix.band_images(cube, wanted, preprocessing={"despike": False}).values
    np.testing.assert_allclose(ester, first[..., 0] * 8 * np.pi**0.5, rtol=1e-4)
    np.testing.assert_allclose(ratio, (first / np.where(second, 2 * second, np.nan))[..., 0], rtol=1e-4)
    np.testing.assert_allclose(height, cube.sel(band=1740), rtol=1e-6)
    np.testing.assert_allclose(raw, -cube.sel(band=slice(1780, 1700)).integrate("band"), rtol=1e-5)
    with pytest.raises(InputError, match="'CH' needs a band at 2800 to 3000"):
        warpmix.band_images(cube, {"CH": [2800, 3000]})


@pytest.fixture(scope="module")
def layers():
    """Wood and polyester as they were measured, as if they had been unmixed."""
    scene = section(1)
    spectra = [scene["cube"].values[scene["labels"] == k].mean(axis=0) for k in (1, 4)]
    cube = xr.DataArray([spectra], {"band": scene["band"]}, ("y", "x", "band"))
    return lambda change=lambda x: x, **options: warpmix.unmix(
        change(cube), endmembers=change(cube[0]), **options
    )


def test_spectra_are_identified_through_any_preprocessing_and_in_transmittance(layers):
    for result in (
        layers(lambda cube: cube + cube["band"] / 2000),
        layers(preprocessing=[{"savgol": {"derivative": 2}}, {"keep": [900, 1800]}, "normalise"]),
        layers(lambda cube: 100 * 10**-cube),
    ):
        found = warpmix.identify(result, substances(), n_matches=2)
        assert found["identity"].values.tolist() == ["wood", "polyester"]
        assert (found["score"][:, 0] > 0.98).all() and (found["score"][:, 1] < 0.8).all()
        np.testing.assert_allclose(found["match_spectrum"][:, 0], found["spectrum"], atol=0.1)


def test_nothing_matches_when_the_substance_is_missing_and_short_spectra_are_left_out(layers):
    library = substances().copy()
    library.loc["wood", library["band"] > 1200] = np.nan
    found = warpmix.identify(layers(), library)
    assert found["identity"].values.tolist() == ["", "polyester"] and "left out: 1" in found.attrs["notes"]
    with pytest.raises(InputError, match="covers 11%"):
        warpmix.identify(layers(), library.sel(spectrum=["wood"]))
    with pytest.raises(InputError, match="is in nm and the cube's in cm-1"):
        warpmix.identify(layers(), library.assign_coords(band=library["band"].assign_attrs(units="nm") + 0))
