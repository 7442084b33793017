"""What is asked of a cube once it has a map: names, unmixing, identification, particles, band images."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from warpmix.settings.base import Section
from warpmix.settings.preprocessing import SpectraSource, Window

MOST_COMPONENTS = 20


def _as_text(value: Any) -> Any:
    """YAML reads a name such as `316` as a number."""
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


Name = Annotated[str, BeforeValidator(_as_text), Field(pattern=r"\S", max_length=200)]


class ClassEdits(Section):
    """Changes to the classes that need no new fit. Numbers are those of the map before any change."""

    split: tuple[PositiveInt, ...] = ()
    """Classes to divide in two, as the maps of more classes do. Each new part takes the next free number."""
    class_names: dict[PositiveInt, Name] = Field(default_factory=dict)
    """Names by number, as in `{1: wood, 2: varnish, 4: varnish}`. Classes of one name are merged."""

    @field_validator("split", mode="before")
    @classmethod
    def _allow_one_class(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("class_names", mode="before")
    @classmethod
    def _number_a_list(cls, value: Any) -> Any:
        return dict(enumerate(value, 1)) if isinstance(value, list | tuple) else value


class Unmixing(Section):
    """Each spectrum as a sum of a few pure ones."""

    n_components: Annotated[int, Field(ge=1, le=MOST_COMPONENTS)] | None = None
    """The number of pure spectra to find. Unset: as many as the data show."""
    endmembers: SpectraSource | None = None
    """A file of pure spectra to use, in place of finding them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.n_components and self.endmembers is not None:
            raise ValueError("the given endmembers fix the number of components; remove n_components")
        return self


class Identification(Section):
    """How spectra are matched against the library."""

    n_matches: PositiveInt = 3
    """How many of the best matches are kept."""
    least_score: Annotated[float, Field(ge=0, le=1)] = 0.9
    """The correlation below which nothing is said to match."""


class Particles(Section):
    """The connected regions of each class."""

    least_pixels: PositiveInt = 1
    """Smaller regions are not listed."""


class BandImage(Section):
    """The integral of a range of the preprocessed spectra, or the ratio of two. A bare range is `band`."""

    band: Window
    """A range to integrate, or one position whose value is taken."""
    over: Window | None = None
    """The range or position to divide by."""
    baseline: Literal["line", "zero"] = "line"
    """`line` integrates above the line between a range's ends, and `zero` above zero."""

    @model_validator(mode="before")
    @classmethod
    def _take_bare_range(cls, values: Any) -> Any:
        return values if isinstance(values, Mapping | cls) else {"band": values}


class StudySettings(ClassEdits):
    """The analyses that follow a segmentation."""

    unmixing: Unmixing | Literal[False] = False
    """`true` finds pure spectra and their abundances; a number says how many, and a file which."""
    library: SpectraSource | None = None
    """Reference spectra, as CSV or an ENVI library, to match each class and component against."""
    identification: Identification = Identification()
    """How they are matched."""
    particles: Particles | Literal[False] = False
    """`true` lists each class's connected regions, with their sizes and positions."""
    band_images: dict[Name, BandImage] = Field(default_factory=dict)
    """Images by name: `{amide: [1600, 1700], ester_to_amide: {band: [1710, 1770], over: [1600, 1700]}}`."""
    match_brightness: bool = True
    """Divide each of many samples by its brightness, as measured on the materials that it shares."""

    @field_validator("particles", mode="before")
    @classmethod
    def _switch_on(cls, value: Any) -> Any:
        return {} if value is True else value

    @field_validator("unmixing", mode="before")
    @classmethod
    def _expand_short_forms(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return {} if value else False
        if isinstance(value, int | str):
            return {"n_components" if isinstance(value, int) else "endmembers": value}
        return value
