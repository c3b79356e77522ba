"""How runs scale: over workers, processes and a slow store, and over wide rows, long tables and many files.

    scale.py ENTIFLOW SCENES.jsonl [--before ENTIFLOW] [--only NAME]...

SCENES are COCO's, with a row per image, and are repeated under new ids.
"""

import argparse
import json
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from slow_store import slow_store

Row = dict[str, Any]
Argument = str | int | Path

# A child inherits its parent's peak memory, so a small process stands between this one and the command.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def batched(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    rest = iter(rows)
    while batch := list(islice(rest, size)):
        yield batch


def write_lines(path: Path, rows: Iterable[Row]) -> Path:
    with path.open("w") as out:
        out.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def write_parquet(path: Path, rows: Iterable[Row], group: int) -> Path:
    tables = (pa.Table.from_pylist(batch) for batch in batched(rows, group))
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
    return path


class Bench:
    def __init__(self, binary: str, before: str | None, scenes: Path, folder: Path) -> None:
        self.binary = binary
        self.before = before
        self.scenes = [json.loads(line) for line in scenes.read_text().splitlines()]
        self.folder = folder
        self.out = folder / "out"

    def rows(self, count: int) -> Iterator[Row]:
        return (row | {"image_id": str(number)} for number, row in enumerate(islice(cycle(self.scenes), count)))

    def run(self, *arguments: Argument, binary: str | None = None, env: dict[str, str] | None = None) -> Cost:
        started = time.monotonic()
        command = [sys.executable, "-S", "-c", MEASURE, binary or self.binary, *map(str, arguments)]
        ended = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
        if ended.returncode:
            sys.exit(ended.stderr)
        return Cost(time.monotonic() - started, *map(float, ended.stdout.split()[-2:]))

    def annotate(self, source: Path, workers: int, *options: Argument, binary: str | None = None) -> Cost:
        shutil.rmtree(self.out, ignore_errors=True)
        return self.run("annotate", source, "-o", self.out, "--workers", workers, *options, binary=binary)

    def workers(self) -> None:
        source = write_lines(self.folder / "in.jsonl", self.rows(50_000))
        runs = {"one": (1, self.binary), "two": (2, self.binary)} | (
            {"before": (1, self.before)} if self.before else {}
        )
        rounds = [
            {name: self.annotate(source, n, binary=its).wall for name, (n, its) in runs.items()} for _ in range(3)
        ]
        best = {name: min(walls[name] for walls in rounds) for name in runs}
        print(
            f"one worker: {50_000 / best['one']:.0f} images a second; two: {best['one'] / best['two']:.2f} times that"
        )
        if self.before:
            print(f"one worker is {best['before'] / best['one']:.2f} times as fast as --before")

    def start_cluster(self, source: Path, workers: int) -> list[subprocess.Popen[bytes]]:
        shutil.rmtree(self.out, ignore_errors=True)
        hosts = self.folder / "hosts"
        hosts.write_text("".join(f"127.0.0.1:{port}\n" for port in free_ports(2)))
        command: list[str | Path] = [self.binary, "annotate", source, "-o", self.out, "--hosts", hosts]
        command.append(f"--workers={workers}")
        return [subprocess.Popen([*command, f"--process={index}"], stderr=subprocess.DEVNULL) for index in (0, 1)]

    def dealing(self) -> None:
        """What the leader's thread and the network spend on each unit, in the middle of a run."""
        source = write_lines(self.folder / "in.jsonl", self.rows(100_000))

        def spent(leader: int, parts: int) -> tuple[int, int]:
            while len(list(self.out.glob("scenes/*"))) < parts:
                time.sleep(0.01)
            loopback = Path("/proc/net/dev").read_text().split("lo:")[1].split()[0]
            return int(Path(f"/proc/{leader}/task/{leader}/schedstat").read_text().split()[0]), int(loopback)

        for workers in (1, 4):
            both = self.start_cluster(source, workers)
            first, last = (spent(both[0].pid, parts) for parts in (16, 96))
            if any(process.wait() for process in both):
                sys.exit("the cluster failed")
            nanoseconds, sent = ((after - before) / 80 for before, after in zip(first, last, strict=True))
            receipts = [path.stat().st_size for path in self.out.glob("_run/receipts/*")]
            print(
                f"two processes of {workers} workers, for each of {len(receipts)} units: {nanoseconds / 1e6:.2f} ms of "
                f"the leader, {sent / 1000:.0f} KB sent, and a receipt of {sum(receipts) / len(receipts) / 1000:.0f} KB"
            )

    def slow_process(self) -> None:
        source = write_lines(self.folder / "in.jsonl", self.rows(100_000))
        ideal = self.annotate(source, 1).wall / 1.2
        for slow in (0, 1):
            started = time.monotonic()
            both = self.start_cluster(source, 1)
            while any(process.poll() is None for process in both):
                for change, seconds in ((signal.SIGSTOP, 0.2), (signal.SIGCONT, 0.05)):
                    both[slow].send_signal(change)
                    time.sleep(seconds)
            if any(process.returncode for process in both):
                sys.exit("the cluster failed")
            print(
                f"process {slow} runs a fifth of the time: {(time.monotonic() - started) / ideal:.2f} times the ideal"
            )

    def store(self) -> None:
        sources = [write_lines(self.folder / "in.jsonl", self.rows(100_000))]
        sources.append(write_parquet(self.folder / "in.parquet", self.rows(100_000), 20_000))
        for source, workers in product(sources, (1, 2)):
            with slow_store({source.name: source.read_bytes()}, 0.05) as env:
                places = [f"s3://data/{source.name}", "-o", "s3://data/out"]
                wall = self.run("annotate", *places, "--workers", workers, env=env).wall
            share = self.annotate(source, workers).wall / wall
            print(f"{source.name}, {workers} workers, a store 50 ms away: {share:.0%} of a disk's speed")

    def hard_unit(self) -> None:
        people = ["two men", "a man", "some people", "a boy", "three boys", "the players", "a player", "they"]
        draw = random.Random(1)

        def hard(row: Row) -> Row:
            captions = [f"{draw.choice(people)} and {draw.choice(people)} wait." for _ in range(13)]
            boxes = [{"x": 40 * at, "y": 9, "width": draw.randrange(40, 90), "height": 200} for at in range(14)]
            return row | {"captions": captions, "regions": [box | {"category": "person"} for box in boxes]}

        source = write_lines(self.folder / "in.jsonl", map(hard, self.rows(200)))
        one, two = (self.annotate(source, workers) for workers in (1, 2))
        print(f"one hard unit, two workers: {two.cpu / two.wall:.2f} cores busy, {one.wall / two.wall:.2f} times one")

    def wide_rows(self) -> None:
        for size, count in ((200_000, 4096), (2_000_000, 500)):
            for name in ("old", "new"):
                rows = (row | {"picture": random.randbytes(size)} for row in self.rows(count * 3 // 2))
                kept = islice(rows, count) if name == "old" else islice(rows, count // 2, None)
                write_parquet(self.folder / f"{name}.parquet", kept, 100)
            costs = {"annotate": self.annotate(self.folder / "old.parquet", 2)}
            costs["update"] = self.run("update", self.out, self.folder / "new.parquet", "--workers", 2)
            costs["snapshot"] = self.run("update", self.out, self.folder / "old.parquet", "--snapshot", "--workers", 2)
            for kind in ("tables", "jsonl"):
                costs[kind] = self.run("export", self.out, "--format", kind, "-o", self.folder / kind, "--overwrite")
            each = (f"{name} {cost.megabytes:.0f} MB in {cost.cpu:.1f} CPU-s" for name, cost in costs.items())
            print(f"{count} rows with {size // 1000} KB each: {', '.join(each)}")

    def caption_rows(self) -> None:
        for count in (200_000, 2_000_000):
            for name in ("in.jsonl", "in.parquet"):
                captions = (
                    (row["image_id"], caption["text"]) for row in self.rows(count) for caption in row["captions"]
                )
                rows = ({"image_id": image, "caption": text} for image, text in islice(captions, count))
                path = self.folder / name
                source = write_lines(path, rows) if name == "in.jsonl" else write_parquet(path, rows, 100_000)
                print(f"{count} caption rows in {name}: {self.annotate(source, 2).megabytes:.0f} MB")

    def large_update(self) -> None:
        """The scenes have one short caption, since an update's memory could only grow with their number."""
        for count in (200_000, 2_000_000):
            rows = ({"image_id": f"{number:012}", "captions": ["A dog."]} for number in range(count))
            self.annotate(write_parquet(self.folder / "in.parquet", rows, 100_000), 2)
            changes = (row | {"image_id": f"{at * count // 100:012}"} for at, row in enumerate(self.rows(100)))
            cost = self.run("update", self.out, write_lines(self.folder / "changes.jsonl", changes), "--workers", 2)
            print(f"updating 100 images of {count}: {cost.megabytes:.0f} MB, {cost.cpu:.1f} CPU-s")

    def small_files(self) -> None:
        rows = list(self.rows(2000))
        for suffix in ("jsonl", "parquet"):
            costs = []
            for size in (2000, 1):
                folder = self.folder / f"{suffix}-{size}"
                folder.mkdir()
                for number, some in enumerate(batched(rows, size)):
                    path = folder / f"{number:04}.{suffix}"
                    write_lines(path, some) if suffix == "jsonl" else write_parquet(path, some, size)
                costs.append(min(self.annotate(folder, 2).cpu for _ in range(3)))
            parts = len(list((self.out / "scenes").iterdir()))
            print(
                f"2,000 {suffix} files of one row: {parts} parts, {costs[1] / costs[0]:.2f} times one file's CPU time"
            )


BENCHMARKS: list[Callable[[Bench], None]] = [
    Bench.workers,
    Bench.dealing,
    Bench.slow_process,
    Bench.store,
    Bench.hard_unit,
    Bench.wide_rows,
    Bench.caption_rows,
    Bench.large_update,
    Bench.small_files,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entiflow")
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--before", help="another build, to compare one worker with")
    parser.add_argument("--only", action="append", choices=[benchmark.__name__ for benchmark in BENCHMARKS])
    options = parser.parse_args()
    for benchmark in BENCHMARKS:
        if not options.only or benchmark.__name__ in options.only:
            with tempfile.TemporaryDirectory() as folder:
                benchmark(Bench(options.entiflow, options.before, options.scenes, Path(folder)))


if __name__ == "__main__":
    main()
