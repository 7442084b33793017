"""Snakemake's own ways of using a workflow."""

import subprocess
import sys

import yaml


def test_the_examples_pass_the_linter(fresh):
    command = [sys.executable, "-m", "snakemake", "--snakefile", fresh.root / "Snakefile", "--lint"]
    assert subprocess.run(command, cwd=fresh.folder).returncode == 0


def test_snakemake_s_report_holds_the_pages(rerun):
    rerun.run("--report", rerun.folder / "all.html")
    assert "The page of the data set scan" in (rerun.folder / "all.html").read_text()


def test_as_a_module(fresh):
    (fresh.folder / "mine.yaml").write_text(yaml.safe_dump({"warpmix": {"datasets": fresh.datasets}}))
    (fresh.folder / "Snakefile").write_text(
        f"""
configfile: "mine.yaml"

module warpmix:
    snakefile: {str(fresh.root / "Snakefile")!r}
    config: config["warpmix"]
    pathvars: results="elsewhere"

use rule * from warpmix as warpmix_*
"""
    )
    targets = ["elsewhere/scan/features.nc", "elsewhere/shapes/direct_mean.nc"]
    subprocess.run([sys.executable, "-m", "snakemake", "--cores=2", *targets], cwd=fresh.folder, check=True)
    assert all((fresh.folder / target).exists() for target in targets)
