"""`read` and `audit`, beside the command."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import entiflow

REPOSITORY = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("ignore::entiflow.InputWarning")


@pytest.fixture
def files(tmp_path, monkeypatch):
    subprocess.run([sys.executable, REPOSITORY / "examples/write_inputs.py", tmp_path], check=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("names", "flags", "options"),
    [
        ("captions.json instances.json", "", {}),
        ("captions.csv boxes.tsv", "", {}),
        ("dataset_coco.json instances.json", "--pipeline flickr30k", {"pipeline": "flickr30k"}),
        ("downloads", "", {}),
        ("captions.json detections.json", "--min-score 0.01", {"min_score": 0.01}),
        ("captions.json objects.parquet", "--boxes xyxy", {"boxes": "xyxy"}),
        (
            "answers.jsonl instances.json",
            "--column file_name=photo --column captions=answer",
            {"columns": {"file_name": "photo", "captions": "answer"}},
        ),
    ],
)
def test_files_give_the_commands_rows(command, files, names, flags, options):
    expected = command.annotate(*names.split(), *flags.split())
    pipeline = options.get("pipeline", "coco")
    assert entiflow.annotate(entiflow.read(*names.split(), **options), pipeline=pipeline).to_pylist() == expected
    # Nothing is converted twice.
    assert entiflow.annotate(entiflow.read(*names.split(), **options), **options).to_pylist() == expected


def test_a_low_min_score_reaches_the_annotator(tmp_path):
    box = {"x": 300, "y": 9, "width": 200, "height": 200, "category": "dog", "score": 0.05}
    rows = [{"image_id": "a", "captions": ["A dog runs."], "regions": [box]}]
    assert entiflow.annotate(entiflow.read(rows))["entities"][0][0]["categories"].as_py() == []
    assert entiflow.annotate(entiflow.read(rows, min_score=0.01))["entities"][0][0]["categories"].as_py() == ["dog"]


def test_a_form_that_comes_too_late_is_refused(files):
    with pytest.raises(entiflow.InputError, match="read these boxes already"):
        entiflow.annotate(entiflow.read("captions.json", "instances.json"), boxes="xyxy")


def test_a_frame_of_captions_joins_a_file_of_boxes(command, files):
    table = entiflow.annotate(entiflow.read(pd.read_csv("captions.csv"), Path("instances.json")))
    assert table.drop_columns("image").to_pylist() == command.annotate("captions.csv", "instances.json")


def test_a_bad_line_is_named_or_skipped(command, tmp_path):
    command.write_scenes("in.jsonl", 3000)
    path = tmp_path / "in.jsonl"
    lines = path.read_text().splitlines()
    lines[2900] = json.dumps({"image_id": "odd", "captions": ["A dog."], "image_width": "wide"})
    path.write_text("\n".join(lines))
    with pytest.raises(entiflow.SceneError, match="in.jsonl, line 2901, image odd: .*image_width"):
        entiflow.annotate(entiflow.read(path))
    with pytest.warns(entiflow.SkippedRowWarning, match="line 2901"):
        assert entiflow.read(path, on_error="skip").read_all().num_rows == 2999


def test_a_file_that_cannot_be_read_fails_at_once(tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    for name, words in [("missing.json", "no such file"), ("cut.parquet", "truncated")]:
        with pytest.raises(entiflow.InputError, match=f"{name}: {words}"):
            entiflow.read(tmp_path / name)


def test_an_audit_is_the_commands_and_goes_by_the_inputs_categories(command, files):
    command("annotate", "captions.json", "instances.json", "-o", "out")
    figures = command.json("audit", "out")
    text = command("audit", "out", "-o", "captions.parquet")
    table = entiflow.annotate(entiflow.read("captions.json", "instances.json"))
    for audited in (table, "out"):
        audit = entiflow.audit(audited)
        assert audit.figures == figures and not figures["assumes_coco"]
        assert str(audit).strip() == text.strip()
        assert audit.captions.to_pylist() == pq.read_table("captions.parquet").to_pylist()

    names = [category["name"] for category in json.loads(Path("instances.json").read_text())["categories"]]
    for frame in (table.to_pandas(), pl.from_arrow(table), table.to_pylist()):
        assert entiflow.audit(frame, categories=names).figures == figures
    assert entiflow.audit(table[:0]).captions.num_rows == 0
    with pytest.raises(entiflow.InputError, match="not annotated"):
        entiflow.audit(entiflow.read("captions.json"))


def test_boxes_that_were_read_are_not_converted_again_in_a_join(files):
    boxes = entiflow.read("captions.json", "instances.json").read_all().drop_columns(["captions", "mentions"])
    with pytest.raises(entiflow.InputError, match="read these boxes already"):
        entiflow.read("captions.csv", boxes, boxes="xyxy")
    assert not entiflow.audit(entiflow.annotate(entiflow.read("captions.csv", boxes))).figures["assumes_coco"]


def test_a_spent_reader_says_so(files):
    scenes = entiflow.read("captions.json", "instances.json")
    assert entiflow.annotate(scenes).num_rows == 4
    with pytest.warns(entiflow.InputWarning, match="only once"):
        entiflow.annotate(scenes)
