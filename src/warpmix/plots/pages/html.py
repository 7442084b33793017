"""The templates in `templates/`, filled in. Whatever goes into them is escaped."""

import math
from pathlib import Path
from typing import Any

import jinja2

from warpmix import __version__


def write_page(template: str, path: Path, **content: Any) -> None:
    """Write one HTML file, with its style sheet and its script inside it."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count=count, number=number, percent=percent)
    page = environment.get_template(template).render(version=__version__, **content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")


def count(n: int, noun: str) -> str:
    """A number of things: `1 class`, `1,200 images`."""
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


def number(value: float) -> str:
    """Three significant digits, but whole numbers from 100 to a billion."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def percent(fraction: float) -> str:
    """A fraction in per cent, which never rounds to nothing."""
    if math.isnan(fraction):
        return "–"
    return "<0.1%" if 0 < fraction < 0.0005 else f"{fraction:.1%}"
