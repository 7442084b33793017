"""Run as a module, this is `snakemake`, but over a second quicker to start and to end."""

import gc
import sys
import threading

gc.set_threshold(1_000_000)  # Importing makes many objects and no garbage.

from snakemake.cli import main  # noqa: E402

sys.argv[0] = "snakemake"
try:
    main()
finally:
    gc.freeze()
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):  # The scheduler's next look at an empty queue.
            thread.cancel()
