"""Real corpora in other tools' forms, and their exports against what the trainers' loaders need."""

import csv
import json
import os
from pathlib import Path

import loaders
import pytest

SHARED = Path(os.environ["SHARED"]).resolve()
CAPTIONS, INSTANCES = (SHARED / "data/coco-val2017" / name for name in ("captions.json", "instances.json"))


def test_val2017_exports_suit_their_loaders(entiflow, tmp_path):
    rows = entiflow.annotate(CAPTIONS, INSTANCES)
    for name in ("odvg", "mdetr", "coco-entities"):
        entiflow("export", "annotated", "--format", name, "-o", name)
    expected = loaders.groundings(rows)
    assert len(expected) > 50_000 and loaders.mdetr(tmp_path / "mdetr") == expected

    def is_thick(box):
        return min(box[2] - box[0], box[3] - box[1]) >= 1

    stripped = {(name, caption.strip(), phrase, box) for name, caption, phrase, box in expected if is_thick(box)}
    assert loaders.odvg(tmp_path / "odvg") == stripped
    # Its boxes go by class, so two chunks of one class share theirs.
    found = {(name, box) for name, _, _, box in loaders.coco_entities(tmp_path / "coco-entities", rows)}
    assert found == {(name, box) for name, _, _, box in expected}


def by_image(rows):
    def meaning(row):
        boxes = [[round(region[side], 4) for side in ("x", "y", "width", "height")] for region in row["regions"]]
        return [caption["text"] for caption in row["captions"]], boxes, [r["category"] for r in row["regions"]]

    return {row["image_id"]: meaning(row) for row in rows}


def corners(x, y, width, height, _):
    return [x, y, x + width, y + height]


def yolo(x, y, width, height, image):
    across, down = image["width"], image["height"]
    return [(x + width / 2) / across, (y + height / 2) / down, width / across, height / down]


def percent(x, y, width, height, image):
    return [
        100 * x / image["width"],
        100 * y / image["height"],
        100 * width / image["width"],
        100 * height / image["height"],
    ]


def centres(x, y, width, height, _):
    return [x + width / 2, y + height / 2, width, height]


@pytest.mark.parametrize(
    ("convert", "flags"),
    [
        (corners, ["--boxes", "xyxy"]),
        (centres, ["--boxes", "cxcywh"]),
        (yolo, ["--boxes", "cxcywh", "--box-units", "fraction"]),
        (percent, ["--box-units", "percent"]),
    ],
)
def test_val2017_as_a_sheet_and_a_detectors_results(entiflow, tmp_path, convert, flags):
    instances = json.loads(INSTANCES.read_text())
    images = {image["id"]: image for image in instances["images"]}
    results = [box | {"bbox": convert(*box["bbox"], images[box["image_id"]])} for box in instances["annotations"]]
    (tmp_path / "results.json").write_text(json.dumps(results))
    with (tmp_path / "captions.csv").open("w", newline="", encoding="utf-8-sig") as file:
        sheet = csv.writer(file, delimiter=";")
        sheet.writerow(["Image ID", "Width", "Height", "Caption"])
        for caption in json.loads(CAPTIONS.read_text())["annotations"]:
            image = images[caption["image_id"]]
            sheet.writerow([image["id"], image["width"], image["height"], caption["caption"]])

    inputs = ["captions.csv", "results.json"]
    assert " ".join(flags[:1]) in entiflow("annotate", *inputs, "-o", "unsaid", code=1)
    assert by_image(entiflow.annotate(*inputs, *flags)) == by_image(entiflow.annotate(CAPTIONS, INSTANCES))
