import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from spectral.io import envi

from warpmix import InputError, read_cube
from warpmix.io.sources import source_files


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize(("dtype", "offset"), [("<f4", 0), (">f4", 13), (">i2", 128), ("<u2", 1), (">f8", 0)])
def test_every_layout_gives_the_same_cube_by_either_file(tmp_path, write, cube, interleave, dtype, offset):
    header = write.envi(tmp_path / "a.hdr", 8 * cube, interleave, dtype, offset)
    assert_array_equal(read_cube(header), 8 * cube)
    assert read_cube(header).identical(read_cube(tmp_path / "a.img"))


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_reads_what_spectral_python_writes(tmp_path, cube, interleave):
    metadata = {
        "wavelength": [9, 8, 7, 5, 3, 1],
        "wavelength units": "Nanometers",
        "description": "a = b\nlines = 2",
    }
    envi.save_image(str(tmp_path / "a.hdr"), cube, interleave=interleave, metadata=metadata)
    read = read_cube(tmp_path / "a.hdr")
    assert_array_equal(read, cube)
    assert read["band"].values.tolist() == metadata["wavelength"]
    assert read["band"].units == "nm"


@pytest.mark.parametrize(
    ("header", "data"), [("a.hdr", "A.IMG"), ("a.img.hdr", "a.img"), ("a.HDR", "a"), ("a.1.hdr", "a.1.dat")]
)
def test_pairs_file_names(tmp_path, write, cube, header, data):
    write.envi(tmp_path / header, cube, data_name=data)
    for name in (header, data):
        assert_array_equal(read_cube(tmp_path / name), cube)
        assert source_files(tmp_path / name) == [tmp_path / header, tmp_path / data]


def test_header_without_byte_order_is_little_endian_in_any_encoding(tmp_path, write, cube):
    path = write.envi(tmp_path / "a.hdr", cube, extra="description = {Größe in µm}\n; bands = 1")
    text = path.read_text().replace("byte order = 0\n", "").replace("samples", "Samples ")
    for encoding in ("cp1252", "utf-8-sig", "utf-16"):
        path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert_array_equal(read_cube(path), cube)


@pytest.mark.parametrize("ignored", [-9999, -3.4028235e38, 0.1])
def test_ignored_values_and_bad_bands_are_nan(tmp_path, write, cube, ignored):
    cube[1, 2] = ignored
    extra = f"data ignore value = {ignored}\nbbl = {{1, 0, 1,\n 1.0, 1, 1}}"
    path = write.envi(tmp_path / "a.hdr", cube, "bsq", extra=extra)
    cube[1, 2] = cube[..., 1] = np.nan
    assert_array_equal(read_cube(path), cube)


def test_map_info_places_the_pixel_centres(tmp_path, write, cube):
    extra = "map info = {UTM, 2.5, 1, 1000, 5000, 30, 20, 11, North, WGS-84, units=Meters}"
    read = read_cube(write.envi(tmp_path / "a.hdr", cube, extra=extra))
    assert_allclose(read["x"][:2], [970, 1000])
    assert_allclose(read["y"][:2], [4990, 4970])
    assert read["x"].units == "m"
    assert read.map_info in extra


def test_pixel_size_and_plot_titles(tmp_path, write, cube):
    extra = "pixel size = {0.000025, 0.00005}\nz plot titles = {Wavenumbers (cm-1), Absorbance}\n"
    extra += "wavelength={1,2,3,4,5,6}"
    read = read_cube(write.envi(tmp_path / "a.hdr", cube, extra=extra))
    assert_allclose([read["x"][1], read["y"][1]], [25, 50])
    assert (read["x"].units, read["band"].units, read.units) == ("µm", "cm-1", "Absorbance")


def test_a_short_binary_is_refused_with_both_byte_counts(tmp_path, write, cube):
    path = write.envi(tmp_path / "a.hdr", cube)
    (tmp_path / "a.img").write_bytes(bytes(800))
    with pytest.raises(InputError, match=r"a\.hdr.* 840 bytes.*a\.img has 800"):
        read_cube(path)


def test_a_long_binary_is_noted(tmp_path, write, cube):
    assert "140 bytes longer" in read_cube(write.envi(tmp_path / "a.hdr", cube, extra="bands = 5")).notes


@pytest.mark.parametrize(
    "line",
    [
        "lines = -3",
        "data type = 6",
        "interleave = zip",
        "bbl = {1, 0}",
        "wavelength = {1, 2",
        "map info = {UTM}",
    ],
)
def test_a_faulty_entry_is_named(tmp_path, write, cube, line):
    with pytest.raises(InputError, match=f"`{line.partition(' =')[0]}`"):
        read_cube(write.envi(tmp_path / "a.hdr", cube, extra=line))


@pytest.mark.parametrize(
    ("lost", "given", "cause"), [("img", "hdr", "no data file"), ("hdr", "img", "no ENVI header")]
)
def test_half_a_pair_is_refused(tmp_path, write, cube, lost, given, cause):
    write.envi(tmp_path / "a.hdr", cube)
    (tmp_path / f"a.{lost}").unlink()
    for function in (read_cube, source_files):
        with pytest.raises(InputError, match=cause):
            function(tmp_path / f"a.{given}")


@pytest.mark.parametrize(("name", "extra"), [("a.img", "file compression = 1"), ("a.img.gz", "")])
def test_gzipped_data(tmp_path, write, cube, name, extra):
    header = write.envi(tmp_path / "a.hdr", cube, "bil", offset=9, extra=extra, data_name=name)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(gzip.compress(data))
    for path in (header, tmp_path / name):
        assert_array_equal(read_cube(path), cube)
    (tmp_path / name).write_bytes(gzip.compress(data[:-9]))
    with pytest.raises(InputError, match=r"849 bytes.*840"):
        read_cube(header)


def test_one_header_beside_two_data_files(tmp_path, write, cube):
    write.envi(tmp_path / "a.hdr", 0 * cube, data_name="a.raw")
    header = write.envi(tmp_path / "a.hdr", cube, data_name="a.dat")
    with pytest.raises(InputError, match=r"a\.dat and a\.raw.*`cube`"):
        read_cube(header)
    assert_array_equal(read_cube(tmp_path / "a.dat"), cube)
    write.envi(tmp_path / "a.raw.hdr", 0 * cube, data_name="a.raw")
    assert_array_equal(read_cube(header), cube)


def test_a_rounded_ignore_value_and_wavelengths_in_the_names_of_bands(tmp_path, write, cube):
    cube[0, 0] = np.finfo("f4").min
    names = ",\n".join(f"Band {n} ({400.5 + n} Nanometers)" for n in range(6))
    extra = f"data ignore value = -3.40282e+38\nband names = {{{names}}}"
    read = read_cube(write.envi(tmp_path / "a.hdr", cube, extra=extra))
    assert_array_equal(read, np.where(cube < 0, np.nan, cube))
    assert (read["band"][1], read["band"].units) == (401.5, "nm")
