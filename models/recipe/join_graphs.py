"""Joins model-labelled scene graphs with their sentences, as the CSV that `entiflow train` and `entiflow eval` read.

    join_graphs.py DATA_FOLDER LABELS.jsonl > graphs.csv

A label names its sentence by corpus, image, caption and characters.
"""

import csv
import gzip
import json
import sys
from pathlib import Path

CORPORA = {"coco-more": "coco-more/scenes.jsonl.gz", "long-captions": "long-captions/unlabelled.jsonl.gz"}


def captions_by_image(path: Path) -> dict[str, list[str]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return {
            scene["image_id"]: [caption["text"] for caption in scene["captions"]] for scene in map(json.loads, file)
        }


def main(data: str, labels: str) -> None:
    corpora = {name: captions_by_image(Path(data, path)) for name, path in CORPORA.items()}
    out = csv.writer(sys.stdout)
    out.writerow(["caption", "scene_graph"])
    for label in map(json.loads, Path(labels).read_text(encoding="utf-8").splitlines()):
        caption, start, end = label["span"]
        out.writerow([corpora[label["corpus"]][label["image_id"]][caption][start:end], label["graph"]])


if __name__ == "__main__":
    main(*sys.argv[1:])
