"""Writes gold scenes whose one caption picks boxes by words of place and size. Only the boxes decide the words.

    place_scenes.py SCENES.jsonl[.gz] COUNT > gold.jsonl

People seldom write "third from the left" or "the smaller one", so labelled captions have too few of them.
"""

import json
import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from join_labels import labelled, rows


class Box(NamedTuple):
    """In fractions of the picture; x and y are of its centre."""

    region: int
    category: str
    x: float
    y: float
    width: float
    height: float

    def size(self) -> float:
        return float((self.width * self.height) ** 0.5)


class Axis(NamedTuple):
    """The box with the least `measure` is meant, if it leads by `margin`. In a wording, N is the noun."""

    measure: Callable[[Box], float]
    margin: float
    wordings: list[str]
    end: str | None = None


def sideways(side: str) -> list[str]:
    return [
        *[f"{{the N}} on [the {side}]"] * 2,
        *[f"{{a N}} on [the {side}]", f"{{a N}} on [the {side} side of the image]", f"{{N}} to [the {side}]"],
        *[f"{{{side} N}}", f"{{the {side}most N}}", f"{{the {side} N}}", f"{{the N}} at [the far {side}]"],
    ]


AXES = [
    *[Axis(lambda box: box.x, 0.08, sideways("left"), "left")] * 2,
    *[Axis(lambda box: -box.x, 0.08, sideways("right"), "right")] * 2,
    Axis(lambda box: box.y, 0.15, ["{the top N}", "{the N} at [the top]", "{the upper N}", "{highest N}"], "top"),
    Axis(lambda box: -box.y, 0.15, ["{bottom N}", "{the N} at [the bottom]", "{the lower N}"], "bottom"),
    Axis(lambda box: -box.size(), 0.04, ["{the bigger N}", "{the larger N}", "{the biggest N}", "{largest N}"]),
    *[Axis(Box.size, 0.03, ["{the smaller N}", "{the smallest N}", "{smaller N}", "{the little N}"])] * 2,
    Axis(
        lambda box: -box.y - box.height / 2 - box.size(),
        0.15,
        ["{the N} in front", "{the nearest N}", "{front N}", "{the N} in [the foreground]", "{the closer N}"],
    ),
    Axis(
        lambda box: box.y + box.height / 2 + box.size(),
        0.15,
        ["{the N} at [the back]", "{the farthest N}", "{the N} in [the background]", "{the rear N}"],
    ),
]
MIDDLE = ["{the N} in [the middle]", "{the middle N}", "{N} in [the center]", "{center N}"]
ORDINALS = ["second", "third", "fourth", "fifth"]
COUNTED = ["{the O N} from [the E]", "{O N} from [the E]", "{the N} O from [the E]", "{O from the E}", "{O N} from [E]"]
PREDICATES = ["", "", "", "", " is clearly visible", " stands out", " is white", " looks old", " can be seen"]
NOUNS = {"person": ["man", "woman", "person", "guy", "girl", "player"], "dining table": ["table"], "couch": ["sofa"]}
TYPES = {
    "people": "person",
    "animals": "bird cat dog horse sheep cow elephant bear zebra giraffe",
    "vehicles": "bicycle car motorcycle airplane bus train truck boat",
}
# A wording, and the boxes of its mentions in braces. Those in brackets are nonvisual.
Phrase = tuple[str, list[Box]]


def stands_apart(ranked: list[Box], rank: int, axis: Axis) -> bool:
    neighbours = ranked[max(rank - 1, 0) : rank] + ranked[rank + 1 : rank + 2]
    return all(abs(axis.measure(box) - axis.measure(ranked[rank])) > axis.margin for box in neighbours)


def by_rank(kin: list[Box], chance: random.Random) -> Phrase | None:
    axis = chance.choice(AXES)
    ranked = sorted(kin, key=axis.measure)
    if not axis.end or len(kin) < 3 or chance.random() < 0.2:
        return (chance.choice(axis.wordings), ranked[:1]) if stands_apart(ranked, 0, axis) else None
    rank = chance.randrange(1, len(kin) - (len(kin) > 3))
    is_middle = axis.end in ("left", "right") and 2 * rank + 1 == len(kin) and chance.random() < 0.5
    wording = chance.choice(MIDDLE if is_middle else COUNTED).replace("O", ORDINALS[rank - 1]).replace("E", axis.end)
    return (wording, [ranked[rank]]) if stands_apart(ranked, rank, axis) else None


def by_neighbour(kin: list[Box], anchor: Box, chance: random.Random) -> Phrase | None:
    def distance(box: Box) -> float:
        return abs(box.x - anchor.x) + abs(box.y - anchor.y) / 2

    nearest, second = sorted(kin, key=distance)[:2]
    sides = {
        "to [the left] of": [box for box in kin if box.x < anchor.x],
        "to [the right] of": [box for box in kin if box.x > anchor.x],
    }
    phrases = [(f"{{the N}} {side} {{the A}}", [on[0], anchor]) for side, on in sides.items() if len(on) == 1]
    if distance(nearest) < 0.35 and distance(second) > 1.5 * distance(nearest) + 0.05:
        joint = chance.choice(["next to", "next to", "beside", "near", "by", "closest to"])
        phrases += [(f"{{{chance.choice(['the', 'a'])} N}} {joint} {{the A}}", [nearest, anchor])] * 3
    return chance.choice(phrases) if phrases else None


def by_both_sides(kin: list[Box], chance: random.Random) -> Phrase | None:
    left, right = sorted(kin, key=lambda box: box.x)[:: len(kin) - 1]
    wording = chance.choice(
        [
            "{the N} on [the 1] is dark. {The N} on [the 2] is light",
            "{a N} is on [the 1] and {another N} is on [the 2]",
            "on [the 1] is {a N}. On [the 2] there is {another N}",
            "{the 1 N} is older than {the 2 N}",
        ]
    )
    sides = chance.sample([("left", left), ("right", right)], 2)
    text = wording.replace("1", sides[0][0]).replace("2", sides[1][0])
    return (text, [box for _, box in sides]) if right.x - left.x > 0.2 else None


def as_labels(phrase: Phrase, chance: random.Random) -> dict[str, Any]:
    wording, boxes = phrase
    nouns = [chance.choice(NOUNS.get(box.category, [box.category])) for box in boxes]
    wording = re.sub(r"\bA\b", nouns[-1], re.sub(r"\bN\b", nouns[0], wording))
    wording = re.sub(r"\{a (?=[aeiou])", "{an ", wording)
    text, mentions, entity = "", [], 0
    for piece in re.split(r"(\{.*?\}|\[.*?\])", wording + chance.choice(PREDICATES) * (" is " not in wording)):
        if piece.startswith(("{", "[")):
            mentions.append([len(text), len(text) + len(piece) - 2, entity if piece[0] == "{" else None])
            entity += piece[0] == "{"
        text += piece.strip("{}[]")
    kinds = [next((kind for kind, names in TYPES.items() if b.category in names.split()), "other") for b in boxes]
    entities = [[kind, box.region] for kind, box in zip(kinds, boxes, strict=True)]
    return {"text": text, "mentions": [mentions], "entities": entities, "subsets": []}


def describe(scene: dict[str, Any], chance: random.Random) -> Phrase | None:
    by_category = defaultdict(list)
    for index, region in enumerate(scene["regions"]):
        width, height = region["width"] / scene["image_width"], region["height"] / scene["image_height"]
        x, y = region["x"] / scene["image_width"] + width / 2, region["y"] / scene["image_height"] + height / 2
        by_category[region["category"]].append(Box(index, region["category"], x, y, width, height))
    groups = [kin for kin in by_category.values() if 2 <= len(kin) <= 6 and min(map(Box.size, kin)) > 0.06]
    anchors = [kin[0] for kin in by_category.values() if len(kin) == 1]
    if not groups:
        return None
    kin = chance.choice(groups)
    draw = chance.random()
    if draw < 0.25 and anchors:
        return by_neighbour(kin, chance.choice(anchors), chance)
    return by_both_sides(kin, chance) if draw > 0.92 else by_rank(kin, chance)


def main(scenes_path: str, count: str) -> None:
    chance = random.Random(1)
    scenes = rows(scenes_path)
    written = 0
    while written < int(count):
        scene = chance.choice(scenes)
        if phrase := describe(scene, chance):
            written += 1
            regions = [{key: value for key, value in r.items() if key != "region_id"} for r in scene["regions"]]
            renamed = scene | {"image_id": f"{scene['image_id']}-place-{written}", "regions": regions}
            print(json.dumps(labelled(renamed, as_labels(phrase, chance))))


if __name__ == "__main__":
    main(*sys.argv[1:])
