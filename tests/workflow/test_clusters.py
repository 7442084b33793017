"""The cluster profiles, on a real one-node Slurm and on a stand-in for qsub."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from warpmix.pipeline.demands import memory, minutes, threads_by_size

SYSTEM_PATH = os.environ["PATH"] + os.pathsep + "/usr/sbin"
DAEMONS = {name: shutil.which(name, path=SYSTEM_PATH) for name in ("munged", "slurmctld", "slurmd")}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def slurm_config(state):
    user = getpass.getuser()
    settings = {
        "ClusterName": "warpmix",
        "SlurmctldHost": f"{socket.gethostname().split('.')[0]}(127.0.0.1)",
        "SlurmctldPort": free_port(),
        "SlurmdPort": free_port(),
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "AuthInfo": f"socket={state}/socket",
        "SlurmUser": user,
        "SlurmdUser": user,
        "StateSaveLocation": state / "saved",
        "SlurmdSpoolDir": state / "spool",
        "SlurmctldPidFile": state / "controller.pid",
        "SlurmdPidFile": state / "node.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "SchedulerParameters": "batch_sched_delay=0",
        "SlurmdParameters": "config_overrides",
        "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000",
        "PartitionName": "all Nodes=localhost Default=YES",
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())


def write_program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def wait_for(answer, what):
    for _ in range(600):
        if found := answer():
            return found
        time.sleep(0.2)
    pytest.fail(f"timed out waiting for {what}")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def slurm():
    """A folder of Slurm's clients, which talk to a cluster of one node on the loopback address."""
    if not all(DAEMONS.values()):
        pytest.skip("Slurm is not installed (Debian: slurmctld, slurmd, slurm-client and munge)")
    with ExitStack() as stack:
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        state.chmod(0o755)
        config = state / "slurm.conf"
        config.write_text(slurm_config(state))
        (state / "key").touch(0o600)
        (state / "key").write_bytes(os.urandom(128))
        # Snakemake clears Slurm's variables for its jobs, so the clients carry the config themselves.
        for client in (
            "sacct",
            "sacctmgr",
            "sbatch",
            "scancel",
            "scontrol",
            "sinfo",
            "squeue",
            "srun",
            "sshare",
        ):
            write_program(state / client, f'SLURM_CONF={config} exec {shutil.which(client)} "$@"')

        def launch(name, *options):
            daemon = subprocess.Popen([DAEMONS[name], *options], env=os.environ | {"SLURM_CONF": str(config)})
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        files = [f"--{name}-file={state / name}" for name in ("key", "pid", "seed")]
        launch("munged", "--foreground", f"--socket={state}/socket", *files)
        wait_for((state / "socket").exists, "munge")
        launch("slurmctld", "-D")
        launch("slurmd", "-D", "-N", "localhost")
        wait_for(lambda: output_of(state / "sinfo", "-h", "-o", "%T") == "idle", "the node")
        stack.callback(output_of, state / "scancel", "--partition=all")
        yield state


def test_slurm_survives_a_cancelled_job_and_equals_a_local_run(slurm, fresh, finished):
    fresh.shapes["classes_per_job"] = 1
    fresh.scan["block_size"] = 7
    fresh.environment = {"PATH": f"{slurm}{os.pathsep}{os.environ['PATH']}"}
    polling = ["--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1"]
    workflow = fresh.start("--cores=16", "--profile", fresh.root / "profiles/slurm", *polling)
    running = wait_for(lambda: output_of(slurm / "squeue", "-h", "-t", "running", "-o", "%i"), "a job")
    subprocess.run([slurm / "scancel", running.split()[0]], check=True)

    output = workflow.communicate(timeout=600)[0]
    assert workflow.returncode == 0, output
    assert "Trying to restart job" in output
    assert "localrule gather_parts" in output
    assert len(list(fresh.results.glob("shapes/parts/template-*.nc"))) == 2
    fresh.assert_same_results(finished)


def test_the_generic_profile_submits_with_the_rule_s_demands(fresh, tmp_path):
    record = tmp_path / "submitted"
    write_program(tmp_path / "qsub", f'echo "$@" > {record}; for job; do :; done; sh "$job" >&2; echo 1')
    fresh.environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    profile = ["--profile", fresh.root / "profiles/generic", "--seconds-between-status-checks=1"]
    fresh.run("results/scan/cube.nc", *profile)
    assert "select=1:ncpus=1:mem=1001mb -l walltime=660" in record.read_text()
    assert fresh.open("scan/cube.nc")["cube"].shape == (20, 30, 12)


def test_demands_grow_with_the_input_and_on_a_retry(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(500_000_000)
    job = SimpleNamespace(), [tmp_path / "large", tmp_path / "yet to be made"]
    assert [memory(per_mb=2)(*job, attempt) for attempt in (1, 2, 3)] == [2000, 4000, 8000]
    assert memory(per_mb=20, most=3000)(*job, 1) == 3000
    assert [minutes(per_gb=60)(*job, attempt) for attempt in (1, 2)] == [40, 80]
    assert [threads_by_size(size)(*job) for size in (1000, 200, 1)] == [1, 3, 8]
