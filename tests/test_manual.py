"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from warpmix.cli import dataset_of, parse_arguments
from warpmix.settings.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "config/README.md",
    ROOT / "results/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


@pages_with("yaml")
def test_configs_are_valid(page):
    for block in blocks(page, "yaml"):
        assert Config.parse(yaml.safe_load(block)).datasets


def test_the_examples_config_is_valid():
    config = Config.parse(yaml.safe_load((ROOT / "config/config.yaml").read_text()))
    assert {"digits", "faces", "phantom", "varnish_1", "indian_pines"} < {
        each.name for each in config.datasets
    }


def test_commands_make_valid_configs():
    text = "\n".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = re.findall(r"warpmix ((?:template|segment) .*)", text)
    assert commands
    for command in commands:
        dataset = dataset_of(parse_arguments(shlex.split(command, comments=True)))
        Config.parse({"datasets": [dataset]})


def test_links_lead_somewhere():
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
        for file, heading in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
                assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_rule_graph_has_every_rule():
    rules = "".join(file.read_text() for file in ROOT.glob("workflow/rules/*.smk"))
    (graph,) = blocks(ROOT / "docs/architecture.md", "mermaid")
    assert set(re.findall(r"\w+_\w+", graph)) == set(
        re.findall(r"^(?:rule|checkpoint) (\w+_\w+):", rules, re.M)
    )
