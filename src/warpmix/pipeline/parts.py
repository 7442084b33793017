"""How the classes of a set of images are shared among jobs. It never changes a result."""

from collections.abc import Mapping

PIXELS_PER_JOB = 2**22
PIXELS_PER_SHARE = 2**26
"""Four volumes of 256³: matching them takes several times as long as starting a job."""
MOST_SHARES = 100


def share_out(pixels_by_class: Mapping[str, int], classes_per_job: int | None) -> list[list[str]]:
    """The classes of each job: a given number, or as many as are worth the cost of starting a job."""
    parts: list[list[str]] = []
    for label in pixels_by_class:
        if not parts or _is_full([pixels_by_class[other] for other in parts[-1]], classes_per_job):
            parts.append([])
        parts[-1].append(label)
    return parts


def count_shares(pixels: int, jobs_per_template: int | None) -> int:
    """How many jobs share each round of matching for a group of so many `pixels`."""
    return jobs_per_template or min(max(pixels // PIXELS_PER_SHARE, 1), MOST_SHARES)


def _is_full(pixels: list[int], classes_per_job: int | None) -> bool:
    return len(pixels) == classes_per_job if classes_per_job else sum(pixels) >= PIXELS_PER_JOB
