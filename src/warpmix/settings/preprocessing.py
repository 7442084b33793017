"""The steps that prepare spectra, as they are written in a config."""

from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    StrictBool,
    StrictInt,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from warpmix.settings.base import Section
from warpmix.settings.paths import SourcePath


def _as_ranges(value: Any) -> Any:
    """One range may stand without the list around it."""
    is_one = isinstance(value, list | tuple) and value and not isinstance(value[0], list | tuple)
    return [value] if is_one else value


def _as_window(value: Any) -> Any:
    """One position is a window of no width."""
    return value if isinstance(value, list | tuple) else (value, value)


def _as_source(value: Any) -> Any:
    if isinstance(value, str | PurePath):
        return SourcePath(Path(value).expanduser())
    if not hasattr(value, "ndim"):
        raise ValueError(f"give the path of a file of spectra, not {value!r}")
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Window = Annotated[tuple[float, float], BeforeValidator(_as_window)]
# A path; or from Python an array, of which a result keeps the values and the settings only a mention.
SpectraSource = Annotated[
    Any,
    PlainValidator(_as_source),
    PlainSerializer(lambda source: source if isinstance(source, str) else "(an array)"),
]
Ranges = Annotated[tuple[tuple[float, float], ...], BeforeValidator(_as_ranges), Field(min_length=1)]
# In this order, so that `1e6`, which YAML reads as text, becomes a number.
Option = Annotated[StrictBool | StrictInt | float | str, Field(union_mode="left_to_right")]


class Despike(Section):
    """Repairs spikes of up to three bands that the neighbouring pixels do not share."""

    threshold: PositiveFloat = 8.0
    """The least height of a spike, in standard deviations of the spectra's roughness."""


class Baseline(Section):
    """Subtracts a baseline that pybaselines fits to each spectrum."""

    method: str = "arpls"
    """A method of `pybaselines.Baseline`, such as `arpls`, `asls`, `modpoly`, `snip` or `rubberband`."""
    options: dict[str, Option] = Field(default_factory=dict)
    """The method's own parameters, such as `{lam: 1e6}` or `{poly_order: 3}`."""


class Savgol(Section):
    """Savitzky-Golay smoothing or derivative, on each stretch of the axis between gaps."""

    window: Annotated[int, Field(ge=3)] = 9
    """The number of bands in each local fit; odd."""
    order: NonNegativeInt = 2
    """The degree of the local polynomial."""
    derivative: NonNegativeInt = 0
    """0 smooths; 1 or 2 gives that derivative, per unit of the spectral axis."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.window % 2 == 0 or not self.derivative <= self.order < self.window:
            raise ValueError("savgol needs an odd window, and derivative <= order < window")
        return self


class Emsc(Section):
    """Extended multiplicative signal correction."""

    order: Annotated[int, Field(ge=0, le=8)] = 2
    """The degree of the polynomial baseline; 0 is the plain multiplicative correction."""
    reference: SpectraSource | None = None
    """A file with the spectrum to correct towards; several are averaged. Unset: the cube's typical one."""
    interferents: Annotated[tuple[SpectraSource, ...], BeforeValidator(_as_list)] = ()
    """One or more files of spectra to fit and subtract, such as paraffin or water vapour."""


class Normalise(Section):
    """Divides each spectrum by its length, or by the area or the peak of a range."""

    area: Window | Literal[True] | None = None
    """The range whose absolute area becomes 1. `normalise: area` takes the whole axis."""
    peak: Window | Literal[True] | None = None
    """The position, or the range, whose largest absolute value becomes 1. `normalise: peak` takes all."""

    @model_validator(mode="before")
    @classmethod
    def _take_bare_name(cls, values: Any) -> Any:
        return {values: True} if isinstance(values, str) else values

    @field_validator("area", "peak", mode="wrap")
    @classmethod
    def _keep_whole_axis(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        return value if value is True else validate(value)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.area and self.peak:
            raise ValueError("normalise to an area or to a peak, not both")
        if isinstance(self.area, tuple) and self.area[0] == self.area[1]:
            raise ValueError("an area needs a range, as in `area: [1600, 1700]`")
        return self


class Threshold(Section):
    """Leaves out pixels by their value at a band, as the steps before it have left that value."""

    band: Window
    """A position on the spectral axis, or a range whose mean is taken."""
    above: float | None = None
    """Keep the pixels whose value is above this."""
    below: float | None = None
    """Keep the pixels whose value is below this."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("say which pixels to keep, as in `threshold: {band: 1655, above: 0.1}`")
        return self


class Step(Section):
    """One step: its bare name, or its name with a value."""

    keep: Ranges | None = None
    """Keep only these spectral ranges: `[900, 1800]`, or a list of them. Ends go in either order."""
    cut: Ranges | None = None
    """Remove these spectral ranges."""
    absorbance: Literal["auto", "fraction", "percent"] | None = None
    """Turn transmittance or reflectance T into -log10 T. `auto` reads values above 2 as per cent."""
    despike: Despike | None = None
    """Repair cosmic-ray spikes here, not before the first step."""
    baseline: Baseline | None = None
    """Subtract a baseline. A method's name is enough: `baseline: snip`."""
    savgol: Savgol | None = None
    """Savitzky-Golay smoothing or derivative."""
    snv: Literal[True] | None = None
    """Standard normal variate: give each spectrum mean 0 and standard deviation 1."""
    normalise: Normalise | None = None
    """Give each spectrum length 1; or an `area` or a `peak` of 1."""
    bin: Annotated[int, Field(ge=2)] | None = None
    """Average this many adjacent bands into one."""
    threshold: Threshold | None = None
    """Mask the pixels by their value at a band."""
    emsc: Emsc | None = None
    """Extended multiplicative signal correction."""

    @property
    def name(self) -> str:
        return next(name for name, value in self if value is not None)

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, values: Any) -> Any:
        values = {values: None} if isinstance(values, str) else values
        if not isinstance(values, Mapping):
            return values
        if len(values) != 1:
            raise ValueError(f"a step has one name, not {list(values)}; start each step with its own '-'")
        ((name, value),) = values.items()
        if value is None or value is True:
            examples = {"keep": "[900, 1800]", "cut": "[2300, 2400]", "bin": "4"}
            if name in examples:
                needed = "a number" if name == "bin" else "a range"
                raise ValueError(f"{name} needs {needed}, as in `{name}: {examples[name]}`")
            value = {"absorbance": "auto", "snv": True}.get(name, {})
        return {name: {"method": value} if name == "baseline" and isinstance(value, str) else value}

    @model_serializer(mode="wrap")
    def _write_own_name(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {self.name: write(self)[self.name]}


class Preprocessing(Section):
    """What is done to the spectra before they are reduced. A bare list is taken as `steps`."""

    steps: tuple[Step, ...] = ()
    """Applied in order, after empty pixels and bands are set aside and gaps are filled."""
    despike: bool = True
    """Repair cosmic-ray spikes first, unless `steps` has a `despike` of its own."""
    align: bool = True
    """Find and undo a shift of the spectral axis between samples, or between a model and another cube."""

    @model_validator(mode="before")
    @classmethod
    def _take_list_as_steps(cls, values: Any) -> Any:
        return {"steps": values} if isinstance(values, list | tuple) else values

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(step.despike is not None for step in self.steps) > 1:
            raise ValueError("`despike` is among the steps twice; remove one")
        names = [step.name for step in self.steps]
        if "despike" in names and "threshold" in names[: names.index("despike")]:
            raise ValueError("a spike could pass the `threshold`; put that step after `despike`")
        return self

    def all_steps(self) -> tuple[Step, ...]:
        """`steps`, with the default despiking in its place."""
        is_added = self.despike and not any(step.despike for step in self.steps)
        return (Step(despike=Despike()), *self.steps) if is_added else self.steps
