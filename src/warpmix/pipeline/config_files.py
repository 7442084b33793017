"""What a config file can get wrong without its parsed values showing it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from warpmix.errors import InputError


def refuse_repeated_keys(files: Iterable[str | Path]) -> None:
    """YAML keeps the last of two equal keys, so a forgotten dash would silently drop a data set."""
    for file in map(Path, files):
        if file.suffix != ".json":
            with file.open("rb") as stream:
                yaml.load(stream, _UniqueKeys)


class _UniqueKeys(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for number, (key, _) in enumerate(node.value):
            if key.value in keys[:number]:
                raise InputError(
                    f"{key.start_mark.name}, line {key.start_mark.line + 1}: {key.value!r} is given twice; "
                    "remove one, or start a new entry with '-'"
                )
        return super().construct_mapping(node, deep)
