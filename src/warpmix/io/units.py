"""The many spellings of units, and lengths in metres."""

import re

from warpmix.geometry import METRES

_DEFAULT_DENSITIES = (1, 2.54, 25.4, 72, 96, 100, 120, 144, 150, 180, 200, 220, 240, 300, 330, 350)
"""The dots per inch that cameras, screens, editors and ITK write when nothing was measured."""
_SPELLINGS = {
    "cm-1": r"(rel\. ?)?(1/cm|cm\W*1\W?|cm⁻¹|wavenumbers?)",
    "Å": r"å|angstroms?",
    "nm": r"nanomet(er|re)s?",
    "µm": r"[uµμ]m|\\u00b5m|microns?|micromet(er|re)s?",
    "mm": r"millimet(er|re)s?",
    "cm": r"centimet(er|re)s?",
    "m": r"met(er|re)s?",
    "km": r"kilomet(er|re)s?",
    "inch": r"in|inches",
    "ft": r"feet|foot",
    "": r"unknown|index|arbitrary|<undefined>|_none_|none|pixels?|px",
}


def plain(units: str) -> str:
    """One spelling for each common unit; none for what is no unit."""
    return next((name for name, form in _SPELLINGS.items() if re.fullmatch(form, units.lower())), units)


def split_units(label: str) -> tuple[str, str]:
    """`Raman shift (cm-1)` gives the name and the units."""
    match = re.fullmatch(r"(.*?)\s*[(\[（［]([^()\[\]（）［］]*)[)\]）］]", label.strip())
    return (match[1], match[2]) if match else (label.strip(), "")


def factor(source: str, target: str) -> float | None:
    """How many of `target` make one of `source`, if one converts to the other."""
    if source == target:
        return 1.0
    return METRES[source] / METRES[target] if source in METRES and target in METRES else None


def is_default_density(dots_per_inch: float) -> bool:
    """Whole dots per centimetre are up to 2% off."""
    return any(abs(dots_per_inch / default - 1) < 0.02 for default in _DEFAULT_DENSITIES)


def parse_pixel_size(text: str) -> tuple[list[float], str]:
    """`2 x 0.5 x 0.5 um` gives the lengths and `µm`."""
    *others, last = re.split(r"\s*[x×]\s*(?=[\d.])", text.strip())
    number, units = re.split(r"(?<=[\d.])\s*(?=[^\d.\s]+$)", last)
    return [float(length) for length in (*others, number)], plain(units)
