"""Joins stored model-made labels with a corpus's captions and boxes, into a gold scene table.

    join_labels.py SCENES.jsonl[.gz] LABELS.jsonl... > gold.jsonl

The labels hold spans and ids only, since the corpora's captions are not ours to copy. Labels with a `text`
are of a caption that a model wrote for the boxes, which takes the place of the scene's own.
"""

import gzip
import json
import sys
from typing import Any


def rows(path: str) -> list[dict[str, Any]]:
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def labelled(scene: dict[str, Any], labels: dict[str, Any]) -> dict[str, Any]:
    """Captions and boxes go by their ids where the corpus has any, and else by their positions."""
    captions = [{"text": labels["text"]}] if "text" in labels else scene["captions"]
    region_index = {region.get("region_id", index): index for index, region in enumerate(scene["regions"])}
    mentions = [
        {"caption_index": index, "char_start": start, "char_end": end, "entity_index": entity}
        | {"phrase": caption["text"][start:end]}
        for index, caption in enumerate(captions)
        for start, end, entity in labels["mentions"][caption.get("caption_id", index)]
    ]
    entities = [
        {"type": kind, "links": [{"region_index": region_index[region]} for region in regions]}
        for kind, *regions in labels["entities"]
    ]
    relations = [{"kind": "subset", "source": source, "target": target} for source, target in labels["subsets"]]
    return scene | {"captions": captions, "mentions": mentions, "entities": entities, "relations": relations}


def main(scenes_path: str, *labels_paths: str) -> None:
    scenes = {scene["image_id"]: scene for scene in rows(scenes_path)}
    for path in labels_paths:
        for labels in rows(path):
            print(json.dumps(labelled(scenes[labels["image_id"]], labels)))


if __name__ == "__main__":
    main(*sys.argv[1:])
