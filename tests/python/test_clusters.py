"""The example jobs on real Ray and Spark, each in a network namespace that has only loopback. That needs root."""

import contextlib
import ipaddress
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import entiflow

EXAMPLES = Path(__file__).parents[2] / "examples"
ISOLATED = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
# Each with what its workers' command lines have.
JOBS = {
    "ray": (["ray_job.py", "--workers", "2"], "MapWorker"),
    "spark": (["spark_job.py", "--local-workers", "2"], "pyspark.daemon"),
}


def listeners(process):
    """The addresses in its namespace."""
    for table in ("tcp", "tcp6"):
        for line in Path(f"/proc/{process.pid}/net/{table}").read_text().splitlines()[1:]:
            _, local, _, state, *_ = line.split()
            words = bytes.fromhex(local.split(":")[0])
            address = ipaddress.ip_address(b"".join(words[at : at + 4][::-1] for at in range(0, len(words), 4)))
            if state == "0A":
                yield getattr(address, "ipv4_mapped", None) or address


def tries_to_leave(process):
    names, counts = (line.split() for line in Path(f"/proc/{process.pid}/net/snmp").read_text().splitlines()[:2])
    return int(counts[names.index("OutNoRoutes")])


def annotators(job, mark):
    """Those of the job's own workers that have loaded the engine."""
    for process in job.children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):
            if (
                mark in " ".join(process.cmdline())
                and "entiflow/_native" in Path(f"/proc/{process.pid}/maps").read_text()
            ):
                yield process, process.cpu_times().user


@pytest.mark.parametrize("framework", JOBS)
def test_each_image_comes_out_once_though_a_worker_is_killed(scenes, tmp_path, framework):
    table = pa.Table.from_pylist([row | {"rank": rank} for rank, row in enumerate(scenes(8000, caption_copies=6))])
    (tmp_path / "in").mkdir()
    for part in range(8):
        pq.write_table(table.slice(1000 * part, 1000), tmp_path / f"in/{part}.parquet")
    (script, *flags), mark = JOBS[framework]
    command = [*ISOLATED, sys.executable, EXAMPLES / script, tmp_path / "in", tmp_path / "out", *flags]
    first_seen = {}
    killed = None
    with (
        open(tmp_path / "log", "w") as log,
        psutil.Popen(command, cwd=tmp_path, stdout=log, stderr=subprocess.STDOUT) as job,
    ):
        try:
            deadline = time.monotonic() + 600
            while job.poll() is None and time.monotonic() < deadline:
                for worker, seconds in annotators(job, mark):
                    # Loading takes far less, so by now it is in the middle of a batch.
                    if seconds - first_seen.setdefault(worker, seconds) > 1 and killed is None:
                        addresses = set(listeners(job))
                        tries = tries_to_leave(job)
                        killed = worker
                        worker.kill()
                time.sleep(0.1)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in [*job.children(recursive=True), job]:
                    process.kill()

    assert job.returncode == 0, (tmp_path / "log").read_text()
    assert killed is not None and len(first_seen) >= 3
    assert addresses and all(address.is_loopback for address in addresses), addresses
    assert tries == 0
    assert pq.read_table(tmp_path / "out").sort_by("rank").to_pylist() == entiflow.annotate(table).to_pylist()
