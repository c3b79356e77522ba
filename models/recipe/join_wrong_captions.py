"""Applies model-written edits to a corpus's captions, each of which makes one name something that is not there.

    join_wrong_captions.py SCENES.jsonl.gz EDITS.jsonl [--with-true] > wrong.jsonl

A row is a scene whose first caption is the wrong one, as `entiflow train --support` reads it. `--with-true` adds the
untouched scene of each, for `entiflow eval`.
"""

import gzip
import json
import sys
from pathlib import Path


def main(corpus: str, edits: str, *flags: str) -> None:
    with gzip.open(corpus, "rt", encoding="utf-8") as file:
        scenes = {scene["image_id"]: scene for scene in map(json.loads, file)}
    for edit in map(json.loads, Path(edits).read_text(encoding="utf-8").splitlines()):
        scene = scenes[edit["image_id"]]
        index, start, end = edit["span"]
        others = [caption["text"] for caption in scene["captions"]]
        true = others.pop(index)
        wrong = true[:start] + edit["text"] + true[end:]
        for is_wrong, first in [(True, wrong), (False, true)][: 2 if "--with-true" in flags else 1]:
            row = {
                "image_id": f"{edit['image_id']}-{is_wrong}",
                "captions": [{"text": text} for text in [first, *others]],
            }
            print(json.dumps(scene | row | {"set": edit["set"], "wrong": is_wrong, "true_caption": true}))


if __name__ == "__main__":
    main(*sys.argv[1:])
