import numpy as np
import pandas as pd
import xarray as xr

from warpmix.cli import dataset_of, parse_arguments


def test_a_study_goes_from_files_to_a_table_and_reruns_little(fresh):
    folder = fresh.data / "maps"
    folder.mkdir()
    rng = np.random.default_rng(0)
    axis = np.arange(900, 1500, 10.0)
    pure = 0.1 + np.exp(-(((axis - np.array([[1000], [1200], [1400]])) / 30) ** 2))
    pd.DataFrame(pure.T, axis, ["=a", "b", "c"]).to_csv(folder / "library.csv")

    def write(name, widths):
        values = pure[np.tile(np.repeat([0, 1, 2], widths), (12, 1))]
        values += rng.normal(0, 0.02, values.shape)
        xr.DataArray(values, {"band": axis}, ("y", "x", "band"), "cube").to_netcdf(folder / f"{name}.nc")

    write("first one", [12, 8, 0])
    write("second", [10, 5, 5])
    write("third", [5, 5, 0])
    np.save(fresh.data / "mask.npy", np.tile(np.arange(20) >= 4, (12, 1)))
    study = {
        "name": "study",
        "cube": "my data/maps",
        "mask": {"first one": "my data/mask.npy"},
        "library": "my data/maps/library.csv",
        "unmixing": "my data/maps/library.csv",
        "particles": True,
        "band_images": {"middle": [1100, 1300]},
    }
    fresh.datasets = [study]
    fresh.run()
    exports = fresh.results / "study/exports"
    names = pd.read_csv(exports / "matches.csv").query("kind == 'class' and rank == 1")["match"]
    table = pd.read_csv(exports / "sample_fractions.csv", index_col="sample").set_axis(names, axis=1)
    expected = [[0.5, 0.5, 0], [0.5, 0.25, 0.25], [0.5, 0.5, 0]]
    np.testing.assert_allclose(table.loc[["first one", "second", "third"], ["'=a", "b", "c"]], expected)
    np.testing.assert_allclose(
        pd.read_csv(exports / "sample_abundances.csv", index_col=0), expected, atol=0.02
    )
    assert pd.read_csv(exports / "sample_particles.csv", index_col=0).sum(axis=1).tolist() == [2, 3, 2]
    assert "Map of first one" in (fresh.results / "study/report.html").read_text()

    study["class_names"] = {1: "x", 2: "x"}
    assert not {"reduce_cube", "select_model", "preprocess_sample", "unmix_sample"} & set(fresh.pending())
    write("fourth", [5, 5, 5])
    pending = fresh.pending()
    assert (pending["ingest_sample"], pending["excerpt_sample"], pending["label_sample"]) == (1, 1, 4)


def test_the_command_makes_patterns_and_the_files_of_steps_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "maps").mkdir()
    steps = "preprocessing=[snv, {emsc: {interferents: wax.csv}}]"
    dataset = dataset_of(parse_arguments(["segment", "maps/*.hdr", "--unmix", "pure.csv", "--set", steps]))
    assert (dataset["name"], dataset["cube"]) == ("maps", str(tmp_path / "maps/*.hdr"))
    assert dataset["unmixing"] == str(tmp_path / "pure.csv")
    assert dataset["preprocessing"] == ["snv", {"emsc": {"interferents": str(tmp_path / "wax.csv")}}]
