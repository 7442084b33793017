import bz2
import gzip
import lzma
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from warpmix import InputError, read_cube
from warpmix.io.formats.file_array import Axis
from warpmix.io.read.spectral_maps.stage_positions import on_grid

BANDS = [1800.5, 1700.25, 1650.0, 1400.0, 1000.0, 990.0]


def arranged(cube, arrangement):
    points = [(2.5 * x - 3, 4.0 * y, cube[y, x].tolist()) for y, x in np.ndindex(cube.shape[:2])]
    wide = [[x, y, *spectrum] for x, y, spectrum in points]
    long = [[x, y, *pair] for x, y, spectrum in points for pair in zip(BANDS, spectrum, strict=True)]
    columns = [[band, *(spectrum[index] for _, _, spectrum in points)] for index, band in enumerate(BANDS)]
    names = [f"Scan_1({x}/{y})" for y, x in np.ndindex(cube.shape[:2])]
    return {
        "rows": [["x", "y", *BANDS], *wide],
        "rows, bare corner": [["", "", *BANDS], *wide],
        "rows, corner of zeros": [[0, 0, *BANDS], *wide],
        "rows, y first": [["Y", "X", *BANDS], *([y, x, *rest] for x, y, *rest in wide)],
        "rows, units": [["x", "y", *BANDS], ["µm", "µm", *["counts"] * 6], *wide],
        "rows, more columns": [
            ["", "id", "x", "y", "z", *BANDS],
            *([n, "p", x, y, 0, *r] for n, (x, y, *r) in enumerate(wide)),
        ],
        "rows, worded bands": [["x", "y", *(f"{band}_nm" for band in BANDS)], *wide],
        "values": long,
        "values, named": [
            ["Wave", "Y", "X", "Intensity"],
            *([w, y, x, v] for x, y, w, v in sorted(long, key=lambda r: -r[2])),
        ],
        "values, more columns": [
            ["x", "y", "shift", "counts", "time", "note"],
            *([*row, 7, "ok"] for row in long),
        ],
        "values, units": [["x", "y", "shift", "value"], ["µm", "µm", "cm-1", "counts"], *long],
        "columns": [["X-Axis", *names], ["1/cm", *["counts"] * len(names)], *columns],
        "columns, rows of positions": [
            ["x", *(p[0] for p in points)],
            ["y", *(p[1] for p in points)],
            *columns,
        ],
        "columns, bare corner": [["", *(p[0] for p in points)], ["", *(p[1] for p in points)], *columns],
    }[arrangement]


ARRANGEMENTS = [
    *(
        "rows",
        "rows, bare corner",
        "rows, corner of zeros",
        "rows, y first",
        "rows, units",
        "rows, more columns",
        "rows, worded bands",
    ),
    *(
        "values",
        "values, named",
        "values, more columns",
        "values, units",
        "columns",
        "columns, rows of positions",
        "columns, bare corner",
    ),
]


def joined(rows, separator, decimal=".", quote=""):
    return "".join(
        separator.join(quote + str(c).replace(".", decimal) + quote for c in row) + "\n" for row in rows
    )


DIALECTS = {
    "commas": lambda rows: joined(rows, ",").encode(),
    "tabs": lambda rows: ("# exported 2024-05-01\n" + joined(rows, "\t")).encode("utf-16"),
    "spaces": lambda rows: joined(rows, "   ").encode(),
    "ending in a separator": lambda rows: joined(rows, ";").replace("\n", ";\n").encode("cp1252"),
    "quoted": lambda rows: joined(rows, ",", ",", '"').encode(),
    "spreadsheet": lambda rows: (
        (
            "Échantillon 3, mesure 1,5 s;;\n\n"
            + joined(rows[:4], ";", ",")
            + ";;;\n\n"
            + joined(rows[4:], ";", ",")
            + "\n"
        )
        .replace("\n", "\r\n")
        .encode("utf-8-sig")
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_every_arrangement_and_dialect_gives_the_same_cube(tmp_path, cube, arrangement, dialect):
    (tmp_path / "a.txt").write_bytes(DIALECTS[dialect](arranged(cube, arrangement)))
    read = read_cube(tmp_path / "a.txt")
    assert_array_equal(read, cube)
    assert_array_equal(read["band"], BANDS)


def test_units_travel(tmp_path, cube):
    (tmp_path / "a.csv").write_bytes(DIALECTS["spreadsheet"](arranged(cube, "values, units")))
    read = read_cube(tmp_path / "a.csv")
    assert (read["x"].units, read["band"].units, read.units) == ("µm", "cm-1", "counts")
    assert_allclose(read["x"][:2], [-3, -0.5])


def test_compressed_tables(tmp_path, write, cube):
    plain = write.table(tmp_path / "a.csv", cube)
    for suffix, module in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        (tmp_path / f"a.csv.{suffix}").write_bytes(module.compress(plain.read_bytes()))
    with zipfile.ZipFile(tmp_path / "a.csv.zip", "w") as archive:
        archive.write(plain, "a.csv")
    for suffix in ("gz", "bz2", "xz", "zip"):
        assert_array_equal(read_cube(tmp_path / f"a.csv.{suffix}"), cube)


@pytest.mark.parametrize("spelling", ["nan", "", "N/A"])
def test_missing_and_infinite_values_are_kept(tmp_path, write, cube, spelling):
    cube[0, 0], cube[..., -1], cube[2, 2, 2], cube[3, 3] = np.nan, np.nan, np.nan, np.inf
    path = write.table(tmp_path / "a.csv", cube)
    path.write_text(path.read_text().replace("nan", spelling))
    assert_array_equal(read_cube(path), cube)


@pytest.mark.parametrize(
    ("line", "change", "cause"),
    [
        (9, lambda cells: [*cells[:3], "oops", *cells[4:]], "line 10 has 'oops'"),
        (1, lambda cells: [*cells[:3], "oops", *cells[4:]], "line 2 has 'oops'"),
        (1, lambda cells: ["oops", *cells[1:]], "row that begins 'oops"),
        (30, lambda cells: [*cells[:7], '"1,234.5"'], "line 31 has '1,234.5'"),
        (35, lambda cells: cells[:5], "line 36 has 5 cells, not 8"),
        (9, lambda cells: ["0", "0", *cells[2:]], "positions repeat: x = 0, y = 0"),
        (9, lambda cells: ["", *cells[1:]], "no position"),
    ],
)
def test_a_faulty_line_is_refused(tmp_path, write, cube, line, change, cause):
    lines = write.table(tmp_path / "a.csv", cube).read_text().splitlines()
    lines[line] = ",".join(change(lines[line].split(",")))
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=re.escape(cause)):
        read_cube(tmp_path / "a.csv")


@pytest.mark.parametrize("text", ["", "just words\n", "400,1\n402,2\n", "400,402,404\n1,2,3\n4,5,6\n"])
def test_a_table_that_is_no_map_is_refused(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=r"no table of numbers|position"):
        read_cube(tmp_path / "a.csv")


def placed(x, y):
    """The number of the point at each node."""
    return on_grid(np.arange(len(x), dtype=float)[:, None], Axis(values=x), Axis(values=y), Axis()).read()[
        ..., 0
    ]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    shape=st.tuples(st.integers(1, 30), st.integers(1, 30)),
    steps=st.tuples(st.floats(1e-7, 1e3), st.floats(0.3, 3)),
    jitter=st.sampled_from([0, 0.01, 0.1]),
    missing=st.sampled_from([0, 0.2]),
    seed=st.integers(0, 99),
)
def test_points_find_their_nodes_in_any_order(shape, steps, jitter, missing, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(np.indices(shape).reshape(2, -1), axis=1)
    kept = (rng.random(len(rows)) >= missing) | (rows == 0) | (columns == 0)
    rows, columns = rows[kept], columns[kept]
    noise = jitter * rng.uniform(-1, 1, (2, len(rows)))
    grid = placed((columns - 500 + noise[0]) * steps[0], (rows + 77 + noise[1]) * steps[0] * steps[1])
    assert grid.shape == shape
    assert_array_equal(grid[rows, columns], np.arange(len(rows)))
    assert np.isnan(grid).sum() == (~kept).sum()


def test_a_snake_scan_with_backlash_and_a_lost_column(tmp_path, cube):
    points = [(y, x) for y in range(5) for x in range(7)[:: (-1) ** y] if x != 4]
    rows = [["x", "y", *BANDS], *([x + 0.1 * (-1) ** y, y, *cube[y, x]] for y, x in points)]
    (tmp_path / "a.csv").write_text(joined(rows, ","))
    cube[:, 4] = np.nan
    assert_array_equal(read_cube(tmp_path / "a.csv"), cube)
    assert "5 of the 5 × 7" in read_cube(tmp_path / "a.csv").notes


def test_a_slanted_line_is_one_row():
    steps = np.array([3, 0, 1, 5, 2.0])
    assert_array_equal(placed(4 * steps, 9 - 3 * steps), [[1, 2, 4, 0, np.nan, 3]])


@pytest.mark.parametrize("count", [12, 50, 2000])
def test_scattered_positions_are_refused(count):
    for seed in range(10):
        with pytest.raises(InputError, match="fit no regular grid"):
            placed(*np.random.default_rng(seed).uniform(0, 100, (2, count)))


@pytest.mark.parametrize("heading", ["#DIV/0!", "#N/A", "#REF!", "oops", "4O4.5"])
def test_a_broken_heading_among_wavenumbers_is_named(tmp_path, write, cube, heading):
    if heading.startswith("#"):
        path = write.table(tmp_path / "a.csv", cube)
        path.write_text(path.read_text().replace("400.5", heading, 1))
        with pytest.raises(InputError, match="column 3 is headed"):
            read_cube(path)
    path = write.table(tmp_path / "a.csv", cube)
    path.write_text(path.read_text().replace("404.5", heading, 1))
    with pytest.raises(InputError, match=f"column 5 is headed '{heading}'"):
        read_cube(path)


def test_a_spreadsheets_error_is_no_comment(tmp_path):
    rows = [f"{band},1,2,3,4" for band in (400, 402, "#DIV/0!", 406, 408, 410)]
    (tmp_path / "a.csv").write_text("\n".join(["wavenumber,x0_y0,x1_y0,x0_y1,x1_y1", *rows]))
    with pytest.raises(InputError, match="line 4 has '#DIV/0!'"):
        read_cube(tmp_path / "a.csv")


def test_several_columns_of_values(tmp_path, cube):
    rows = [
        f"{y}\t{x}\t{b}\t{900 + b}\t{cube[y, x, b]}\t{-cube[y, x, b]}" for y, x, b in np.ndindex(cube.shape)
    ]
    text = "\n".join(["Row\tColumn\tOmega\tWavenumber\tO1A\tO1P", *rows])
    (tmp_path / "a.xz").write_bytes(lzma.compress(text.encode()))
    with pytest.raises(InputError, match=r": O1A \(5, 7, 6\), O1P .*`variable`"):
        read_cube(tmp_path / "a.xz")
    assert_array_equal(read_cube(tmp_path / "a.xz", variable="O1A"), cube)
