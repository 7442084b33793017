"""What did not work: images that did not align, and sets that hold two kinds of thing."""

import numpy as np

NAMES_SHOWN = 5


def find_outliers(unexplained: np.ndarray) -> np.ndarray:
    """Which images fit far worse than most, from the share of each one's variance that is left."""
    share = np.clip(unexplained, 0.05, 0.99)
    odds = np.log(share / (1 - share))
    excess = odds - np.median(odds)
    return excess > max(5 * np.median(np.abs(excess)), np.log(4))


def notes_on(names: np.ndarray, outlier: np.ndarray) -> list[str]:
    if not outlier.any():
        return []
    return [
        f"Left out as unlike the rest: {outlier.sum()} of {len(names)} images ({_listed(names[outlier])})."
    ]


def _listed(names: np.ndarray) -> str:
    return ", ".join(map(str, names[:NAMES_SHOWN])) + (", ..." if len(names) > NAMES_SHOWN else "")
