import numpy as np
import pytest
import xarray as xr

from warpmix import InputError, read_spectra
from warpmix.io.export.envi import write_envi_library
from warpmix.io.samples import find_samples
from warpmix.mixture.preprocess.other_spectra import onto_axis

TABLES = {
    "columns": "Wavenumber (cm-1),oil,old wood\n1600,0.5,3\n1650,1.5,\n1700,2,1\n",
    "spreadsheet": "Library;;\n\nWavenumber (cm-1);oil;old wood\n1600;0,5;3\n1650;1,5;\n1700;2;1\n;;\n",
    "numbered rows": ",wavenumber,oil,old wood\n0,1600,0.5,3\n1,1650,1.5,\n2,1700,2,1\n",
    "axis last": "oil,old wood,Wavenumber\n0.5,3,1600\n1.5,,1650\n2,1,1700\n",
    "rows": "name,1600,1650,1700\noil,0.5,1.5,2\nold wood,3,,1\n",
    "rows with units": "name,1600 cm-1,1650 cm-1,1700 cm-1\noil,0.5,1.5,2\nold wood,3,NA,1\n",
    "long": "id,wn,value\noil,1600,0.5\noil,1650,1.5\noil,1700,2\nold wood,1600,3\nold wood,1700,1\n",
}


@pytest.mark.parametrize("layout", TABLES)
def test_every_layout_gives_the_same_library(tmp_path, layout):
    (tmp_path / "library.csv").write_text(TABLES[layout])
    library = read_spectra(tmp_path / "library.csv")
    assert library["spectrum"].values.tolist() == ["oil", "old wood"]
    np.testing.assert_array_equal(library["band"], [1600, 1650, 1700])
    np.testing.assert_array_equal(library, [[0.5, 1.5, 2], [3, np.nan, 1]])


@pytest.mark.parametrize("head", ["", "cm-1\tAbsorbance\n"])
def test_a_single_spectrum_is_named_after_its_file(tmp_path, head):
    (tmp_path / "paraffin.dpt").write_text(f"{head}1700\t0.1\n1650\t0.3\n1600\t0.2\n")
    assert read_spectra(tmp_path / "paraffin.dpt").sel(spectrum="paraffin", band=1650) == 0.3


def test_an_envi_library_in_micrometres_meets_a_cube_in_nanometres(tmp_path):
    band = ("band", [0.4, 0.5, 0.6], {"units": "µm"})
    spectra = xr.DataArray([[1, 2, 3], [4, 6, -1.23e34]], {"band": band}, ("spectrum", "band"))
    write_envi_library(tmp_path / "minerals", spectra, ["calcite, {pure}", "talc"])
    for suffix in ("hdr", "sli"):
        library = read_spectra(tmp_path / f"minerals.{suffix}")
        assert library["spectrum"].values.tolist() == ["calcite pure", "talc"]
    cube_band = xr.DataArray([450.0, 575.0], attrs={"units": "nm"})
    np.testing.assert_allclose(onto_axis(library, cube_band, "it"), [[1.5, 2.75], [5, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n2\n3\n", "spectral axis in the first column"),
        ("0.3,0.1,0.2\n0.1,0.5,0.2\n0.2,0.4,0.3\n", "no spectral axis"),
        ("oil,0.5,0.1,2\nwood,3,2,1\n", "first row must hold"),
        ("cm-1,a\nca. 1600,1\n1650,2\n1700,2\n1750,2\n", "'ca. 1600' for its position"),
        ("Oil,1600,1\noil,1650,2\noil,1700,2\n", "'Oil' has one value"),
        ("oil,1600,1\noil,1600,2\noil,1700,2\n", "two values at one position"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text, message):
    (tmp_path / "library.csv").write_text(text)
    with pytest.raises(InputError, match=f"library.csv: .*{message}"):
        read_spectra(tmp_path / "library.csv")


def test_samples_are_found_once_each_and_named_apart(tmp_path):
    cubes = ["s10.hdr", "s10.img", "s2.npy", "a/map.npy", "b/map.npy"]
    for name in [*cubes, "s10.sta", "library.csv", "photo.png", ".hidden.npy"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("ENVI")
    found = find_samples(tmp_path, others=[str(tmp_path / "library.csv")])
    assert found == {"s2": str(tmp_path / "s2.npy"), "s10": str(tmp_path / "s10.hdr")}
    assert list(find_samples(tmp_path / "*" / "map.npy")) == ["a_map", "b_map"]
    with pytest.raises(InputError, match="no cube in"):
        find_samples(tmp_path / "*.wdf")
    with pytest.raises(InputError, match="two samples are named 's2'"):
        find_samples([tmp_path / "s2.npy"] * 2)


def test_units_in_full_width_brackets(tmp_path):
    (tmp_path / "a.csv").write_text("Wavenumber（cm-1）,oil\n1600,0.1\n1650,0.2\n", encoding="utf-8")
    assert read_spectra(tmp_path / "a.csv")["band"].attrs["units"] == "cm-1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,1600,1650,1700\noil,1,2,3\nwood,2,1,1\nTotal,3,3,4\n", "looks like a sum"),
        ("name,#DIV/0!,1650,1700\noil,1,2,3\nwood,2,1,1\n", "for a position"),
        ("1.700,5;0,1\n1.701,5;0,3\n1.702,5;0,2\n1.703,5;0,4\n", "for a number"),
        ("1.700,5\t0,1\n1.701,5\t0,3\n1.702,5\t0,2\n1.703,5\t0,4\n", "for a number"),
    ],
)
def test_a_spreadsheet_s_totals_errors_and_thousands_are_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_spectra(tmp_path / "a.csv")
