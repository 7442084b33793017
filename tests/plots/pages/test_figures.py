"""A report's figures, drawn in other processes."""

import pytest

from warpmix.plots.pages.figures import Figures
from warpmix.plots.style import new_figure


def draw(folder, title="a"):
    figures = Figures(folder)
    for number in range(3):
        figure, ax = new_figure(size=(1, 1))
        ax.plot([0, number])
        ax.set_title(title)
        figures.save(str(number), figure)
    figures.finish()
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_files_do_not_depend_on_the_number_of_processes(tmp_path, monkeypatch):
    files = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        files.append(draw(tmp_path / threads))
    assert len(files[0]) == 6
    assert files[0] == files[1]


def test_a_fault_in_another_process_is_raised_in_this_one(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    (tmp_path / "1.png").mkdir()
    with pytest.raises(IsADirectoryError):
        draw(tmp_path)
