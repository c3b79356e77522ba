"""Stores what a release writes, for tests/cli/released.rs to open with every later one.

    python3 tests/released/freeze.py PATH/TO/RELEASED/entiflow tests/released/v2 [--no-training]

Run it once for each new format version. What it has stored is never made again.
"""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

BINARY, FOLDER = sys.argv[1], Path(sys.argv[2])
ANIMALS, THINGS = ["dog", "horse", "cow", "sheep"], ["bench", "truck", "boat"]
SMALL_MODEL = """[training]
epochs = 60
tagger_epochs = 20
architecture = { mention_width = 20, pair_width = 12, link_width = 10, tagger_width = 8, rounds = 2, members = 2 }
"""


def entiflow(command):
    return subprocess.run([BINARY, *command.split()], cwd=FOLDER, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_rows(name, rows):
    (FOLDER / name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def scene(number):
    animal, thing = ANIMALS[number % 4], THINGS[number % 3]
    many = animal if animal == "sheep" else animal + "s"
    boxes = [(animal, 30 + number, 190), (animal, 240, 120 + number), (thing, 430, 90.5)]
    return {
        "image_id": str(number),
        "file_name": f"{number}.jpg",
        "image_width": 640,
        "image_height": 480,
        "captions": [f"Two {many} stand near a {thing}.", f"A small {animal} waits outside a café."],
        "regions": [
            {"region_id": f"{number}-{at}", "x": x, "y": 80, "width": side, "height": side, "category": category}
            for at, (category, x, side) in enumerate(boxes)
        ],
        "split": "val" if number % 2 else "train",
    }


def gold(number):
    row = scene(number)
    mentions = []
    for index, (text, verb) in enumerate(zip(row["captions"], [" stand near ", " waits outside "], strict=True)):
        first = text.index(verb)
        for start, end in [(0, first), (first + len(verb), len(text) - 1)]:
            mentions.append({"caption_index": index, "char_start": start, "char_end": end})
    links = [("animals", [0, 1]), ("other", [2]), ("animals", [0]), ("scene", [])]
    return row | {
        "mentions": [mention | {"entity_index": index} for index, mention in enumerate(mentions)],
        "entities": [{"type": kind, "links": [{"region_index": at} for at in boxes]} for kind, boxes in links],
        "relations": [{"kind": "subset", "source": 2, "target": 0}],
    }


def mention(number, phrase):
    caption = next(text for text in scene(number)["captions"] if phrase in text)
    start = caption.index(phrase)
    return {"caption": caption, "occurrence": 0, "char_start": start, "char_end": start + len(phrase)}


def correct(table):
    """One correction of each kind, through the page's server."""
    small_box = {"region_id": "0-1", "bbox": [240, 80, 120, 120]}
    edits = [
        (0, {"kind": "link", "mention": mention(0, "a café"), "region": small_box, "linked": True}),
        (1, {"kind": "visual", "mention": mention(1, "a truck"), "visual": False}),
        (1, {"kind": "span", "from": mention(1, "A small horse"), "to": mention(1, "small horse")}),
        (2, {"kind": "merge", "mentions": [mention(2, "a boat"), mention(2, "a café")]}),
        (2, {"kind": "split", "mention": mention(2, "A small cow"), "from": [mention(2, "Two cows")]}),
        (3, {"kind": "subset", "part": mention(3, "a bench"), "whole": mention(3, "a café"), "holds": True}),
        (3, {"kind": "visual", "mention": mention(3, "Two sheep"), "visual": False}),
        (3, {"kind": "undo", "undone": 7}),
    ]
    command = [BINARY, "review", table, "--port", "0"]
    with subprocess.Popen(command, cwd=FOLDER, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip().rstrip("/")
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for number, action in [*((number, {"edit": edit}) for number, edit in edits), (4, {"accept": {}})]:
                version = json.load(browser.open(f"{url}/api/scene?id={number}"))["version"]
                body = json.dumps(action | {"image_id": str(number), "version": version}).encode()
                headers = {"Origin": url, "Content-Type": "application/json"}
                browser.open(urllib.request.Request(f"{url}/api/correct", body, headers))
        finally:
            server.terminate()
    entiflow(f"update {table}")


def train():
    words = sorted({word for n in range(12) for text in scene(n)["captions"] for word in text.lower()[:-1].split()})
    vectors = [" ".join("0.5" if index >> bit & 1 else "-0.5" for bit in range(4)) for index in range(len(words))]
    lines = [f"{word}\t50\t{word}\tn\t5\tother\t\t{vector}\n" for word, vector in zip(words, vectors, strict=True)]
    (FOLDER / "words.tsv").write_text("".join(lines))
    (FOLDER / "small.toml").write_text(SMALL_MODEL)
    write_rows("gold.jsonl", map(gold, range(48)))
    entiflow("train gold.jsonl --words words.tsv --pipeline small.toml -o trained.model")
    for name in ["words.tsv", "small.toml", "gold.jsonl"]:
        (FOLDER / name).unlink()


def expect(name, arguments):
    """Keeps a run's rows, and not its folder."""
    entiflow(f"annotate {arguments} -o scratch")
    entiflow(f"export scratch --format jsonl -o expected/{name}.jsonl")
    subprocess.run(["rm", "-r", FOLDER / "scratch"], check=True)


(FOLDER / "expected").mkdir(parents=True)
write_rows("first.jsonl", map(scene, range(5)))
write_rows("second.jsonl", map(scene, range(5, 8)))

entiflow("annotate first.jsonl second.jsonl -o finished")
write_rows("changes.jsonl", [scene(8), scene(9) | {"image_id": "5"}, {"image_id": "6", "deleted": True}])
entiflow("update finished changes.jsonl")
(FOLDER / "changes.jsonl").unlink()
correct("finished")
entiflow("export finished --format jsonl -o expected/finished.jsonl")
(FOLDER / "expected/stats.json").write_text(entiflow("stats finished --json"))

# So many that the second file is a unit of its own.
fillers = [{"image_id": f"filler {number}", "captions": ["A dog."]} for number in range(512)]
(FOLDER / "fillers.json").write_text(json.dumps(fillers))
entiflow("annotate fillers.json second.jsonl -o unfinished --shard 0/2")
expect("resumed", "second.jsonl")

if "--no-training" not in sys.argv:
    train()
    expect("trained", "first.jsonl --model trained.model")
