"""A run survives being stopped, and one bad data set does not stop the others."""

import os
import resource
import signal
import time


def wait_for(file, process):
    while not file.exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.02)


def test_the_same_command_finishes_after_any_fault(fresh, finished):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, 25_000))

    fresh.run(succeeds=False, preexec_fn=fill_the_disk)

    faults = [
        ("scan/features.nc", os.killpg, signal.SIGINT),
        ("scan/selection.nc", os.killpg, signal.SIGKILL),
        ("scan/segmentation.nc", os.kill, signal.SIGKILL),  # Its jobs live on.
    ]
    made = set()
    for file, kill, number in faults:
        process = fresh.start(start_new_session=True)
        wait_for(fresh.results / file, process)
        kill(process.pid, number)
        process.wait()
        process.stdout.close()
        made.add((fresh.results / "scan/preprocessed.nc").stat().st_mtime_ns)

    fresh.run()
    assert made == {(fresh.results / "scan/preprocessed.nc").stat().st_mtime_ns}
    assert not list(fresh.results.glob("*/.warpmix/partial/*/*"))
    fresh.assert_same_results(finished)


def test_a_second_run_is_refused_while_the_first_lives(fresh):
    first = fresh.start(start_new_session=True)
    wait_for(fresh.results / "scan/logs", first)
    os.killpg(first.pid, signal.SIGSTOP)
    try:
        assert "another run is using" in fresh.run(succeeds=False)
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.communicate()


def test_bad_input_names_its_cause_and_the_others_finish(rerun):
    broken = rerun.folder / "broken"
    broken.mkdir()
    for name, length in (("good.png", None), ("short.png", 100)):
        (broken / name).write_bytes((rerun.data / "shapes/bar/0.png").read_bytes()[:length])
    rerun.datasets.insert(0, {"name": "broken", "images": "broken"})
    rerun.scan["n_classes"] = 2

    output = rerun.run(succeeds=False)
    assert any(
        line.startswith("warpmix: broken:") and "short.png" in line for line in output.splitlines()[-6:]
    )
    assert "Traceback" not in output
    assert rerun.open("scan/segmentation.nc")["labels"].max() == 2
    assert (rerun.results / "scan/report.html").exists()
