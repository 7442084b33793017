"""Settings that name the user's files. Their type is all that the workflow needs to track them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field


class SourcePath(str):
    """A file, a folder or an example."""


Source = Annotated[str, Field(min_length=1), AfterValidator(lambda path: SourcePath(Path(path).expanduser()))]


def names_many(source: str) -> bool:
    """Whether the source of cubes is a folder, a pattern or the example of a study."""
    if source.startswith("example:"):
        return source == "example:sections"
    path = Path(source).expanduser()
    return path.is_dir() or (not path.exists() and any(sign in source for sign in "*?["))


def map_sources(settings: Any, change: Callable[[str], Any]) -> Any:
    """Dumped settings with `change` applied to each source, however deeply it lies."""
    if isinstance(settings, SourcePath):
        return change(settings)
    if isinstance(settings, Mapping):
        return {key: map_sources(value, change) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [map_sources(value, change) for value in settings]
    return settings


def sources_in(settings: Any) -> list[str]:
    found: list[str] = []
    map_sources(settings, found.append)
    return found


def with_absolute_sources(given: Any, parsed: Any) -> Any:
    """The settings as they were `given`, but with absolute paths wherever their `parsed` dump has sources."""
    if isinstance(given, Mapping) and isinstance(parsed, Mapping):
        return {key: with_absolute_sources(value, parsed.get(key, parsed)) for key, value in given.items()}
    if isinstance(given, list) and isinstance(parsed, list | tuple) and len(given) == len(parsed):
        return [with_absolute_sources(*pair) for pair in zip(given, parsed, strict=True)]
    if isinstance(given, list):  # A short form, such as the bare list of preprocessing steps.
        return [with_absolute_sources(item, parsed) for item in given]
    is_path = isinstance(given, str) and not given.startswith("example:")
    if is_path and str(path := Path(given).expanduser()) in sources_in(parsed):
        return os.path.abspath(path)  # noqa: PTH100 (a link keeps its own name)
    return given
