import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import warpmix
from warpmix import InputError
from warpmix.annotations import Annotations
from warpmix.mixture.describe.agreement import adjusted_rand_index
from warpmix.mixture.samples import excerpts
from warpmix.mixture.samples.excerpts import Layout, take_excerpt
from warpmix.mixture.samples.simulation import SECTIONS, section


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=12))
def test_pieces_of_a_mosaic_never_touch(shapes):
    layout = Layout.of(shapes)
    sheet = np.zeros(np.add(layout.shape, 1), int)
    for (rows, columns), shape in zip(layout.places, shapes, strict=True):
        assert sheet[:-1, :-1][rows, columns].shape == shape
        sheet[rows.start : rows.stop + 1, columns.start : columns.stop + 1] += 1
    assert sheet.max() == 1


@pytest.mark.parametrize("shape", [(100, 120), (1, 12000), (12000, 1)])
def test_an_excerpt_is_bounded_yet_keeps_a_speck_and_the_annotations(shape):
    rng = np.random.default_rng(0)
    values = rng.normal(1, 0.02, (12000, 20))
    values[7654, 5:15] += 1
    annotations = np.zeros(12000, int)
    annotations[[17, 11000]] = 3, 8
    cube = xr.DataArray(values.reshape(*shape, 20), dims=("y", "x", "band"))
    excerpt = take_excerpt(cube, 128, annotations=Annotations.of(annotations.reshape(shape)))
    spectra = excerpt["spectra"].values
    assert 500 < np.isfinite(spectra[..., 0]).sum() <= excerpts.POOL_PIXELS // 128
    assert (spectra == values[7654]).all(axis=2).any()
    np.testing.assert_array_equal(spectra[excerpt["annotations"] == 8], values[[11000]])


def test_samples_share_classes_across_axes_shifts_and_brightness(monkeypatch):
    monkeypatch.setattr(excerpts, "POOL_PIXELS", 4000)
    scenes = [section(number) for number in range(1, 5)]
    scenes = [scene.sel(band=scene["band"] < 1900) for scene in scenes]
    mask = np.ones(scenes[1]["labels"].shape)
    mask[:5] = 0
    results = warpmix.segment_samples([scene["cube"] for scene in scenes], 5, mask={"sample_2": mask})
    found, true = (np.hstack([each["labels"].values.ravel() for each in part]) for part in (results, scenes))
    assert adjusted_rand_index(found, true) > 0.98 and np.mean(found > 0) > 0.96
    assert not results[1]["labels"][:5].any()
    xr.testing.assert_equal(results[2]["band"], scenes[2]["band"])

    study = warpmix.compare_samples(results)
    np.testing.assert_allclose(study["shift"], [each.shift for each in SECTIONS], atol=0.3)
    np.testing.assert_allclose(study["gain"], [each.gain for each in SECTIONS], atol=0.03)
    assert sorted((study["fraction"] > 0.005).sum("sample").values) == [1, 4, 4, 4, 4]
    np.testing.assert_allclose(
        study["area"][0], 4 * np.bincount(results[0]["labels"].values.ravel(), minlength=6)[1:]
    )
    assert "lead soap" in warpmix.identify(study, "example:substances")["identity"]


def test_a_faint_difference_makes_a_class_within_a_sample_but_not_between_samples():
    rng = np.random.default_rng(0)
    spectra = 1 + rng.random((3, 30))
    spectra[2] = spectra[1] + rng.normal(0, 0.04, 30)
    truths = [np.tile(np.repeat([0, 1, last], 12), (30, 1)) for last in (1, 1, 1, 2)]
    batches = spectra + rng.normal(0, 0.02, (len(truths), 1, 30))
    cubes = [
        batch[truth] + rng.normal(0, 0.03, (30, 36, 30)) for batch, truth in zip(batches, truths, strict=True)
    ]
    found = [result["labels"].values for result in warpmix.segment_samples(cubes)]
    assert adjusted_rand_index(np.array(found), np.array(truths) + 1) > 0.98


@pytest.mark.parametrize("options", [{}, {"method": "paper", "sweep": {"structures": ["EII"]}}])
def test_bands_that_one_sample_lacks_are_left_out_of_all(options):
    first, second = (section(number)["cube"][::3, ::3, ::4] for number in (1, 4))
    second[..., 10:40] = np.nan
    second[0] = -9999
    results = warpmix.segment_samples([first, second], 3, **options)
    assert results[0].sizes["preprocessed_band"] == first.sizes["band"] - 30
    assert results[1]["labels"][1:].all() and not results[1]["labels"][0].any()


def cube_on(axis):
    return xr.DataArray(
        np.random.default_rng(0).random((4, 5, len(axis))), {"band": axis}, ("y", "x", "band")
    )


@pytest.mark.parametrize(
    ("cubes", "options", "message"),
    [
        ([], {}, "no sample"),
        (np.ones((4, 5, 6)), {}, "list of cubes"),
        ([cube_on(np.arange(900, 950)), cube_on(np.arange(2000, 2050))], {}, "sample_2 .* does not overlap"),
        ([np.ones((4, 5, 6)), np.ones((4, 5, 7))], {}, "6 bands and sample_2 7"),
        ({"a": cube_on([5, 7]), "b": 0 * cube_on([5, 7])}, {}, "b has no valid pixel"),
        ({"a": cube_on([5, 7])}, {"mask": {"A": np.ones((4, 5))}}, "'A', which is no sample"),
        ({"a": cube_on([5, 7])}, {"annotations": {"a": np.ones((5, 4))}}, "shape|5 . 4"),
    ],
)
def test_samples_that_do_not_go_together_are_refused(cubes, options, message):
    with pytest.raises(InputError, match=message):
        warpmix.segment_samples(cubes, **options)
