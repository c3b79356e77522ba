"""Each library's tables go in, and the command's table comes out."""

import datetime
import decimal
import os
import random
import uuid
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import entiflow
from entiflow import _native

os.environ["HF_HUB_OFFLINE"] = "1"
import datasets  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::entiflow.InputWarning")

FORMS = {
    "table": lambda table: table,
    "batch": lambda table: table.combine_chunks().to_batches()[0],
    "reader": lambda table: table.to_reader(max_chunksize=7),
    "batches": lambda table: iter(table.to_batches(max_chunksize=100)),
    "polars": pl.from_arrow,
    "lazy polars": lambda table: pl.from_arrow(table).lazy(),
    "pandas": lambda table: table.to_pandas(),
    "duckdb": lambda table: duckdb.from_arrow(table),
    "dataset": datasets.Dataset,
    "iterable dataset": lambda table: datasets.Dataset(table).to_iterable_dataset(),
    "dicts": lambda table: table.to_pylist(),
    "generator": lambda table: iter(table.to_pylist()),
    "dicts of numpy": lambda table: table.to_pandas().to_dict("records"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_commands_rows(command, scenes, tmp_path, form):
    table = pa.Table.from_pylist([row | {"rank": int(row["image_id"]) / 2} for row in scenes(1100)])
    pq.write_table(table, tmp_path / "in.parquet")
    expected = command.annotate("in.parquet")
    assert entiflow.annotate(FORMS[form](table)).to_pylist() == expected
    assert entiflow.stream(FORMS[form](table[:40]), workers=3).read_all().to_pylist() == expected[:40]
    assert entiflow.Annotator()(FORMS[form](table[1090:])).to_pylist() == expected[1090:]


@pytest.mark.parametrize("form", FORMS.keys() - {"batch", "iterable dataset"})
def test_no_rows_give_an_empty_scene_table(scenes, form):
    table = pa.Table.from_pylist(scenes(1))
    empty = entiflow.annotate(FORMS[form](table[:0]))
    assert empty.num_rows == 0 and empty.schema == entiflow.annotate(table).schema
    assert list(entiflow.Annotator().batches(FORMS[form](table[:0]))) == []


def test_other_columns_keep_their_types_and_are_not_copied(scenes):
    others = {
        "picture": pa.array([b"\xff" * 1000] * 3),
        "taken": pa.array([datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC)] * 3),
        "price": pa.array([decimal.Decimal("1.50")] * 3),
        "split": pa.array(["a", "b", "a"]).dictionary_encode(),
        "note": pa.array(["x", None, "a longer note than twelve bytes"], pa.string_view()),
        "token": pa.array([uuid.UUID(int=7).bytes] * 3, pa.uuid()),
        "tags": pa.array([{"a": 1}] * 3, pa.map_(pa.string(), pa.int8())),
    }
    table = pa.Table.from_pylist(scenes(3))
    for name, column in others.items():
        table = table.append_column(name, column)
    output = entiflow.annotate(table.append_column("facts", [["mine"] * 3]))
    assert output.select(list(others)) == table.select(list(others))
    assert output["facts_input"].to_pylist() == ["mine"] * 3
    assert output["picture"].chunk(0).buffers()[2].address == others["picture"].buffers()[2].address

    with pytest.warns(entiflow.SkippedRowWarning):
        output = entiflow.annotate(table.set_column(0, "image_id", [["a", None, "c"]]), on_error="skip")
    assert output.select(list(others)).to_pylist() == table.select(list(others)).to_pylist()[::2]


def test_a_dataset_keeps_its_order_its_classes_and_its_pictures():
    features = datasets.Features(
        image_id=datasets.Value("int64"),
        image=datasets.Image(),
        captions=datasets.List(datasets.Value("string")),
        objects={
            "bbox": datasets.List(datasets.List(datasets.Value("float32"))),
            "category": datasets.List(datasets.ClassLabel(names=["okapi", "dog"])),
        },
    )
    row = {"image": np.zeros((4, 4, 3), "uint8"), "captions": ["A dog looks at an okapi."]}
    row["objects"] = {"bbox": [[300, 200, 150, 120]], "category": [1]}
    dataset = datasets.Dataset.from_list([row | {"image_id": number} for number in range(20)], features).shuffle(3)
    with pytest.warns(entiflow.InputNote, match="`objects` as regions"):
        table = entiflow.annotate(dataset)
        mapped = dataset.with_format("arrow").map(entiflow.Annotator(), batched=True, batch_size=8, num_proc=None)
    assert table["image_id"].to_pylist() == [str(number) for number in dataset["image_id"]]
    entities = table["entities"][0].as_py()
    assert [(own["expected_category"], own["categories"]) for own in entities] == [("dog", ["dog"]), ("okapi", [])]
    assert datasets.Dataset(table)[0]["image"].size == (4, 4)
    assert mapped.with_format(None)[0]["entities"] == entities


def test_a_row_per_caption_is_grouped_and_an_annotator_will_not_guess():
    frame = pd.DataFrame({"image_id": [1, 2, 1], "caption": ["A dog runs.", "A cat sleeps.", "The dog barks."]})
    table = entiflow.annotate(frame)
    assert [(row["image_id"], len(row["captions"])) for row in table.to_pylist()] == [("1", 2), ("2", 1)]
    with pytest.raises(entiflow.InputError, match="in several rows"):
        entiflow.Annotator()(frame)
    with pytest.warns(entiflow.InputNote, match="the only one of its image"):
        assert entiflow.Annotator()(frame[1:2]) == table[1:]


def test_rows_without_ids_are_named_by_their_place_in_the_whole_table():
    with pytest.warns(entiflow.InputWarning, match="has no image_id"):
        table = entiflow.annotate([{"captions": ["A dog runs."]}] * 600)
    assert table["image_id"].to_pylist() == [str(number) for number in range(600)]


def test_dicts_may_differ_in_their_keys(scenes):
    rows = scenes(1030)
    rows[3]["image_id"] = 3
    rows[-1]["late"] = "kept"
    for form in (list, iter):
        table = entiflow.annotate(form(rows))
        assert table["late"].to_pylist() == [None] * 1029 + ["kept"] and table["image_id"][3].as_py() == "3"
    with pytest.raises(entiflow.InputError, match="`late` is string"):
        entiflow.stream(iter(rows)).read_all()
    assert entiflow.stream(reversed(rows)).read_all()["late"].null_count == 1029


def test_plain_dicts_get_the_types_that_pyarrow_infers():
    draw = random.Random(15)

    def maker(depth):
        kinds = [
            lambda: draw.choice([0, -5, 2**62]),
            lambda: draw.choice([0.5, 3, 2**53 + 1]),
            lambda: draw.choice(["", "café"]),
            lambda: draw.random() < 0.5,
            lambda: draw.choice([1, "one", 2**70, [], True]),
        ]
        if depth < 3:
            item, other = maker(depth + 1), maker(depth + 1)
            kinds += [lambda: [item() for _ in range(draw.randrange(3))], lambda: {"a": item(), "b": other()}] * 2
        kind = draw.choice(kinds)
        return lambda: None if draw.random() < 0.2 else kind()

    converted = 0
    for _ in range(300):
        makers = {"x": maker(1), "y": maker(1)}
        rows = [{key: make() for key, make in makers.items() if draw.random() < 0.9} for _ in range(4)]
        if (batch := _native.plain_batch(rows)) is not None:
            converted += 1
            assert batch == pa.RecordBatch.from_struct_array(pa.array(rows)), rows
    assert 100 < converted < 300


def test_duckdb_and_polars_read_a_stream(scenes):
    stream = entiflow.stream(scenes(600))
    assert duckdb.from_arrow(stream).aggregate("count(DISTINCT image_id)").fetchall() == [(600,)]
    assert pl.DataFrame(entiflow.stream(scenes(600)))["entities"].list.len().min() > 0


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("in.jsonl", "entiflow.read"),
        ({"captions": ["A dog."]}, r"\[scene\]"),
        (["A dog."], "a str is no scene"),
        (3, "int"),
        (pd.Series([1]), "a Series is no table"),
    ],
)
def test_what_is_no_table_is_refused(given, words):
    with pytest.raises(TypeError, match=words):
        entiflow.annotate(given)


def test_a_named_index_is_a_column():
    frame = pd.DataFrame({"image_id": [10, 20, 30], "rank": [1, 2, 3], "captions": [["A dog runs."]] * 3})
    for index in ("image_id", "rank", ["image_id", "rank"]):
        assert entiflow.annotate(frame.set_index(index)) == entiflow.annotate(frame)


def test_pyarrow_can_work_with_what_came_from_polars(tmp_path):
    frame = pl.DataFrame({"image_id": [2, 1], "captions": [["A dog runs."]] * 2, "tags": [["b"], ["a"]]})
    table = entiflow.annotate(frame.with_columns(split=pl.lit("val", pl.Categorical))).sort_by("image_id")
    pq.write_table(table, tmp_path / "out.parquet")
    assert table.to_pandas()["tags"].map(list).tolist() == [["a"], ["b"]]


def test_pictures_with_one_caption_each_need_no_names():
    features = datasets.Features(image=datasets.Image(), text=datasets.Value("string"))
    rows = [{"image": np.zeros((4, 4, 3), "uint8"), "text": text} for text in ("A dog runs.", "A cat naps.")]
    dataset = datasets.Dataset.from_list(rows, features)
    for annotate in (entiflow.annotate, entiflow.Annotator()):
        with pytest.warns(entiflow.InputWarning):
            output = datasets.Dataset(annotate(dataset))
        assert [(row["image_id"], row["entities"][0]["label"], row["image"].size) for row in output] == [
            ("0", "dog", (4, 4)),
            ("1", "cat", (4, 4)),
        ]


def test_dicts_may_hold_arrays_paths_and_cocos_annotations():
    row = {"image_id": "a", "file_name": "a.jpg", "captions": ["Two dogs run."]}
    boxes = [[300.0, 10.0, 90.0, 80.0], [20.0, 200.0, 95.0, 85.0]]
    expected = entiflow.annotate([row | {"regions": [{"bbox": box, "category": "dog"} for box in boxes]}])
    masks = [[[1.0, 2.0, 3.0]], {"counts": [1, 2], "size": [9, 9]}]
    annotations = [
        {"bbox": box, "category": "dog", "segmentation": mask} for box, mask in zip(boxes, masks, strict=True)
    ]
    with pytest.warns(entiflow.InputNote, match="segmentation"):
        assert entiflow.annotate([row | {"regions": annotations}]) == expected
    assert all("segmentation" in box for box in annotations)
    arrays = {"bbox": np.array(boxes), "category": ("dog", "dog")}
    assert entiflow.annotate([row | {"regions": arrays, "file_name": Path("a.jpg")}]) == expected
