"""Columns that pass through keep their values and types, or the run says which cannot."""

import datetime
import json
import uuid

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MOMENT = datetime.datetime(2020, 1, 2, 3, 4, 5)
KEY = uuid.UUID(int=0x1234 << 100)
ZONED = pa.timestamp("us", "Asia/Tokyo")
COLUMNS = {
    "took": pa.array([datetime.timedelta(seconds=90)], pa.duration("ms")),
    "zoned": pa.array([MOMENT], ZONED),
    "zoned_seconds": pa.array([MOMENT], pa.timestamp("s", "Europe/Paris")),
    "nested": pa.array([[{"at": MOMENT}]], pa.list_(pa.struct([("at", ZONED)]))),
    "mapped": pa.array([[("at", MOMENT)]], pa.map_(pa.string(), ZONED)),
    "clock": pa.array([MOMENT.time()], pa.time32("s")),
    "day": pa.array([MOMENT.date()], pa.date64()),
    "token": pa.array([KEY.bytes], pa.uuid()),
    "details": pa.array(['{"a": 1}'], pa.json_()),
    "huge": pa.array([2**64 - 1], pa.uint64()),
}


def write(path, columns, image_id="1", caption="A dog on a bench.", **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({"image_id": [image_id], "captions": [[caption]]} | columns), path, **options)


def described(path):
    """As PyArrow and DuckDB see them."""
    types = duckdb.sql(f"SELECT {', '.join(COLUMNS)} FROM '{path}'").types
    table = pq.read_table(path, columns=list(COLUMNS))
    return [str(field.type).replace("item", "element") for field in table.schema], table.to_pylist(), types


def test_types_last_through_a_run_an_update_and_the_exports(entiflow, tmp_path):
    write(tmp_path / "in.parquet", COLUMNS)
    write(tmp_path / "changed.parquet", COLUMNS, caption="Two cats.")
    expected = described(tmp_path / "in.parquet")
    assert "warning" not in entiflow.start("annotate", "in.parquet", "-o", "out").communicate()[1]
    assert described(*tmp_path.glob("out/scenes/*")) == expected
    entiflow("update", "out", "changed.parquet")
    entiflow("export", "out", "--format", "tables", "-o", "tables")
    assert described(*tmp_path.glob("out/scenes/*")) == expected == described(*tmp_path.glob("tables/images/*"))
    line = json.loads(entiflow("export", "out", "--format", "jsonl", "-o", "-"))
    assert line["nested"] == [{"at": "2020-01-02T03:04:05Z"}] and line["captions"][0]["text"] == "Two cats."
    assert line["token"] == str(KEY)


def test_a_date_that_cannot_be_printed_is_no_text_in_an_export(entiflow, tmp_path):
    write(tmp_path / "in.parquet", {"until": pa.array([2**63 - 1], pa.timestamp("us"))})
    entiflow("annotate", "in.parquet", "-o", "out")
    assert "`until` has a date" in entiflow("export", "out", "--format", "jsonl", "-o", "rows.jsonl", code=1)


@pytest.mark.parametrize("notes_its_schema", [False, True])
def test_sparks_timestamps_keep_their_centuries(entiflow, tmp_path, notes_its_schema):
    ends = [datetime.datetime(9999, 12, 31, 23, 59, 59, 999999), datetime.datetime(1500, 1, 1)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": notes_its_schema}
    write(tmp_path / "in.parquet", {"until": ends[:1], "ends": [ends]}, **options)
    (row,) = entiflow.annotate("in.parquet")
    assert (row["until"], row["ends"]) == (ends[0], ends)


def test_an_interval_is_kept_or_refused(entiflow, tmp_path):
    for name, interval in [("days", "3 days 4 seconds"), ("months", "2 months 3 days")]:
        query = f"SELECT '{KEY}'::UUID AS image_id, ['A dog.'] AS captions, [INTERVAL '{interval}'] AS waits"
        duckdb.sql(f"COPY ({query}) TO '{tmp_path / name}.parquet' (COMPRESSION brotli)")
    entiflow("annotate", "days.parquet", "-o", "out")
    rows = duckdb.sql(f"SELECT image_id, waits FROM '{tmp_path}/out/scenes/*.parquet'").fetchall()
    assert rows == [(str(KEY), [datetime.timedelta(days=3, seconds=4)])]
    assert "`waits` has intervals of months" in entiflow("annotate", "months.parquet", "-o", "other", code=1)


def test_files_that_differ_in_a_type_change_no_value(entiflow, tmp_path):
    write(tmp_path / "in/0.parquet", {"n": [0.5], "at": pa.array([MOMENT], pa.timestamp("ms", "UTC"))})
    write(tmp_path / "in/1.parquet", {"n": [2**53], "at": COLUMNS["zoned"]}, "2")
    said = entiflow.start("annotate", "in", "-o", "out").communicate()[1]
    assert "`n` is Int64, but Float64" in said and "`at` is" in said
    instant = MOMENT.replace(tzinfo=datetime.UTC)
    assert [(row["n"], row["at"]) for row in entiflow.rows("out")] == [(0.5, instant), (2**53, instant)]
    write(tmp_path / "in/2.parquet", {"n": [2**53 + 1]}, "3")
    assert "2.parquet: its column `n` has a value" in entiflow("annotate", "in", "-o", "other", code=1)


def test_a_type_that_cannot_be_kept_is_named(entiflow, tmp_path):
    columns = {"split": pa.array(["val"]).dictionary_encode(), "vector": pa.array([[1, 2]], pa.list_(pa.int8(), 2))}
    write(tmp_path / "in.parquet", columns)
    said = entiflow.start("annotate", "in.parquet", "-o", "out").communicate()[1]
    assert all(f"`{name}` passes through as" in said for name in columns)
    assert [(row["split"], row["vector"]) for row in entiflow.rows("out")] == [("val", [1, 2])]


def test_a_rows_fault_is_told_in_our_own_words(entiflow, tmp_path):
    pq.write_table(pa.table({"image_id": [1], "caption": [{"en": "A dog."}]}), tmp_path / "in.parquet")
    assert "row 1: a caption has no `text`" in entiflow("annotate", "in.parquet", "-o", "out", code=3)


def test_a_page_that_fails_its_checksum_is_an_error(entiflow, tmp_path):
    path = tmp_path / "in.parquet"
    write(path, {}, write_page_checksum=True, compression="none", write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"A dog", b"A hog"))
    said = entiflow("annotate", path, "-o", "out", code=1)
    assert "checksum" in said and "Parquet error" not in said
