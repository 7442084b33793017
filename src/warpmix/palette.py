"""The colour of each class, the same in every figure and exported map."""

import colorsys

NO_DATA = "#ffffff"
UNKNOWN = "#8a8a8a"
"""Of a pixel that has data but fits no class. No class is grey."""

# Okabe and Ito's seven colours. Each of the others is the moderate colour furthest in CIELAB from white and
# from those before it, in the worst of normal vision and simulated protanopia and deuteranopia.
_SAFE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#113333",
    "#aaee99", "#444411", "#332266", "#1199ff", "#ffaabb", "#ccddff", "#aaaa55", "#1144aa",
    "#884477", "#ccdd66", "#bb4444", "#66cc88", "#bb5522", "#885566", "#443322", "#ff99cc",
)  # fmt: skip
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def class_colours(n_classes: int) -> list[str]:
    """`#rrggbb` of classes 1 to `n_classes`. A class's colour does not depend on their number."""
    return [_SAFE[index] if index < len(_SAFE) else _further(index) for index in range(n_classes)]


def _further(index: int) -> str:
    """Consecutive colours differ in lightness, which every reader sees, as well as in hue."""
    channels = colorsys.hls_to_rgb(index * _GOLDEN_RATIO % 1, (0.3, 0.55, 0.78)[index % 3], 0.6)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
