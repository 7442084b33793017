import sys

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


@pytest.mark.parametrize("suffix", ["bcf", "dm4", "sur", "xml", "tvf"])
def test_another_file_by_that_name_is_refused(tmp_path, suffix, monkeypatch):
    (path := tmp_path / f"a.{suffix}").write_text("<LSX_Data>not a map</LSX_Data>" * 40)
    with pytest.raises(InputError, match=path.name):
        read_cube(path)
    monkeypatch.setitem(sys.modules, "rsciio", None)
    with pytest.raises(InputError, match=r"warpmix\[microscopy\]"):
        read_cube(path)
