"""What all settings share: strict keys, presets, and errors of one line."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError, model_validator

from warpmix.errors import InputError


class Section(BaseModel):
    """A group of settings. The docstring under a field is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate `values`; a fault becomes an InputError of one line."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A key with two forms fails once for each; the form that was meant gets furthest.
            fault = max(error.errors(), key=lambda fault: (fault["type"] == "value_error", len(fault["loc"])))
            where = ".".join(str(key) for key in fault["loc"] if re.fullmatch(r"[a-z_\d]+", str(key)))
            cause = fault["msg"].removeprefix("Value error, ")
            if fault["type"] not in ("value_error", "missing"):
                cause += f", not {fault['input']!r}"
            raise InputError(f"{where}: {cause}" if where else cause) from None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        """pydantic's own checks would suggest no key, and would take `n_classes: yes` for 1."""
        for key, value in values.items() if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                close = get_close_matches(str(key), cls.model_fields, n=1)
                hint = (
                    f"did you mean {close[0]!r}?" if close else f"known keys: {', '.join(cls.model_fields)}"
                )
                raise ValueError(f"unknown key {key!r}; {hint}")
            kinds = nested_types(cls.model_fields[key].annotation)
            if isinstance(value, bool) and not any(kind is bool or isinstance(kind, bool) for kind in kinds):
                raise ValueError(f"{key} is not a yes-or-no key, but is {value}")
        return values


class Method(Section):
    """The settings of one branch. `method: paper` lays the values of `PAPER` under the user's."""

    PAPER: ClassVar[dict[str, Any]] = {}

    method: Literal["default", "paper"] = "default"
    """`paper` selects the published model, criterion and constants."""
    seed: NonNegativeInt = 0
    """Seeds every random draw."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        is_paper = isinstance(values, Mapping) and values.get("method") == "paper"
        return merged(cls.PAPER, values) if is_paper else values


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` laid on `under`, nested mappings too."""
    result = dict(under)
    for key, value in over.items():
        both_nest = isinstance(value, Mapping) and isinstance(under.get(key), Mapping)
        result[key] = merged(under[key], value) if both_nest else value
    return result


def nested_types(annotation: Any) -> Iterator[Any]:
    """The annotation, and all that are nested in it."""
    yield annotation
    for inner in get_args(annotation):
        yield from nested_types(inner)
