"""What is compared and measured on a template."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from warpmix.settings.base import Section
from warpmix.settings.paths import Source

LEVEL = 0.05
"""A p this small or smaller is a finding."""
N_PERMUTATIONS = 2000
"""A p of 0.05 is then known to within 0.005, its standard error."""
_NEED_ONE_TEMPLATE = ("atlas", "compare_by", "landmarks", "regions")


class Measurements(Section):
    common_template: bool = False
    """Build one template for all classes, and test where they differ. The keys below imply it."""
    compare_by: str | None = None
    """The column of the table `classes` to compare by in place of the class: groups, or a number."""
    atlas: Source | None = None
    """Register the images to this `template.nc`, picture or volume, and build no template."""
    landmarks: tuple[Source, ...] = ()
    """One or more CSV or TPS files of points to carry to every image."""
    regions: tuple[Source, ...] = ()
    """Label maps, or a folder of them, to carry to every image and measure. Several are fused by votes."""
    drawn_on: str | None = None
    """The image on which `landmarks` and `regions` that name none were drawn. Unset: the template."""
    n_permutations: Annotated[int, Field(ge=20, le=10**6)] = N_PERMUTATIONS
    """How many permutations give the p-values. The least p is its inverse."""

    @field_validator("landmarks", "regions", mode="before")
    @classmethod
    def _allow_one(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value or ()

    @model_validator(mode="before")
    @classmethod
    def _imply_common_template(cls, values: Any) -> Any:
        given = [key for key in _NEED_ONE_TEMPLATE if isinstance(values, Mapping) and values.get(key)]
        if given and values.get("common_template") is False:
            raise ValueError(f"{given[0]} needs one template for all images; remove common_template: false")
        return {"common_template": True, **values} if given else values

    @model_validator(mode="after")
    def _check_drawn_on(self) -> Self:
        if self.drawn_on and not (self.landmarks or self.regions):
            raise ValueError("drawn_on says where landmarks or regions were drawn; give either, or remove it")
        return self
