"""Joins the stored model-made labels with COCO's captions and boxes, into a gold scene table.

    coco_labels.py SCENES.jsonl LABELS.jsonl > gold.jsonl

The labels hold spans and ids only, since the captions are not ours to copy.
"""

import json
import sys
from pathlib import Path
from typing import Any


def rows(path: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def labelled(scene: dict[str, Any], labels: dict[str, Any]) -> dict[str, Any]:
    region_index = {region["region_id"]: index for index, region in enumerate(scene["regions"])}
    mentions = [
        {"caption_index": index, "char_start": start, "char_end": end, "entity_index": entity}
        | {"phrase": caption["text"][start:end]}
        for index, caption in enumerate(scene["captions"])
        for start, end, entity in labels["mentions"][caption["caption_id"]]
    ]
    entities = [
        {"type": kind, "links": [{"region_index": region_index[region]} for region in regions]}
        for kind, *regions in labels["entities"]
    ]
    relations = [{"kind": "subset", "source": source, "target": target} for source, target in labels["subsets"]]
    return scene | {"mentions": mentions, "entities": entities, "relations": relations}


def main(scenes_path: str, labels_path: str) -> None:
    scenes = {scene["image_id"]: scene for scene in rows(scenes_path)}
    for labels in rows(labels_path):
        print(json.dumps(labelled(scenes[labels["image_id"]], labels)))


if __name__ == "__main__":
    main(*sys.argv[1:])
