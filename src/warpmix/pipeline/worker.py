"""One warm process from which the jobs on this machine fork, so that libraries are imported only once.

While no job waits, it imports what later jobs will need. It and its jobs end with the run that started it.
"""

import atexit
import gc
import json
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from warpmix.pipeline.preparation import preparations
from warpmix.pipeline.submit import WORKER

_OWNER = "WARPMIX_WORKER_OF"
_SPARED = ("dask", "pint")
"""Libraries that only some readers use, but that xarray loads for its first array if it finds them."""
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # BLAS is held to one thread anyway, and a fork wants no others.
    # glibc would hand each freed array back to the system, and threads would queue to fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


def start_worker(kinds: Sequence[str]) -> None:
    """Start the worker of this process, unless it has one, for these kinds of data set."""
    forget_others_worker()
    if WORKER in os.environ:
        return
    folder = tempfile.mkdtemp(prefix="warpmix-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(f"{folder}/worker")
        except OSError:  # Such as a path too long for a socket: each job then starts by itself.
            return
        listener.listen()
        lifeline, _ = os.pipe()  # Its other end stays open for as long as this process lives.
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), *kinds],
            stdin=lifeline,
            pass_fds=[listener.fileno()],
            env=os.environ | _ENVIRONMENT,
        )
        os.close(lifeline)
    os.environ[WORKER] = f"{folder}/worker"
    os.environ[_OWNER] = _identity()


def forget_others_worker() -> None:
    """A cluster's job inherits the variables of the run that submitted it, but must stay on its node."""
    if os.environ.get(_OWNER) != _identity():
        os.environ.pop(WORKER, None)


def _identity() -> str:
    return f"{socket.gethostname()} {os.getpid()}"


def _serve(listener: socket.socket, kinds: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Nobody waits for the jobs: they answer on their sockets.
    gc.disable()  # Importing makes many objects and no garbage.
    sys.modules.update(dict.fromkeys(_SPARED))  # type: ignore[arg-type]  # None makes an import fail.
    pending = list(preparations(kinds))
    has_just_forked = False
    while True:
        patience = (0 if has_just_forked else pending[0].patience) if pending else None
        ready = select.select([sys.stdin, listener], [], [], patience)[0]
        if sys.stdin in ready:
            return
        has_just_forked = bool(ready)
        if ready:
            with listener.accept()[0] as connection:
                _fork(connection)
        else:
            with suppress(Exception):  # The job that needs it will meet the fault, and report it.
                pending.pop(0).run()


def _fork(connection: socket.socket) -> None:
    from warpmix.pipeline.job import run_job

    with connection.makefile("rb") as stream:
        threads, _, text = stream.readline().partition(b" ")
    if not text.endswith(b"\n"):
        return
    order = json.loads(text)
    with suppress(Exception):
        runpy.run_path(order["script"])  # For what it imports, which later jobs then share.
    gc.freeze()
    if os.fork() == 0:
        try:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            threading.Thread(target=_end_with, args=(connection,), daemon=True).start()
            os.environ["OMP_NUM_THREADS"] = threads.decode()
            os.chdir(order["directory"])
            for library in _SPARED:
                del sys.modules[library]
            gc.enable()
            connection.sendall(f"{run_job(order)}\n".encode(errors="replace"))
        finally:
            os._exit(0)


def _end_with(connection: socket.socket) -> NoReturn:
    """End this job when the run or the job's shell command ends, which closes one of these."""
    select.select([sys.stdin, connection], [], [])
    os._exit(1)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
    os._exit(0)  # Nothing here needs an orderly end, and the user's terminal may be waiting.
