"""What users call is documented, and the examples in the docstrings are true."""

import doctest
from importlib import import_module

import pytest

from warpmix.api.reference import public_objects, reference
from warpmix.digests import PACKAGE, WORKFLOW

PUBLIC = dict(public_objects())
WITH_EXAMPLES = [file for file in sorted(PACKAGE.rglob("*.py")) if ">>> " in file.read_text(encoding="utf-8")]


@pytest.mark.parametrize("file", WITH_EXAMPLES, ids=lambda file: str(file.relative_to(PACKAGE)))
def test_examples_run(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = import_module(".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts))
    failed, tried = doctest.testmod(module, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert tried
    assert not failed


def test_the_reference_is_current():
    assert (WORKFLOW / "docs/api.md").read_text(encoding="utf-8") == reference()


@pytest.mark.parametrize("name", [name for name in PUBLIC if name != "warpmix.InputError"])
def test_what_users_call_has_its_parameters_and_an_example(name):
    documented = PUBLIC[name]
    assert "Parameters\n" in documented.__doc__ or "Attributes\n" in documented.__doc__
    assert ">>> " in documented.__doc__
