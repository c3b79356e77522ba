"""Threads, signals, forks, pickles and memory."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import entiflow

REPOSITORY = Path(__file__).parents[2]


def python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options
    )


def output_of(process):
    with process:
        try:
            printed, _ = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0
    return printed


def test_python_runs_while_the_engine_does(scenes):
    """With switching off, this thread can run only if the other lets go of the GIL."""
    batch = pa.RecordBatch.from_pylist(scenes(2000))
    table = entiflow._native.TableAnnotator(entiflow.Annotator()._engine, batch.schema)
    imported = entiflow._native.Batch(batch)
    states = []

    def annotate():
        states.append("working")
        table.annotate(imported, range(2000), None)
        states.append("done")

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=annotate)
        thread.start()
        seen = 0
        while states != ["working", "done"]:
            seen += 1
            time.sleep(0.001)
    finally:
        sys.setswitchinterval(interval)
    assert seen > 10


def test_workers_are_threads_that_end_with_the_call(scenes):
    def workers():
        return [thread for thread in threading.enumerate() if thread.name.startswith("entiflow")]

    batches = entiflow.Annotator(workers=3).batches(scenes(5000))
    next(batches)
    assert len(workers()) == 3
    batches.close()
    assert workers() == []


def test_threads_share_an_annotator(scenes):
    annotator = entiflow.Annotator()
    rows = scenes(200)
    with ThreadPoolExecutor(4) as pool:
        assert pa.concat_tables(pool.map(annotator, ([row] for row in rows))) == entiflow.annotate(rows, workers=4)


INTERRUPTED = """
import sys, entiflow
caption = "A man gives his dog a ball, and it drops the ball near another man. " * 180
rows = [{"image_id": number, "captions": [caption]} for number in range(20_000)]
entiflow.annotate(rows[:1])
try:
    print("started", flush=True)
    entiflow.annotate(rows, workers=int(sys.argv[1]))
except KeyboardInterrupt:
    print("interrupted", entiflow.annotate(rows[:1]).num_rows)
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_it_and_it_can_go_on(workers):
    process = python(INTERRUPTED, workers, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert process.stdout.readline() == "started\n"
    time.sleep(2)
    process.send_signal(signal.SIGINT)
    assert output_of(process) == "interrupted 1\n"


@pytest.mark.parametrize(
    ("code", "exit_code"),
    [
        ("import entiflow; entiflow.read('-')", -signal.SIGINT),
        ("import sys; from entiflow.__main__ import main; main()", -signal.SIGINT),
    ],
)
def test_ctrl_c_stops_a_read_that_waits(tmp_path, code, exit_code):
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with python(code, "annotate", "-", "-o", tmp_path / "out", stdin=subprocess.PIPE, **default) as process:
        # Once this is written, the process is reading.
        process.stdin.write(" " * 1_000_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == exit_code


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_after_a_fork(scenes):
    annotator = entiflow.Annotator(workers=2)
    rows = scenes(600)
    expected = annotator(rows)

    def child():
        os._exit(0 if annotator(rows) == expected == entiflow.annotate(entiflow.read(rows)) else 1)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


def test_a_pickle_needs_none_of_its_files(command, tmp_path):
    (tmp_path / "mine.model").write_bytes((REPOSITORY / "tests/released/v1/trained.model").read_bytes())
    (tmp_path / "names.txt").write_text("dog\nhorse\n")
    settings = 'model = "mine.model"\ncategories = "names.txt"\nfacts = false\n[scoring]\nrounds = 1\n'
    (tmp_path / "mine.toml").write_text(settings)
    rows = command.write_scenes("in.jsonl", 20)
    expected = command.annotate("in.jsonl", "--pipeline", "mine.toml")
    assert expected != command.annotate("in.jsonl")
    (tmp_path / "pickle").write_bytes(pickle.dumps((entiflow.Annotator(tmp_path / "mine.toml"), rows, expected)))
    for name in ("mine.model", "names.txt", "mine.toml"):
        (tmp_path / name).unlink()
    code = "import pickle, sys; annotator, rows, expected = pickle.load(open(sys.argv[1], 'rb'))"
    code += "; print(annotator(rows).to_pylist() == expected)"
    assert output_of(python(code, tmp_path / "pickle")) == "True\n"


STREAMED = """
import sys, pyarrow as pa, pyarrow.parquet as pq, entiflow
scenes = pq.read_table(sys.argv[1]).to_batches()[0]
batches = (scenes.append_column("picture", pa.array([bytes(50_000)] * len(scenes))) for _ in range(int(sys.argv[2])))
print(sum(batch.num_rows for batch in entiflow.stream(batches, workers=2)))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def test_a_stream_takes_flat_memory(scenes, tmp_path):
    pq.write_table(pa.Table.from_pylist(scenes(200)), tmp_path / "in.parquet")
    (few, small), (many, large) = (output_of(python(STREAMED, tmp_path / "in.parquet", n)).split() for n in (30, 200))
    assert (few, many) == ("6000", "40000")
    # The further pictures take 1,700 MB.
    assert int(large) - int(small) < 100_000


def test_plain_dicts_load_no_other_library_and_the_command_not_even_pyarrow():
    loaded = "; import sys; print(sorted({'pandas', 'polars', 'pyarrow', 'torch'} & set(sys.modules)))"
    assert output_of(python("import entiflow.__main__" + loaded)) == "[]\n"
    one_scene = "import entiflow; entiflow.annotate([{'image_id': 1, 'captions': ['A dog runs.'], 'rank': 2}])"
    assert output_of(python(one_scene + loaded)) == "['pyarrow']\n"


IN_A_DATA_LOADER = """
import sys
for name in sys.argv[1:]:
    __import__(name)
import torch, entiflow
rows = [{"image_id": number, "captions": ["A man walks two dogs."]} for number in range(64)]
annotator = entiflow.Annotator(workers=2)
expected = annotator(rows).to_pylist()
threads = torch.get_num_threads()
assert (torch.ones(300, 300) @ torch.ones(300, 300)).mean() == 300
options = {"batch_size": 16, "num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}
loader = torch.utils.data.DataLoader(rows, collate_fn=annotator, **options)
print([row for table in loader for row in table.to_pylist()] == expected, torch.get_num_threads() == threads)
"""


@pytest.mark.parametrize("order", [["torch", "entiflow"], ["entiflow", "torch"]])
def test_it_runs_beside_pytorch_and_in_its_data_loader(order):
    process = subprocess.Popen(
        [os.environ["TORCH_PYTHON"], "-c", IN_A_DATA_LOADER, *order], stdout=subprocess.PIPE, text=True
    )
    assert output_of(process) == "True True\n"
