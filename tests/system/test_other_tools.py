"""Files really written by pandas, Polars, DuckDB and PyArrow, and our output in their readers."""

import datetime
import decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def sql(source, target, query="SELECT * FROM scenes", options="FORMAT parquet"):
    duckdb.sql(f"COPY (WITH scenes AS (FROM '{source}') {query}) TO '{target}' ({options})")


def pandas_frame(source):
    return pd.read_json(source, lines=True, dtype={"image_id": str}, precise_float=True)


def arrow_with_odd_types(source, target):
    name, number = pa.dictionary(pa.int8(), pa.string()), pa.float32()
    region = [("region_id", pa.string()), *((side, number) for side in ("x", "y", "width", "height"))]
    schema = [
        ("image_id", pa.string_view()),
        ("file_name", pa.large_string()),
        ("image_width", pa.uint16()),
        ("image_height", pa.float64()),
        ("captions", pa.large_list(pa.struct([("text", pa.large_string()), ("caption_id", pa.binary())]))),
        ("regions", pa.list_(pa.struct([*region, ("category", name), ("crowd", pa.bool_())]), 3)),
    ]
    table = pa.Table.from_pylist(pl.read_ndjson(source).to_dicts(), pa.schema(schema))
    pq.write_table(table, target, use_compliant_nested_type=False, compression="gzip", row_group_size=1100)


DECIMALS = """SELECT * REPLACE (image_id::DECIMAL(20, 0) AS image_id, regions::STRUCT(region_id INT, x DECIMAL(6, 1),
    y DECIMAL(6, 1), width SMALLINT, height DECIMAL(6, 1), category VARCHAR, crowd TINYINT)[] AS regions) FROM scenes"""
PER_CAPTION = "SELECT * EXCLUDE captions, unnest(captions, recursive := true) FROM scenes"
WRITERS = {
    "pandas.parquet": lambda s, t: pandas_frame(s).astype({"file_name": "category"}).to_parquet(t),
    "pandas-floats.parquet": lambda s, t: pandas_frame(s).astype({"image_id": float}).to_parquet(t, compression="lz4"),
    "pandas-exploded.parquet": lambda s, t: pandas_frame(s).explode("captions").to_parquet(t, index=False),
    "pandas.json": lambda s, t: pandas_frame(s).to_json(t, orient="records"),
    "pandas.jsonl.gz": lambda s, t: pandas_frame(s).to_json(t, orient="records", lines=True),
    "polars.parquet": lambda s, t: pl.read_ndjson(s).cast({"file_name": pl.Categorical}).write_parquet(t),
    "polars.ndjson": lambda s, t: pl.read_ndjson(s).write_ndjson(t),
    "duckdb.parquet": sql,
    "duckdb-v2.parquet": lambda s, t: sql(s, t, options="FORMAT parquet, PARQUET_VERSION V2, COMPRESSION zstd"),
    "duckdb-decimals.parquet": lambda s, t: sql(s, t, DECIMALS),
    "duckdb-captions.parquet": lambda s, t: sql(s, t, PER_CAPTION),
    "duckdb.json": lambda s, t: sql(s, t, options="FORMAT json"),
    "arrow.parquet": arrow_with_odd_types,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_written_file_gives_the_clean_result(entiflow, tmp_path, name):
    entiflow.write_scenes("clean.jsonl", 1200)
    WRITERS[name](tmp_path / "clean.jsonl", tmp_path / name)
    assert decisions(entiflow.annotate(name)) == decisions(entiflow.annotate("clean.jsonl"))


def decisions(value):
    """Without the confidences, whose last digit depends on which scenes share a batch."""
    if isinstance(value, dict):
        return {key: decisions(item) for key, item in value.items() if "confidence" not in key and key != "support"}
    return [decisions(item) for item in value] if isinstance(value, list) else value


def test_other_columns_pass_through_under_one_schema(entiflow, tmp_path):
    rows = entiflow.write_scenes("unused.jsonl", 4)
    rows[1]["image_width"] = -1
    taken, price = datetime.datetime(2020, 1, 2, 3, 4, 5), decimal.Decimal("1.25")
    early = [row | {"rank": n, "taken": taken, "tags": ["a"], "solved": 1, "note": None} for n, row in enumerate(rows)]
    late = [rows[3] | {"rank": 3, "price": price, "tags": [], "note": "late", "jpeg": b"\xff\xd8"}]
    for folder in ("split=train", "split=val"):
        (tmp_path / "in" / folder).mkdir(parents=True)
    pl.DataFrame(early[:3]).cast({"rank": pl.Int8}).write_parquet(tmp_path / "in/split=train/0.parquet")
    pq.write_table(pa.Table.from_pylist(late), tmp_path / "in/split=val/0.parquet")

    columns = ["image_id", "split", "rank", "taken", "tags", "note", "price", "jpeg", "solved"]
    assert [[row[column] for column in columns] for row in entiflow.annotate("in")] == [
        ["0", "train", 0, taken, ["a"], None, None, None, "optimal"],
        ["2", "train", 2, taken, ["a"], None, None, None, "optimal"],
        ["3", "val", 3, None, [], "late", price, b"\xff\xd8", "optimal"],
    ]
    assert pl.read_parquet(tmp_path / "annotated/scenes")["rank"].to_list() == [0, 2, 3]

    pq.write_table(pa.Table.from_pylist([rows[0] | {"rank": "first"}]), tmp_path / "in/z.parquet")
    assert "in/z.parquet: its column `rank`" in entiflow("annotate", "in", "-o", "out", code=1)


def test_parquet_columns_can_be_mapped(entiflow, tmp_path):
    entiflow.write_scenes("clean.jsonl", 5)
    query = """SELECT image_id AS id, * EXCLUDE (image_id, captions),
        [{'caption_id': c.caption_id, 'raw': c.text} FOR c IN captions] AS sentences FROM scenes"""
    sql(tmp_path / "clean.jsonl", tmp_path / "theirs.parquet", query)
    (tmp_path / "map.toml").write_text("columns = { image_id = 'id', captions = 'sentences', text = 'raw' }")
    assert entiflow.annotate("theirs.parquet", "--pipeline", "map.toml") == entiflow.annotate("clean.jsonl")


def test_the_output_opens_everywhere_even_with_an_empty_part(entiflow, tmp_path):
    entiflow.write_scenes("b.jsonl", 20)
    (tmp_path / "a.jsonl").write_text('{"image_id": 1, "captions": [null]}\n')
    rows, table = entiflow.annotate("a.jsonl", "b.jsonl"), tmp_path / "annotated/scenes"
    assert pl.read_parquet(table).to_dicts() == rows
    assert list(pd.read_parquet(table)["image_id"]) == [row["image_id"] for row in rows]
    query = f"SELECT count(*) FROM '{table}/*.parquet', unnest(mentions) AS t(m) WHERE m.phrase = "
    query += "captions[m.caption_index + 1].text[m.char_start + 1 : m.char_end]"
    assert duckdb.sql(query).fetchall()[0][0] == sum(len(row["mentions"]) for row in rows) > 100


def test_an_update_from_pandas_keeps_values_exactly_or_refuses(entiflow, tmp_path):
    frame = pd.DataFrame(entiflow.write_scenes("in.jsonl", 3)).assign(votes=[1, 2, 3])
    frame.to_parquet(tmp_path / "in.parquet")
    entiflow.annotate("in.parquet")
    frame.assign(votes=[4.0, 5.0, 6.0]).iloc[[0, 2, 1]].to_parquet(tmp_path / "whole.parquet")
    frame.assign(votes=1.7).to_parquet(tmp_path / "fractions.parquet")
    entiflow("update", "annotated", "whole.parquet")
    assert "does not fit" in entiflow("update", "annotated", "fractions.parquet", code=1)
    assert [row["votes"] for row in entiflow.rows("annotated")] == [4, 5, 6]
