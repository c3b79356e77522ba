"""The Python package beside the command that it installs, and in Ray and Spark.

    python_package.py SCENES.jsonl [--only NAME]...

SCENES are COCO's, with a row per image, and are repeated under new ids.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import entiflow

Row = dict[str, Any]

IMAGES = 50_000
WORKERS = 2
FILES = 10
ROUNDS = 3
COMMAND = Path(sys.executable).with_name("entiflow")
EXAMPLES = Path(__file__).parents[1] / "examples"

FIRST_SCENE = """
import json, sys, time, pyarrow
scene = json.loads(sys.argv[1])
started = time.perf_counter()
import entiflow
entiflow.annotate([scene])
print(time.perf_counter() - started)
"""


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run(*command: str | int | Path) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout


def first_scene(rows: list[Row], _: Path) -> None:
    seconds = [float(run(sys.executable, "-c", FIRST_SCENE, json.dumps(row))) for row in rows[:11]]
    print(f"import entiflow and one scene, beyond importing pyarrow: a median of {statistics.median(seconds):.3f} s")


def single_scenes(rows: list[Row], _: Path) -> None:
    table = pa.Table.from_pylist(rows)
    annotator = entiflow.Annotator()
    ways: dict[str, Callable[[int], object]] = {
        "entiflow.annotate([scene])": lambda index: entiflow.annotate([rows[index]]),
        "annotator([scene])": lambda index: annotator([rows[index]]),
        "annotator(a table's row)": lambda index: annotator(table.slice(index, 1)),
    }
    for name, annotate in ways.items():
        seconds = [timed(partial(annotate, index)) for index in range(len(rows))]
        mean, median = (1e3 * middle(seconds) for middle in (statistics.mean, statistics.median))
        print(f"{name}: a mean of {mean:.2f} ms, and a median of {median:.2f}")


def write_corpus(rows: list[Row], folder: Path) -> Path:
    table = pa.Table.from_pylist([row | {"image_id": f"{at:05}"} for at, row in enumerate(islice(cycle(rows), IMAGES))])
    (folder / "in").mkdir()
    for part in range(FILES):
        pq.write_table(table.slice(part * IMAGES // FILES, IMAGES // FILES), folder / f"in/{part}.parquet")
    return folder / "in"


def command_seconds(scenes: Path, workers: int) -> float:
    return timed(
        lambda: run(COMMAND, "annotate", scenes, "-o", scenes.with_name("out"), "--workers", workers, "--overwrite")
    )


def same_rows(found: pa.Table, scenes: Path) -> str:
    """Beside the command's last run. Each library has its own spelling of the types."""
    expected = pq.read_table(scenes.with_name("out") / "scenes")
    found = found.sort_by("image_id")
    pairs = (
        zip(*(table.slice(at, 1000).to_pylist() for table in (found, expected)), strict=True)
        for at in range(0, IMAGES, 1000)
    )
    return f"{sum(ours == theirs for piece in pairs for ours, theirs in piece):,} of {len(found):,} rows the same"


def table(rows: list[Row], folder: Path) -> None:
    scenes = write_corpus(rows, folder)
    for workers in (1, WORKERS):
        command = []
        package = []
        for _ in range(ROUNDS):
            command.append(command_seconds(scenes, workers))
            started = time.perf_counter()
            found = entiflow.annotate(pq.read_table(scenes), workers=workers)
            package.append(time.perf_counter() - started)
        share = min(command) / min(package)
        print(f"workers={workers}: the command {min(command):.1f} s, the package {min(package):.1f} s, ", end="")
        print(f"{share:.0%} of its speed; {same_rows(found, scenes)}")


def clusters(rows: list[Row], folder: Path) -> None:
    """A job on one small file gives the framework's fixed cost."""
    scenes = write_corpus(rows, folder)
    pq.write_table(pa.Table.from_pylist(rows[:10]), folder / "few.parquet")
    command = min(command_seconds(scenes, WORKERS) for _ in range(ROUNDS))
    for job, flag in [("ray_job.py", "--workers"), ("spark_job.py", "--local-workers")]:
        fixed, whole = (
            timed(partial(run, sys.executable, EXAMPLES / job, source, folder / f"{job}-{source.name}", flag, WORKERS))
            for source in (folder / "few.parquet", scenes)
        )
        same = same_rows(pq.read_table(folder / f"{job}-in"), scenes)
        print(f"{job}: {whole:.1f} s, of which {fixed:.1f} s are fixed; the command {command:.1f} s; ", end="")
        print(f"{whole / command:.2f} times as long, or {(whole - fixed) / command:.2f} without the fixed cost; {same}")


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (first_scene, single_scenes, table, clusters)}
    parser = argparse.ArgumentParser()
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--only", action="append", choices=benchmarks)
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.scenes.read_text().splitlines()]
    warnings.simplefilter("ignore", entiflow.InputWarning)
    for name in arguments.only or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](rows, Path(folder))


if __name__ == "__main__":
    main()
