"""The templates in `templates/`, filled in. Whatever goes into them is escaped."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from warpmix import __version__

TEMPLATES = Path(__file__).with_name("templates")


def write_page(template: str, path: Path, /, **content: Any) -> None:
    """Write one HTML file, with its style sheet and its scripts inside it."""
    page = render(template, **content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")


def render(template: str, /, **content: Any) -> Markup:
    return Markup(_environment().get_template(template).render(content))


def compile_templates() -> None:
    """Do ahead, in a process from which reports fork, what each of them would do for itself."""
    for template in _environment().list_templates(["html"]):
        _environment().get_template(template)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count=count, listing=listing, number=number, percent=percent)
    environment.globals.update(version=__version__, inline=_inline)
    return environment


def _inline(*files: str) -> Markup:
    """Scripts or style sheets in `templates/`, as they are."""
    return Markup("\n".join((TEMPLATES / file).read_text(encoding="utf-8") for file in files))


def count(n: int, noun: str) -> str:
    """A number of things: `1 class`, `1,200 images`."""
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


def listing(items: Sequence[str]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def number(value: float) -> str:
    """Three significant digits, but whole numbers from 100 to a billion."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def percent(fraction: float) -> str:
    """A fraction in per cent, which never rounds to nothing or to all."""
    if math.isnan(fraction):
        return "–"
    if 0.9995 <= fraction < 1:
        return ">99.9%"
    return "<0.1%" if 0 < fraction < 0.0005 else f"{fraction:.1%}"
