"""Writes the scenes of scenes.jsonl into a folder, in each form that docs/inputs.md has a command or a recipe for.

python examples/write_inputs.py FOLDER
"""

import csv
import json
import sys
import tarfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

Record = dict[str, Any]

LINES = Path(__file__).with_name("scenes.jsonl").read_text().splitlines()
SCENES: list[Record] = [json.loads(line) | {"image_id": number} for number, line in enumerate(LINES, 1)]
CAPTIONS = [(scene, text) for scene in SCENES for text in scene["captions"]]
BOXES = [(scene, region) for scene in SCENES for region in scene["regions"]]
# With COCO's own ids.
CATEGORIES = {"person": 1, "bench": 15, "cat": 17, "dog": 18, "zebra": 24, "giraffe": 25, "umbrella": 28}
CATEGORIES |= {"frisbee": 34, "cup": 47, "banana": 52, "orange": 55, "chair": 62, "laptop": 73}
CLASSES = list(CATEGORIES)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_json(path: Path, value: object) -> None:
    write(path, json.dumps(value))


def write_lines(path: Path, rows: Iterable[Record]) -> None:
    write(path, "".join(json.dumps(row) + "\n" for row in rows))


def write_sheet(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, "excel-tab" if path.suffix == ".tsv" else "excel").writerows([header.split(), *rows])


def stem(scene: Record) -> str:
    return Path(scene["file_name"]).stem


def size(scene: Record) -> Record:
    return {"width": scene["image_width"], "height": scene["image_height"]}


def image(scene: Record) -> Record:
    return {"id": scene["image_id"], "file_name": scene["file_name"]} | size(scene)


def xywh(region: Record) -> list[float]:
    return [region[side] for side in ("x", "y", "width", "height")]


def xyxy(region: Record) -> list[float]:
    x, y, width, height = xywh(region)
    return [x, y, x + width, y + height]


def yolo(scene: Record, region: Record) -> list[float]:
    x, y, width, height = xywh(region)
    across, down = size(scene).values()
    return [(x + width / 2) / across, (y + height / 2) / down, width / across, height / down]


def coco_box(region: Record) -> Record:
    return {"bbox": xywh(region), "category_id": CATEGORIES[region["category"]]}


def numbered(records: Iterable[Record]) -> list[Record]:
    return [{"id": number} | record for number, record in enumerate(records, 1)]


def write_coco(folder: Path) -> None:
    listing = {"images": [image(scene) for scene in SCENES]}
    categories = {"categories": [{"id": number, "name": name} for name, number in CATEGORIES.items()]}
    captions = [{"image_id": scene["image_id"], "caption": text} for scene, text in CAPTIONS]
    boxes = [{"image_id": scene["image_id"]} | coco_box(region) for scene, region in BOXES]
    segments = [{"image_id": s["image_id"], "segments_info": numbered(map(coco_box, s["regions"]))} for s in SCENES]
    doubtful = {"image_id": 1, "category_id": 18, "bbox": [5, 5, 50, 50], "score": 0.2}
    write_json(folder / "captions.json", listing | {"annotations": numbered(captions)})
    write_json(folder / "instances.json", listing | categories | {"annotations": numbered(boxes)})
    write_json(folder / "panoptic.json", listing | categories | {"annotations": segments})
    write_json(folder / "caption_results.json", captions)
    write_json(folder / "detections.json", [box | {"score": 0.9} for box in boxes] + [doubtful])


def write_other_captions(folder: Path) -> None:
    def karpathy(scene: Record) -> Record:
        sentences = [{"raw": text, "tokens": text.lower().split()} for text in scene["captions"]]
        return {"cocoid": scene["image_id"], "filename": scene["file_name"], "split": "val", "sentences": sentences}

    write_json(folder / "dataset_coco.json", {"images": [karpathy(scene) for scene in SCENES], "dataset": "coco"})
    narrative = {"dataset_id": "mscoco_val2017", "annotator_id": 7, "traces": [[{"x": 0.1, "y": 0.2, "t": 0.5}]]}
    rows = (narrative | {"image_id": str(scene["image_id"]), "caption": text} for scene, text in CAPTIONS)
    write_lines(folder / "narratives.jsonl", rows)
    tokens = (f"{s['file_name']}#{at}\t{text}\n" for s in SCENES for at, text in enumerate(s["captions"]))
    write(folder / "captions.token", "".join(tokens))

    entries: list[Record] = []
    boxes: list[Record] = []
    for number, (scene, text) in enumerate(CAPTIONS):
        entries.append(image(scene) | {"id": number, "caption": text, "original_img_id": scene["image_id"]})
        boxes += [{"image_id": number, "bbox": xywh(region), "category_id": 1} for region in scene["regions"]]
    categories = [{"id": 1, "name": "object"}]
    write_json(folder / "mdetr.json", {"images": entries, "annotations": numbered(boxes), "categories": categories})


def write_tables(folder: Path) -> None:
    write_sheet(folder / "captions.csv", "image caption", ([scene["file_name"], text] for scene, text in CAPTIONS))
    rows = ([s["file_name"], *size(s).values(), region["category"], *xyxy(region)] for s, region in BOXES)
    write_sheet(folder / "boxes.tsv", "filename width height class xmin ymin xmax ymax", rows)
    answers = ({"photo": scene["file_name"], "answer": text} for scene, text in CAPTIONS)
    write_lines(folder / "answers.jsonl", answers)

    def hugging_face(scene: Record) -> Record:
        labels = [CLASSES.index(region["category"]) for region in scene["regions"]]
        objects = {"bbox": [xyxy(region) for region in scene["regions"]], "category": labels}
        return {"image_id": scene["image_id"], "objects": objects} | size(scene)

    label = {"_type": "ClassLabel", "names": CLASSES}
    features = {"objects": {"_type": "Sequence", "feature": {"category": label}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(list(map(hugging_face, SCENES)), metadata=metadata), folder / "objects.parquet")


def write_downloads(folder: Path) -> None:
    """img2dataset's shards, as files and as WebDataset's tar."""
    shard = folder / "downloads/00000"
    rows = [
        {"key": f"{at:09}", "caption": s["captions"][0], "status": "success"} | size(s) for at, s in enumerate(SCENES)
    ]
    for row in rows:
        write(shard / f"{row['key']}.txt", row["caption"])
        write_json(shard / f"{row['key']}.json", row)
        Image.new("RGB", (row["width"], row["height"])).save(shard / f"{row['key']}.jpg")
    pq.write_table(pa.Table.from_pylist(rows), shard.with_suffix(".parquet"))
    write_json(shard.with_name("00000_stats.json"), {"count": len(rows), "successes": len(rows)})
    with tarfile.open(folder / "00000.tar", "w") as archive:
        for path in sorted(shard.iterdir()):
            archive.add(path, path.name)


def write_labels(folder: Path) -> None:
    """YOLO's and Pascal VOC's."""
    write(folder / "yolo/classes.txt", "\n".join(CLASSES) + "\n")
    for scene in SCENES:
        lines = ([CLASSES.index(region["category"]), *yolo(scene, region)] for region in scene["regions"])
        write(folder / f"yolo/labels/{stem(scene)}.txt", "".join(" ".join(map(str, line)) + "\n" for line in lines))
        objects = ""
        for region in scene["regions"]:
            left, top, right, bottom = xyxy(region)
            corners = f"<xmin>{left + 1}</xmin><ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
            objects += f"<object><name>{region['category']}</name><bndbox>{corners}</bndbox></object>"
        name = f"<filename>{scene['file_name']}</filename>"
        write(folder / f"voc/{stem(scene)}.xml", f"<annotation>{name}{objects}</annotation>")


def write_other_layouts(folder: Path) -> None:
    def described(scene: Record) -> Record:
        regions = [{"phrase": text, "x": 0, "y": 0} | size(scene) for text in scene["captions"]]
        return {"id": scene["image_id"], "regions": regions}

    def with_objects(scene: Record) -> Record:
        objects = [dict(zip("xywh", xywh(r), strict=True)) | {"names": [r["category"]]} for r in scene["regions"]]
        return {"image_id": scene["image_id"], "objects": objects}

    def chat(scene: Record, text: str) -> Record:
        turns = [{"from": "human", "value": "<image>\nDescribe the picture."}, {"from": "gpt", "value": text}]
        return {"image": scene["file_name"], "conversations": turns}

    write_json(folder / "genome/region_descriptions.json", [described(scene) for scene in SCENES])
    write_json(folder / "genome/objects.json", [with_objects(scene) for scene in SCENES])
    write_json(folder / "genome/image_data.json", [{"image_id": s["image_id"]} | size(s) for s in SCENES])
    write_json(folder / "chat.json", [chat(scene, text) for scene, text in CAPTIONS])
    deleted = SCENES[0] | {"image_id": 99}
    deltalake.write_deltalake(folder / "lake", pa.Table.from_pylist([*SCENES, deleted]))
    deltalake.DeltaTable(folder / "lake").delete("image_id = 99")


if __name__ == "__main__":
    for writer in (write_coco, write_other_captions, write_tables, write_downloads, write_labels, write_other_layouts):
        writer(Path(sys.argv[1]))
