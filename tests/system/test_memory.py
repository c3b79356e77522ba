"""Wide rows and oversized input, under a cap on memory."""

import gzip
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MOST_MEGABYTES = 800


@pytest.fixture
def capped(entiflow, tmp_path):
    """The light build, whose peak resident memory has to stay under the cap.

    Its address space would be no measure: that differs by half from run to run, as the allocator never returns any.
    """
    entiflow.binary = os.environ["ENTIFLOW_LIGHT"]
    peak = tmp_path / "peak"
    measure = ["time", "--quiet", "--format=%M", f"--output={peak}"]
    spare_the_machine = ["prlimit", f"--data={4 << 30}"]

    def run(*arguments, **options):
        output = entiflow(*arguments, prefix=measure + spare_the_machine, **options)
        assert int(peak.read_text()) < MOST_MEGABYTES << 10, arguments
        return output

    return run


def write_pictures(path, ids, picture, caption):
    schema = pa.schema({"image_id": pa.string(), "captions": pa.list_(pa.string()), "picture": pa.binary()})
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, len(ids), 25):
            rows = [{"image_id": str(n), "captions": [caption], "picture": picture()} for n in ids[start : start + 25]]
            writer.write_table(pa.Table.from_pylist(rows, schema))


def test_rows_with_whole_pictures(capped, tmp_path):
    draw = random.Random(1)

    def pictures():
        """Each differs, and packs to next to nothing."""
        return draw.randbytes(8) * 275_000

    write_pictures(tmp_path / "old.parquet", range(450), pictures, "A dog.")
    write_pictures(tmp_path / "new.parquet", range(300, 750), pictures, "A cat.")
    capped("annotate", "old.parquet", "-o", "out", "--workers", 2)
    capped("update", "out", "new.parquet", "--snapshot", "--workers", 2)
    capped("export", "out", "--format", "tables", "-o", "tables")

    def contents(path):
        files = sorted(path.glob("*.parquet")) if path.is_dir() else [path]
        batches = (
            batch for file in files for batch in pq.ParquetFile(file).iter_batches(10, columns=["image_id", "picture"])
        )
        return {row["image_id"]: hash(row["picture"]) for batch in batches for row in batch.to_pylist()}

    assert contents(tmp_path / "tables/images") == contents(tmp_path / "new.parquet")


def test_one_picture_repeated_in_every_captions_row(capped, entiflow, tmp_path):
    """Parquet stores it once, so the file is tiny."""
    picture = pa.DictionaryArray.from_arrays([0] * 11_000, [random.Random(1).randbytes(200_000)])
    rows = {"image_id": [number // 5 for number in range(11_000)], "caption": ["A dog."] * 11_000, "picture": picture}
    pq.write_table(pa.table(rows), tmp_path / "in.parquet")
    capped("annotate", "in.parquet", "-o", "out", "--workers", 2)
    assert entiflow.json("stats", "out")["images"] == 2200


def test_input_past_a_limit_is_refused_before_it_is_held(capped, tmp_path):
    def write_regions(rows, regions):
        sides = pa.array([1.0] * regions)
        one = pa.ListArray.from_arrays(
            [0, regions], pa.StructArray.from_arrays([sides] * 4, ["x", "y", "width", "height"])
        )
        table = {
            "image_id": list(range(rows)),
            "captions": [["A dog."]] * rows,
            "regions": pa.chunked_array([one] * rows),
        }
        pq.write_table(pa.table(table), tmp_path / "regions.parquet")

    write_regions(1000, 20_000)
    assert "past any limit" in capped("annotate", "regions.parquet", "-o", "many", "--workers", 2, code=3)
    write_regions(1, 5_000_000)
    assert "the limit is 128" in capped("annotate", "regions.parquet", "-o", "one", code=1)

    (tmp_path / "line.jsonl").write_text(json.dumps({"image_id": 1, "captions": [], "regions": [{}] * 2_000_000}))
    assert "past any limit" in capped("annotate", "line.jsonl", "-o", "line", "--max-rejects", 0, code=3)

    spaces = gzip.compress(b" " * (64 << 20)) * 40
    for start, words in [(b"", "are blank"), (b"[", "unpacks to over"), (b'{"images": [', "unpacks to over")]:
        (tmp_path / "spaces.json.gz").write_bytes(gzip.compress(start) + spaces)
        assert words in capped("annotate", "spaces.json.gz", "-o", "spaces", code=1)
