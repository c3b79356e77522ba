"""Stores an unfinished run of the last release whose built-in model had no parser, and whose table was version 1.

python3 tests/released/freeze_model2.py PATH/TO/RELEASED/entiflow tests/released/v1-model2
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

BINARY, FOLDER = sys.argv[1], Path(sys.argv[2])
# So many that the second file is a unit of its own.
FILLERS = 1022
CAPTIONS = ["Two dogs chase a frisbee.", "A man in a hat rides a horse. He waves.", "The left dog.", "A red bus."]


def entiflow(command):
    subprocess.run([BINARY, *command.split()], cwd=FOLDER, check=True)


def write(name, rows):
    pq.write_table(pa.Table.from_pylist(rows), FOLDER / name, compression="zstd")


def scene(number, caption):
    boxes = [{"x": x, "y": 40.0, "width": 150.0, "height": 120.0, "category": "dog"} for x in (10.0, 300.0)]
    return {"image_id": str(number), "captions": [caption], "regions": boxes, "facts": "the input's own"}


(FOLDER / "expected").mkdir(parents=True)
write("first.parquet", [scene(number, "A dog.") for number in range(FILLERS)])
write("second.parquet", [scene(number, caption) for number, caption in enumerate(CAPTIONS, FILLERS)])
entiflow("annotate first.parquet second.parquet -o unfinished --shard 0/2")
entiflow("annotate second.parquet -o scratch")
entiflow("export scratch --format jsonl -o expected/resumed.jsonl")
shutil.rmtree(FOLDER / "scratch")
