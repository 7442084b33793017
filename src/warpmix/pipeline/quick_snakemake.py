"""`python -m warpmix.pipeline.quick_snakemake` is `snakemake`, without garbage collection on start and exit."""

import atexit
import gc
import sys

gc.set_threshold(1_000_000)
atexit.register(gc.freeze)

from snakemake.cli import main  # noqa: E402

sys.argv[0] = "snakemake"
main()
