"""What each trainer's loader needs of an export. Each function returns its (file, caption, phrase, box) groundings."""

import json

from pycocotools.coco import COCO


def rounded(box):
    return tuple(round(edge, 2) for edge in box)


def odvg(path):
    """For Open-GroundingDino's datasets/odvg.py, and mmdetection's ODVGDataset and its text transforms."""
    found = set()
    for line in map(json.loads, path.read_text().split("\n")[:-1]):
        caption, regions = line["grounding"]["caption"], line["grounding"]["regions"]
        assert regions, "both fail on a caption with no box"
        for region in regions:
            # Open-GroundingDino pairs a region's one box with its one phrase.
            left, top, right, bottom = region["bbox"]
            # mmdetection drops other boxes.
            assert 0 <= left <= right - 1 < line["width"] and 0 <= top <= bottom - 1 < line["height"]
            ((start, end),) = region["tokens_positive"]
            assert caption.lower().strip()[start:end] == region["phrase"].lower() != ""
            found.add((line["filename"], caption, region["phrase"], rounded(region["bbox"])))
    return found


def mdetr(path):
    """For MDETR's datasets/mixed.py and its ConvertCocoPolysToMask."""
    coco, found = COCO(path), set()
    assert all(image["data_source"] == "coco" and isinstance(image["caption"], str) for image in coco.imgs.values())
    for box in coco.anns.values():
        image = coco.imgs[box["image_id"]]
        x, y, width, height = box["bbox"]
        assert box["area"] > 0 and box["iscrowd"] in (0, 1) and box["category_id"] in coco.cats
        for start, end in box["tokens_positive"]:
            assert [[start, end]] in image["tokens_positive_eval"]
            caption = image["caption"]
            found.add((image["file_name"], caption, caption[start:end], rounded([x, y, x + width, y + height])))
    return found


def as_looked_up(caption):
    return caption.lower().replace("\t", " ").replace("\n", "")


def coco_entities(path, rows):
    """For show-control-and-tell's data/dataset.py, which looks up each of COCO's captions."""
    images, found = json.loads(path.read_text()), set()
    for row in rows:
        for caption in (as_looked_up(caption["text"]) for caption in row["captions"]):
            facts = images[row["image_id"]][caption]
            assert len(facts["det_sequences"]) == len(caption.split(" "))
            # A word has one class, so the second chunk of "a sink,toilet" is only in `noun_chunks`.
            assert set(facts["det_sequences"]) - {None, "_"} <= set(facts["detections"])
            for phrase, name in facts["noun_chunks"]:
                found |= {(row["file_name"], caption, phrase, rounded(box)) for _, box in facts["detections"][name]}
    return found


def groundings(rows):
    """Those of the table itself."""
    found = set()
    for row in rows:
        for mention in (mention for mention in row["mentions"] if mention["entity_index"] is not None):
            for link in row["entities"][mention["entity_index"]]["links"]:
                x, y, width, height = (row["regions"][link["region_index"]][k] for k in ("x", "y", "width", "height"))
                box = [max(x, 0), max(y, 0), min(row["image_width"], x + width), min(row["image_height"], y + height)]
                caption = row["captions"][mention["caption_index"]]["text"]
                found.add((row["file_name"], caption, mention["phrase"], rounded(box)))
    return found
