"""Which axes of a stored array count images, slices, rows, columns and channels."""

from collections.abc import Sequence
from typing import NamedTuple

from warpmix.errors import InputError
from warpmix.geometry import LEAST_SIDE
from warpmix.io.formats.file_array import Axis, Stored
from warpmix.io.read.finding import role_of

_ROLES = {"z": "z", "depth": "z", "c": "c", "rgb": "c", "time": "t", "t": "t"}


class Layout(NamedTuple):
    image: int | None
    spatial: tuple[int, ...]
    channel: int | None
    note: str = ""

    @property
    def order(self) -> list[int]:
        return [axis for axis in (self.image, *self.spatial, self.channel) if axis is not None]


def layout_of(array: Stored, is_stack: bool, volumes: bool | None) -> Layout:
    """A stack may hold many images; any other array is one. `volumes` is the user's word, if given.

    Roles are letters: `i` for images, `z`, `y`, `x`, `c` for channels, `t` for time and `?` for unknown.
    """
    shape = array.shape
    letters = _roles(array.axes)
    is_named = letters.count("y") == letters.count("x") == 1
    roles = {axis: role for axis, role in enumerate(letters) if shape[axis] > 1 or role in "yx"}
    note = ""
    if not is_named or (array.attrs.get("is_bare") and shape[letters.index("x")] < LEAST_SIDE):
        axes = list(roles) if is_named else list(range(len(shape)))
        lengths = [shape[axis] for axis in axes]
        guess = _guess(lengths, is_stack, volumes)
        roles = {
            axis: role for axis, role in zip(axes, guess, strict=False) if shape[axis] > 1 or role in "yx"
        }
        if volumes is None and len(lengths) == 4 and min(lengths[1:]) >= LEAST_SIDE:
            kind = "volumes" if "z" in guess else "pictures with channels"
            note = f"The array {shape} was read as {kind}; set `volumes` if that is wrong."
    elif is_stack:
        _settle_stack(roles, array, volumes)
    else:
        short = [axis for axis, role in roles.items() if role == "?" and shape[axis] < LEAST_SIDE]
        roles |= {} if "c" in roles.values() else dict.fromkeys(short[-1:], "c")
        _fill(roles, "zc" if volumes is not False else "c")
    found = {role: axis for axis, role in roles.items()}
    is_settled = len(found) == len(roles) and set(found) <= set("izyxc") and len(shape) - shape.count(1) <= 5
    if not is_settled or (volumes is False and "z" in found):
        names = ", ".join(
            f"{axis.name or '?'}: {n}" for axis, n in zip(array.axes, shape, strict=True) if n > 1
        )
        remedy = (
            "save it as (image, z, y, x, channel)" if is_stack else "give it by itself, or save one image"
        )
        raise InputError(f"its axes ({names}) are too many for the images asked for; {remedy}")
    spatial = tuple(found[role] for role in "zyx" if role in found)
    return Layout(found.get("i"), spatial, found.get("c"), note)


def _roles(axes: Sequence[Axis]) -> list[str]:
    """Beside an axis that is plainly `x`, one named `sample` is not ENVI's word for a column."""
    names = [axis.name.lower() for axis in axes]
    roles = zip(map(_role, axes), names, strict=True)
    return ["?" if role in "yx" and role in names and role != name else role for role, name in roles]


def _role(axis: Axis) -> str:
    role = role_of(axis)
    return "c" if role == "band" else role or _ROLES.get(axis.name.lower(), "?")


def _guess(shape: list[int], is_stack: bool, volumes: bool | None) -> str:
    """For an array without names. An axis that is too short to be a side counts channels."""
    ends_short = shape[-1] < LEAST_SIDE
    match len(shape):
        case 2:
            return "yx"
        case 3 if ends_short and shape[1] >= LEAST_SIDE:
            return "yxc"
        case 3:
            return "zyx" if volumes or not is_stack else "iyx"
        case 4 if ends_short:
            return "zyxc" if volumes or not is_stack else "iyxc"
        case 4 if not is_stack:
            return "czyx" if shape[0] < LEAST_SIDE else "zcyx"
        case 4 if shape[1] < LEAST_SIDE:
            return "icyx"
        case 4 if shape[2] < LEAST_SIDE <= shape[0]:
            return "yxci"
        case 4:
            is_cubic = 2 * shape[3] >= min(shape[1:3])
            return "izyx" if (is_cubic if volumes is None else volumes) else "iyxc"
    return "iczyx" if shape[1] < LEAST_SIDE and not ends_short else "izyxc"


def _settle_stack(roles: dict[int, str], array: Stored, volumes: bool | None) -> None:
    others = [axis for axis, role in roles.items() if role not in "yx"]
    for axis in others:
        is_inner = axis == max(roles) or axis != others[0]
        if roles[axis] == "t":
            roles[axis] = "?"
        elif roles[axis] == "?" and is_inner and array.shape[axis] < LEAST_SIDE:
            roles[axis] = "c"
    counting = [axis for axis in others if roles[axis] != "c"] or others
    if len(counting) == 1 and _counts_images(array, counting[0], roles[counting[0]], volumes):
        roles[counting[0]] = "?"
    is_one_volume = volumes and len(counting) == 1
    _fill(roles, "z" if is_one_volume else "ic" if volumes is False else "izc")


def _counts_images(array: Stored, axis: int, role: str, volumes: bool | None) -> bool:
    """ImageJ calls the pages of any stack slices or channels; true ones have a spacing, names, or are few."""
    is_undescribed = array.axes[axis].values is None
    if role == "z":
        return is_undescribed if volumes is None else not volumes
    return is_undescribed and array.shape[axis] >= LEAST_SIDE


def _fill(roles: dict[int, str], wanted: str) -> None:
    """Give the unknown axes, in order, those of the `wanted` roles that no axis has."""
    free = [role for role in wanted if role not in roles.values()]
    roles.update(zip([axis for axis, role in roles.items() if role == "?"], free, strict=False))
