import json
import struct
import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from warpmix import InputError, read_cube
from warpmix.io.sources import source_files


def save_ripple(path, cube, record):
    """The format of Lispix, which Bruker and Oxford export."""
    header = dict(zip(("height", "width", "depth"), cube.shape, strict=True))
    header |= {"offset": 0, "data-length": 4, "data-type": "float", "byte-order": "little-endian"}
    header |= {"record-by": record, "depth-scale": 0.01, "depth-origin": -0.2, "depth-units": "keV"}
    header |= {"width-scale": 2.5, "width-units": "um", "height-scale": 2.5, "height-units": "um"}
    path.write_text("key\tvalue\n" + "".join(f"{key}\t{value}\n" for key, value in header.items()))
    (cube if record == "vector" else np.moveaxis(cube, 2, 0)).astype("<f4").tofile(path.with_suffix(".raw"))
    return path


@pytest.mark.parametrize("record", ["vector", "image"])
def test_the_spectral_axis_is_found_first_or_last(tmp_path, cube, record):
    read = read_cube(path := save_ripple(tmp_path / "a.rpl", cube, record))
    assert_array_equal(read, cube)
    assert_allclose([*read["band"][:2], read["x"][1]], [-0.2, -0.19, 2.5])
    assert (read["band"].units, read["x"].units) == ("keV", "µm")
    assert source_files(path) == [path, tmp_path / "a.raw"]


def test_a_plugin_that_reads_only_at_once(tmp_path, cube):
    from rsciio.digitalsurf import file_writer

    axes = [
        {
            "name": name,
            "size": size,
            "scale": 2.0,
            "offset": 400.0,
            "units": units,
            "navigate": name != "Wavelength",
        }
        for name, size, units in zip(("Y", "X", "Wavelength"), cube.shape, ("µm", "µm", "nm"), strict=True)
    ]
    metadata = {"General": {"title": "map"}, "Signal": {"quantity": "Counts"}}
    signal = {"data": (8 * cube).astype("i4"), "axes": axes, "metadata": metadata, "original_metadata": {}}
    file_writer(str(tmp_path / "a.sur"), signal)
    read = read_cube(tmp_path / "a.sur")
    assert_allclose(read, 8 * cube)
    assert_allclose(read["band"][:2], [400, 402], rtol=1e-5)


def test_edax_which_numbers_its_energy_axis_from_the_end(tmp_path, cube):
    height, width, n_bands = cube.shape
    sizes = (1, height * width, width, height, n_bands, 2, 1068, 1)
    header = struct.pack("<16s8i120s900x", b"MAPSPECTRA_DATA", *sizes, b"a_Img.bmp")
    (tmp_path / "a.spd").write_bytes(header + (8 * cube).astype("<u2").tobytes())
    assert_array_equal(read_cube(tmp_path / "a.spd"), 8 * cube)


def test_tia(tmp_path, cube):
    """A header, two dimensions in metres, the offsets of the spectra and of their tags, and those."""
    height, width, n_bands = cube.shape
    count = height * width
    dimensions = b"".join(
        struct.pack("<IddII8sI6s", length, 0, 2e-9, 0, 8, b"Position", 6, b"meters")
        for length in (width, height)
    )
    start = 30 + len(dimensions)
    header = struct.pack("<3H6I", 0x4949, 0x197, 0x210, 0x4120, 0x4142, count, count, start, 2)
    records = [
        struct.pack("<ddIHI", 100, 10, 0, 7, n_bands)
        + cube[y, x].astype("<f4").tobytes()
        + struct.pack("<HHIdd", 0x4142, 0, 0, 2e-9 * x, 2e-9 * y)
        for y, x in np.ndindex(height, width)
    ]
    offsets = start + 8 * count + len(records[0]) * np.arange(count)
    tables = np.concatenate([offsets, offsets + len(records[0]) - 24]).astype("<u4").tobytes()
    (tmp_path / "a.ser").write_bytes(header + dimensions + tables + b"".join(records))
    read = read_cube(tmp_path / "a.ser")
    assert_array_equal(read, cube)
    assert_allclose([read["band"][1], read["x"][1]], [110, 2])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_panta_rhei(tmp_path, cube, save):
    metadata = json.dumps([{"content.types": ["ScanX", "ScanY", "Energy"]}])
    with (tmp_path / "a.prz").open("wb") as file:
        save(file, data=np.moveaxis(cube, 2, 0), meta_data_json=metadata)
    assert_array_equal(read_cube(tmp_path / "a.prz"), cube)
    with (tmp_path / "a.prz").open("wb") as file:
        save(file, data=cube.swapaxes(0, 1))
    assert "does not say" in read_cube(tmp_path / "a.prz").notes


def test_the_emd_of_berkeley(tmp_path, cube):
    with h5py.File(tmp_path / "a.emd", "w") as file:
        file.attrs.update(version_major=0, version_minor=2)
        group = file.create_group("signals/map")
        group.attrs["emd_group_type"] = 1
        group["data"] = cube
        for number, (name, units) in enumerate([("y", "[n_m]"), ("x", "[n_m]"), ("energy", "[eV]")]):
            group[f"dim{number + 1}"] = 2.0 * np.arange(cube.shape[number])
            group[f"dim{number + 1}"].attrs.update(name=name, units=units)
    read = read_cube(tmp_path / "a.emd")
    assert_array_equal(read, cube)
    assert (read["band"].units, read["x"].units) == ("eV", "nm")


@pytest.mark.parametrize("suffix", ["bcf", "dm4", "sur", "xml", "tvf"])
def test_another_file_by_that_name_is_refused(tmp_path, suffix, monkeypatch):
    (path := tmp_path / f"a.{suffix}").write_text("<LSX_Data>not a map</LSX_Data>" * 40)
    with pytest.raises(InputError, match=path.name):
        read_cube(path)
    monkeypatch.setitem(sys.modules, "rsciio", None)
    with pytest.raises(InputError, match=r"warpmix\[microscopy\]"):
        read_cube(path)
