"""The `warpmix` command, installed as users install it."""

import hashlib
import io
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import pytest
import xarray as xr

from warpmix import __version__
from warpmix.cli import main
from warpmix.pipeline.launch import find_profile

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def install(source, folder):
    """Into a new environment, which borrows this one's libraries. Returns the command and the package."""
    venv.create(folder)
    libraries = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = ["--python", folder / "bin/python"]
    subprocess.run([*PIP, *python, "install", "--ignore-installed", *OFFLINE, source], check=True)
    return folder / "bin/warpmix", libraries / "warpmix"


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {file.relative_to(folder): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("an installation")
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT], check=True)
    command, package = install(next(folder.glob("*.whl")), folder / "my env")
    subprocess.run(["chmod", "-R", "a-w", package], check=True)
    yield command, package
    subprocess.run(["chmod", "-R", "u+w", package], check=True)


def test_a_wheel_runs_both_jobs_into_one_folder(installed, fresh, finished):
    command, package = installed
    before = contents(package), contents(fresh.data)

    def run(*arguments):
        done = subprocess.run([command, *arguments], cwd=fresh.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    done = run("template", "my data/shapes/disc", "-o", "my results", "--cores", "1")
    output = fresh.folder / "my results"
    assert "estimate template" in done.stderr
    assert done.stdout.splitlines()[-1] == f"Report: {output.resolve() / 'disc/report.html'}"
    template = xr.load_dataset(output / "disc/template.nc")["template"].values[0]
    assert (template == finished.open("shapes/template.nc")["template"].sel(group="disc")).all()

    settings = ["--set", "sweep.structures=[EII, VVV]", "--set", "block_size=20"]
    assert "3 classes" in run("segment", "my data/scan.img", "-o", "my results", *settings).stdout
    assert all(f"{name}/report.html" in (output / "report.html").read_text() for name in ("disc", "scan"))

    namesake = ["segment", str(fresh.data / "second scan (2).npy"), "-o", str(output), "--name", "scan"]
    assert (
        "holds the results of" in subprocess.run([command, *namesake], capture_output=True, text=True).stderr
    )

    again = run("run", "--configfile", output / "scan/config.yaml", "--directory", output)
    assert "Nothing to be done" in again.stderr + again.stdout
    assert (contents(package), contents(fresh.data)) == before


def test_a_git_url_installs_the_same(installed, tmp_path):
    clutter = shutil.ignore_patterns(".venv", ".git", ".snakemake", ".*_cache", "results", "__pycache__")
    shutil.copytree(ROOT, tmp_path / "repository", ignore=clutter)
    git = ["git", "-C", tmp_path / "repository", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *step], check=True)
    command, package = install(f"git+{(tmp_path / 'repository').as_uri()}", tmp_path / "env")
    assert contents(package) == contents(installed[1])
    assert subprocess.check_output([command, "--version"], text=True) == f"warpmix {__version__}\n"


@pytest.mark.parametrize("command", [[], ["template"], ["segment"], ["run"]])
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--help"])
    assert capsys.readouterr().out.startswith(" ".join(["usage: warpmix", *command]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("template nowhere", "nowhere does not exist"),
        ("template shapes -o .", "overlaps the results"),
        ("segment scan.hdr --set sweep.structure=[VVV]", "did you mean 'structures'"),
        ("segment scan.hdr --n-classes 9-2", "swap them"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(fresh, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(fresh.data)
    before = contents(fresh.data)
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents(fresh.data) == before


def warpmix(*arguments):
    return subprocess.run([sys.executable, "-m", "warpmix", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("name", ["report.html", "scan/cube.nc", "scan/config.yaml"])
def test_a_file_in_the_way_is_named_and_nothing_is_written(fresh, name):
    (mine := fresh.results / name).parent.mkdir(parents=True)
    mine.write_text("mine")
    before = sorted(fresh.folder.rglob("*")), contents(fresh.folder)
    (line,) = warpmix("segment", fresh.data / "scan.hdr", "-o", fresh.results).stderr.splitlines()
    assert line.startswith(f"warpmix: {mine} was not written by warpmix")
    assert (sorted(fresh.folder.rglob("*")), contents(fresh.folder)) == before


def test_bad_data_ends_with_its_cause(fresh):
    (fresh.data / "scan.img").write_bytes(bytes(100))
    done = warpmix("segment", fresh.data / "scan.hdr", "-o", fresh.results)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("warpmix: scan: ")
    assert done.stderr.count("warpmix: scan: ") == 1


def test_a_user_s_own_profile_comes_before_ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    assert find_profile("slurm") == str(ROOT / "profiles/slurm")
    (own := tmp_path / "settings/snakemake/slurm").mkdir(parents=True)
    (own / "config.yaml").write_text("cores: 5")
    assert find_profile("slurm") == str(own)

    (own / "config.yaml").unlink()
    (tmp_path / "my.yaml").write_text("datasets: [{name: a, cube: 'example:varnish_1'}]")
    done = warpmix("run", "--configfile", "my.yaml", "--profile=slurm", "--dry-run")
    assert done.returncode == 0, done.stderr
    assert str(ROOT / "profiles/slurm") in done.stdout + done.stderr


def test_a_full_disk_is_one_line(fresh, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda dir: io.FileIO("/dev/full", "w"))
    assert main(["segment", str(fresh.data / "scan.hdr"), "-o", str(fresh.results)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "is full" in line
