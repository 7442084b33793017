"""The config file: a list of data sets."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from unicodedata import category

from pydantic import Field, PositiveInt, field_validator, model_validator

from warpmix.errors import InputError
from warpmix.settings.base import Method, Section
from warpmix.settings.classification import Classification
from warpmix.settings.cubes import CubeSettings
from warpmix.settings.images import ImageSettings
from warpmix.settings.measurements import Measurements
from warpmix.settings.paths import Source, names_many, sources_in
from warpmix.settings.reading import CubeReading, ImageReading
from warpmix.settings.study import Name, StudySettings

RESERVED_NAMES = ("experiments", "studies", "logs", "report.html", "reports.css", "readme.md")
BY_SAMPLE = ("mask", "reference", "annotations")
"""The keys that a study may give for each sample."""


def safe_name(text: str) -> str:
    """`text` as the name of one folder, with nothing that Snakemake or a shell's quotes would interpret."""
    plain = "".join(each if category(each)[0] in "LMN" or each in " _.+-()" else "_" for each in text)
    return plain.lstrip(" .-").encode()[:100].decode(errors="ignore").rstrip(" .") or "_"


def name_after(source: str) -> str:
    """The stem of a file, the name of a folder, or that of an example."""
    path = Path(source.removeprefix("example:"))
    return safe_name(path.name if path.is_dir() else Path(re.sub(r"\.(gz|xz|bz2|zip)$", "", path.name)).stem)


class Dataset(Method):
    """What every data set has."""

    kind: ClassVar[str]

    name: str
    """The folder of its results: letters, digits, spaces and `_ . + - ( )`."""
    mask: Source | None = None
    """An image or array of the data's size; for images also a folder or stack of them. Zero is left out."""

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if name != safe_name(name):
            raise ValueError(f"{name!r} is not a plain folder name; use {safe_name(name)!r}")
        if name.lower() in RESERVED_NAMES:
            raise ValueError(f"the results folder has its own {name!r}; choose another name")
        return name

    def sources(self, *keys: str) -> list[str]:
        """The files, folders and examples that these keys name; by default, that any key names."""
        return sources_in(self.model_dump(include=set(keys) or None))


class ImageDataset(Measurements, ImageSettings, ImageReading, Dataset):
    """Many images of one thing, or of a few classes of things."""

    kind = "images"

    images: Source
    """A folder (sub-folders are classes), a stack file, or `example:NAME`: digits, faces, phantom, camera,
    or the volume head."""
    per_class: PositiveInt | None = None
    """Build each class's template and clusters from its first so many images only."""
    n_clusters: PositiveInt | None = None
    """Split each class into this many clusters."""
    classification: Classification | Literal[False] = Classification()
    """How classifiers are compared when there are two or more classes; `false` compares none."""
    apply_to: Source | None = None
    """Images to label with a classifier that is trained on this data set."""
    classes_per_job: PositiveInt | None = None
    """How many classes' templates one job builds. Unset: about four million pixels' worth."""
    jobs_per_template: PositiveInt | None = None
    """How many jobs share the matching of one template. Unset: one for every 67 million pixels."""

    @model_validator(mode="after")
    def _check_column(self) -> Self:
        if self.compare_by and not self.classes:
            raise ValueError("compare_by names a column of the table `classes`; give that table")
        return self


class CubeDataset(StudySettings, CubeSettings, CubeReading, Dataset):
    """A hyperspectral cube."""

    kind = "cube"

    cube: Source | Annotated[tuple[Source, ...], Field(min_length=1)]
    """A file, or `example:indian_pines`, `varnish_64`, `varnish_8` or `varnish_1`. A list, a folder, a
    pattern such as `maps/*.hdr` or `example:sections` is a study: many samples with one set of classes."""
    mask: Source | dict[Name, Source] | None = None  # type: ignore[assignment]
    """An image or array of the cube's size, or one for each sample by its name. Zero is left out."""
    reference: Source | dict[Name, Source] | None = None
    """True labels to score the map against: a 2-D image or array, 0 where unknown; or one for each sample."""
    annotations: Source | dict[Name, Source] | None = None
    """A few pixels of each class, which then set the classes: a picture that is 0 elsewhere, or a table with
    the columns `row`, `column` and `class`; or one for each annotated sample."""
    apply_to: tuple[Source, ...] = ()
    """One or more other cubes to label with this one's preprocessing and classes."""

    @field_validator("apply_to", mode="before")
    @classmethod
    def _allow_one(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value or ()

    @model_validator(mode="after")
    def _check_other_cubes(self) -> Self:
        _refuse_twins([name_after(source) for source in self.apply_to], "files of apply_to")
        self.check_annotations(self.annotations is not None)
        by_sample = [key for key in BY_SAMPLE if isinstance(getattr(self, key, None), dict)]
        if by_sample and not self.is_study:
            raise ValueError(
                f"{by_sample[0]} names samples, but `cube` is one file; give one file for it too"
            )
        return self

    @property
    def is_study(self) -> bool:
        return isinstance(self.cube, tuple) or names_many(self.cube)

    def other_cubes(self) -> dict[str, str]:
        """The cubes of `apply_to`, by the name of their results."""
        return {name_after(source): source for source in self.apply_to}


class Config(Section):
    """The whole file."""

    datasets: tuple[ImageDataset | CubeDataset, ...]
    """The data sets. Each has a `name`, and either `images` or `cube`."""
    experiments: bool = False
    """Also draw the experiments of the two sources, as the examples do."""
    pathvars: dict[Literal["results"], str] = Field(default_factory=dict)
    """Snakemake's own key: `{results: FOLDER}` puts the results elsewhere than in `results`."""

    @field_validator("datasets", mode="plain")
    @classmethod
    def _parse_each(cls, entries: Any) -> tuple[Dataset, ...]:
        if not isinstance(entries, list | tuple) or not entries:
            raise ValueError("give a list of data sets, each starting with `- name:`")
        datasets = tuple(parse_dataset(entry, number) for number, entry in enumerate(entries, 1))
        _refuse_twins([dataset.name for dataset in datasets], "data sets")
        return datasets


def parse_dataset(entry: Any, number: int = 1) -> Dataset:
    keys = entry if isinstance(entry, Mapping) else {}
    models = [model for model in (ImageDataset, CubeDataset) if model.kind in keys]
    try:
        if len(models) != 1:
            raise InputError(
                f"give either the key `images` or the key `cube` (found: {', '.join(map(str, keys))})"
            )
        return models[0].parse(entry)
    except InputError as error:
        raise InputError(f"{keys.get('name', f'entry {number}')}: {error}") from None


def _refuse_twins(names: list[str], what: str) -> None:
    """Case does not tell folders apart on every file system."""
    folded = [name.casefold() for name in names]
    for name in names:
        if folded.count(name.casefold()) > 1:
            raise ValueError(f"two {what} are named {name!r}; rename one")
