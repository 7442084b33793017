"""The shell command of every job: hand the order on standard input to the warm worker, or else run it.

It is started without site packages and imports next to nothing, since a job waits for it.
"""

import os
import socket
import sys

WORKER = "WARPMIX_WORKER"
"""The environment variable that holds the worker's socket."""


def main() -> str:
    """Why the job failed, or nothing."""
    order = sys.stdin.buffer.readline()
    with socket.socket(socket.AF_UNIX) as worker:
        if WORKER in os.environ and worker.connect_ex(os.environ[WORKER]) == 0:
            worker.sendall(os.environ.get("OMP_NUM_THREADS", "1").encode() + b" " + order)
            answer = worker.makefile("rb").readline().decode()
            return answer.strip() if answer else "warpmix: a job was killed; was there too little memory?"

    import json
    import site
    from pathlib import Path

    site.main()
    sys.path.append(str(Path(__file__).parents[2]))  # In a conda environment, warpmix is not installed.
    from warpmix.pipeline.job import run_job

    return run_job(json.loads(order))


if __name__ == "__main__":
    sys.exit(main() or 0)
