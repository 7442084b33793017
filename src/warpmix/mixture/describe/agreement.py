"""How well a map agrees with reference labels. On either map, 0 marks a pixel that does not count."""

import numpy as np


def adjusted_rand_index(labels: np.ndarray, reference: np.ndarray) -> float:
    """Hubert and Arabie's index: 1 for the same partition, and about 0 for an unrelated one."""
    table = _contingency(labels, reference)[0].astype(float)
    both, ours, theirs, every = (
        (counts * (counts - 1)).sum() for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    if both == ours == theirs:
        return 1.0
    expected = ours * theirs / every
    return float((both - expected) / ((ours + theirs) / 2 - expected))


def match_classes(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For 0, 1, ... up to the largest label, its reference label under the best one-to-one matching, or 0."""
    from scipy.optimize import linear_sum_assignment

    table, ours, theirs = _contingency(labels, reference)
    rows, columns = linear_sum_assignment(table, maximize=True)
    matches = np.zeros(labels.max() + 1, reference.dtype)
    matches[ours[rows]] = theirs[columns]
    return matches


def error_rate(labels: np.ndarray, reference: np.ndarray) -> float:
    """The fraction of pixels that are wrong under the best one-to-one matching."""
    is_wrong = match_classes(labels, reference)[labels] != reference
    return float(is_wrong[(labels > 0) & (reference > 0)].mean())


def _contingency(labels: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The number of pixels for each pair of labels, and the labels of its rows and columns."""
    counts = (labels > 0) & (reference > 0)
    (ours, row), (theirs, column) = (np.unique(m[counts], return_inverse=True) for m in (labels, reference))
    table = np.bincount(row * len(theirs) + column, minlength=len(ours) * len(theirs))
    return table.reshape(len(ours), len(theirs)), ours, theirs
