"""The plot functions and the pictures, against what can be worked out by hand."""

import base64
import io

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib import rc_context
from matplotlib.colors import to_hex
from PIL import Image

from warpmix.palette import class_colours
from warpmix.plots.analyses import plot_fractions, plot_quantity
from warpmix.plots.images import grid_lines, plot_deformed_grid, plot_image, plot_mosaic
from warpmix.plots.maps import UNCERTAINTIES, MapFrame, plot_label_map, plot_partition, plot_uncertainty
from warpmix.plots.pages.cubes.evidence import pair_colours
from warpmix.plots.pages.html import count, number, percent
from warpmix.plots.pixels import data_uri, grey_limits, shrink, thin, to_rgba
from warpmix.plots.spectra import plot_spectra
from warpmix.plots.style import Margins, new_figure, save_figure
from warpmix.plots.tables import plot_shares

quick = settings(derandomize=True, deadline=None, max_examples=30)
sides = st.integers(1, 40)


@pytest.fixture
def ax():
    return new_figure()[1]


def spectra_on(**band_attrs):
    band = ("band", [3.0, 1.0, 2.0], band_attrs)
    return xr.DataArray([[30.0, 10, 20], [3, 1, 2]], dims=("class", "band"), coords={"band": band})


@quick
@given(sides, sides, st.integers(1, 20))
def test_shrinking_takes_block_means_and_thinning_gives_the_same_size(height, width, longest):
    image = np.random.default_rng(0).random((height, width))
    step = -(-max(height, width) // longest)
    blocks = [
        [image[y : y + step, x : x + step].mean() for x in range(0, width, step)]
        for y in range(0, height, step)
    ]
    np.testing.assert_allclose(shrink(image, longest), blocks, rtol=1e-5)
    assert thin(image, longest).shape == np.shape(blocks)
    assert max(np.shape(blocks)) <= longest


@quick
@given(arrays(np.float32, (4, 5)))
def test_any_image_becomes_a_picture_that_is_blank_where_it_has_no_value(image):
    low, high = grey_limits(image)
    assert low < high
    np.testing.assert_array_equal(to_rgba(image)[..., 3] == 255, np.isfinite(image))


def test_a_picture_does_not_depend_on_the_unit_of_intensity():
    image = np.random.default_rng(0).random((9, 9, 3))
    np.testing.assert_array_equal(to_rgba(image), to_rgba(1e-6 * image + 3))


def test_an_exact_picture_loses_nothing():
    picture = np.random.default_rng(0).integers(0, 256, (90, 90, 4), np.uint8)
    content = base64.b64decode(data_uri(picture, exact=True).partition(",")[2])
    np.testing.assert_array_equal(Image.open(io.BytesIO(content)), picture)


def test_the_grid_moves_by_the_displacement_row_first():
    y, x = np.mgrid[:20, :40].astype(float)
    still, moved = (
        np.concatenate(grid_lines(field)) * (40, 20) - 0.5
        for field in (np.stack([0 * y, 0 * x]), np.stack([0.1 * x, 0 * y + 3]))
    )
    np.testing.assert_allclose(still.min(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(still.max(axis=0), (39, 19))
    np.testing.assert_allclose(moved - still, np.c_[np.full(len(still), 3), 0.1 * still[:, 0]], atol=1e-12)


def test_a_deformed_grid_lies_in_the_pixels_of_its_image(ax):
    plot_deformed_grid(ax, np.full((2, 20, 40), 0.25), np.ones((20, 40)))
    points = np.concatenate(ax.collections[0].get_segments())
    np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], [[0.25, 0.25], [39.25, 19.25]])
    assert list(ax.images[0].get_extent()) == [-0.5, 39.5, 19.5, -0.5]


def test_a_mosaic_puts_each_image_under_its_labels_on_one_scale(ax):
    rows = [[np.full((6, 8), value) for value in row] for row in ([0, 51, 102], [204, 255])]
    plot_mosaic(ax, rows, row_labels="ab", column_labels="cde", limits=(0, 255))
    picture = ax.images[0].get_array()[np.ix_(ax.get_yticks().astype(int), ax.get_xticks().astype(int))]
    assert picture[..., 0].tolist() == [[0, 51, 102], [204, 255, 0]]
    assert picture[1, 2, 3] == 0


@pytest.mark.parametrize("text", ["$x$", r"$\nonsense{$", r"a\$b", "_first", "<b>x</b>", "écaille"])
def test_users_text_is_drawn_as_typed(ax, text):
    plot_image(ax, np.eye(4), title=text)
    file = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    assert f">{text.replace('<', '&lt;').replace('>', '&gt;')}</text>" in file.getvalue()


def test_names_reach_legends_and_titles_of_maps_as_typed():
    _, (left, right) = new_figure(1, 2)
    plot_fractions(left, xr.DataArray([[0.4, 0.6]], dims=("sample", "class")), ["_first", "second"])
    plot_quantity(right, xr.DataArray(np.eye(3), dims=("y", "x")), "$5")
    assert [text.get_text().strip() for text in left.get_legend().get_texts()] == ["_first", "second"]
    assert right.get_title() == r"\$5"


def test_long_names_leave_room_for_the_figure(ax, tmp_path):
    names = ["a" * 300 + end for end in "xyz"]
    plot_shares(ax, np.eye(3), names, names)
    save_figure(ax.figure, tmp_path / "v1.2")
    assert [label.get_text()[-1] for label in ax.get_yticklabels()] == list("xyz")
    assert ax.get_position().width > 0.4
    assert (tmp_path / "v1.2.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open(tmp_path / "v1.2.png").size == (920, 640)


def test_a_class_has_one_colour_on_the_map_and_among_the_spectra():
    _, (left, right) = new_figure(1, 2)
    plot_label_map(left, np.array([[1, 2, 0]]))
    plot_spectra(right, spectra_on())
    pixels = left.images[0].get_array()[0] / 255
    assert (
        [to_hex(pixel) for pixel in pixels[:2]]
        == [line.get_color() for line in right.lines]
        == class_colours(2)
    )
    assert pixels[2, 3] == 0


@pytest.mark.parametrize(
    ("attrs", "falls"),
    [
        ({"units": "cm-1"}, True),
        ({"units": "1/cm"}, True),
        ({"long_name": "Raman shift"}, True),
        ({"units": "nm"}, False),
        ({}, False),
    ],
)
def test_wavenumbers_fall_and_other_axes_rise(ax, attrs, falls):
    plot_spectra(ax, spectra_on(**attrs))
    assert ax.xaxis_inverted() == falls
    assert ax.lines[0].get_xydata().tolist() == [[1, 10], [2, 20], [3, 30]]


@quick
@given(sides, sides, st.floats(1e-3, 1e4), st.sampled_from([0.5, 1, -2]))
def test_the_scale_bar_is_as_long_as_it_says(height, width, step, squash):
    coords = {
        "y": squash * step * np.arange(height),
        "x": ("x", 7 + step * np.arange(width + 1), {"units": "mm"}),
    }
    frame = MapFrame.of(xr.DataArray(np.ones((height, width + 1)), coords, ("y", "x")))
    length, units = frame.bar_text.split()
    assert units == "mm"
    assert float(length) == pytest.approx(frame.bar_fraction * step * (width + 1), rel=1e-5)
    assert 0.1 < frame.bar_fraction < 0.51
    if height > 1 and not frame.stretched:
        assert frame.ratio == pytest.approx((width + 1) / height / abs(squash))


@quick
@given(arrays(int, st.tuples(st.integers(1, 6), st.integers(1, 6)), elements=st.integers(1, 3)))
def test_the_partition_is_drawn_wherever_neighbours_differ(regions):
    _, ax = new_figure()
    plot_partition(ax, regions)
    drawn = set()
    for start, end in ax.collections[0].get_segments():
        length = int(abs(end - start).sum())
        drawn |= {tuple(np.round(start + (end - start) * (i + 0.5) / length, 1)) for i in range(length)}
    across = {(x + 0.5, y) for y, x in np.argwhere(np.diff(regions, axis=1))}
    down = {(x, y + 0.5) for y, x in np.argwhere(np.diff(regions, axis=0))}
    assert drawn == across | down


def test_reference_labels_take_the_colours_of_their_classes_once_each():
    assert pair_colours(np.array([[1, 9], [0, 20], [5, 0]])).tolist() == [3, 2, 1]


def test_a_dead_band_is_a_gap_but_a_band_on_which_classes_agree_is_not(ax):
    means = xr.DataArray([[5.0, 0, 4, 7], [6, 0, 4, 8]], dims=("class", "band"))
    plot_spectra(ax, means, spread=0.1 * means)
    assert np.isnan(ax.lines[0].get_ydata()).tolist() == [False, True, False, False]
    assert len(ax.collections[0].get_paths()) == 2


def test_a_mass_spectrum_keeps_its_baseline_and_its_narrow_peaks(ax):
    means = xr.DataArray(np.zeros((2, 50_000)), dims=("class", "band"))
    means[0, 12_345] = 7
    plot_spectra(ax, means, spread=0.1 * means)
    x, y = ax.lines[0].get_data()
    assert len(x) <= 4000
    assert np.isfinite(y).all()
    assert (x[y.argmax()], y.max()) == (pytest.approx(12_345, abs=25), 7)


def test_no_data_is_not_drawn_like_any_uncertainty(ax):
    plot_uncertainty(ax, np.array([[0.05, 0.2, 0.4, 0.9, np.nan]]))
    pixels = ax.images[0].get_array()[0]
    assert [to_hex(pixel / 255) for pixel in pixels[:4]] == list(UNCERTAINTIES.values())
    assert pixels[4, 3] == 0
    assert ax.get_legend().get_patches()[-1].get_hatch() == ax.patches[0].get_hatch()


@pytest.mark.parametrize("limits", [None, (3.5, 0.5)])
def test_a_picture_is_rendered_where_matplotlib_would_put_it(tmp_path, limits):
    image = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    for name in ("ours", "theirs"):
        figure, ax = new_figure(size=(2, 1.5), margins=Margins(0.2, 0.4, 0.2, 0.3))
        plot_image(ax, image, limits=(0, 255)) if name == "ours" else ax.imshow(image)
        ax.set_ylim(limits)
        ax.set_axis_off()
        save_figure(figure, tmp_path / name)
    ours, theirs = (np.asarray(Image.open(tmp_path / f"{name}.png")) for name in ("ours", "theirs"))
    assert (ours == theirs).all(axis=2).mean() > 0.98


def test_numbers_read_plainly():
    assert [count(1, "class"), count(2, "class"), count(1200, "image")] == [
        "1 class",
        "2 classes",
        "1,200 images",
    ]
    assert [number(12345.6), number(0.012345)] == ["12,346", "0.0123"]
    assert [percent(0.9999), percent(1)] == [">99.9%", "100.0%"]
    assert [percent(0), percent(1e-5), percent(0.153), percent(np.nan)] == ["0.0%", "<0.1%", "15.3%", "–"]
