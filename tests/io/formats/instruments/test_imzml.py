import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyimzml.compression import NoCompression, ZlibCompression
from pyimzml.ImzMLWriter import ImzMLWriter

from warpmix import InputError, read_cube
from warpmix.io.formats.instruments import imzml
from warpmix.io.sources import source_files

MASSES = np.array([104.107, 184.073, 184.15, 496.34, 760.585, 782.567])


def save(path, spectra, mode, compression=NoCompression, z=lambda x: 1):
    options = {"mz_compression": compression(), "intensity_compression": compression()}
    with ImzMLWriter(str(path), mode=mode, **options) as writer:
        for (y, x), (masses, values) in spectra.items():
            writer.addSpectrum(masses, values, (x + 1, y + 1, z(x)))
    return path


@pytest.mark.parametrize("compression", [NoCompression, ZlibCompression])
def test_continuous(tmp_path, cube, compression):
    places = list(np.ndindex(cube.shape[:2]))[:0:-1]
    path = save(tmp_path / "a.imzML", {p: (MASSES, cube[p]) for p in places}, "continuous", compression)
    read = read_cube(path)
    cube[0, 0] = np.nan
    assert_array_equal(read, cube)
    assert_array_equal(read["band"], MASSES)
    assert source_files(path) == [path, tmp_path / "a.ibd"]


@pytest.mark.parametrize("seed", range(3))
def test_processed_peaks_that_wander_share_their_bands(tmp_path, cube, seed):
    rng = np.random.default_rng(seed)
    is_found = rng.random(cube.shape) < 0.7
    is_found[..., 0] = True
    masses = MASSES * (1 + 4e-6 * rng.normal(size=cube.shape))
    spectra = {p: (masses[p][is_found[p]], cube[p][is_found[p]]) for p in np.ndindex(cube.shape[:2])}
    read = read_cube(save(tmp_path / "a.imzML", spectra, "processed"))
    assert_array_equal(read, cube * is_found)
    assert_allclose(read["band"], MASSES, rtol=3e-6)
    assert "6 bands" in read.notes


def test_dense_masses_are_summed_into_few_bands(tmp_path, monkeypatch):
    monkeypatch.setattr(imzml, "MOST_BINS", 50)
    rng = np.random.default_rng(0)
    spectra = {p: (np.sort(rng.uniform(100, 900, 500)), np.ones(500)) for p in np.ndindex(3, 4)}
    read = read_cube(save(tmp_path / "a.imzML", spectra, "processed"))
    assert 10 < read.sizes["band"] <= 2 * 50
    assert_array_equal(read.sum("band"), 500)


def test_faults_are_named(tmp_path, cube):
    spectra = {p: (MASSES, cube[p]) for p in np.ndindex(cube.shape[:2])}
    with pytest.raises(InputError, match="several sections"):
        read_cube(save(tmp_path / "a.imzML", spectra, "continuous", z=lambda x: 1 + x % 2))
    path = save(tmp_path / "a.imzML", spectra, "continuous")
    (tmp_path / "a.ibd").write_bytes((tmp_path / "a.ibd").read_bytes()[:-1])
    with pytest.raises(InputError, match="ends within spectrum 35"):
        read_cube(path)
    (tmp_path / "a.ibd").unlink()
    with pytest.raises(InputError, match=r"put a\.ibd beside"):
        read_cube(path)
