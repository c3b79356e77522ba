"""Random corrections of real scenes through the review server, and the page on a table that was made from pictures."""

import gzip
import itertools
import json
import os
import random
import subprocess
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

DATA = Path(os.environ["SHARED"]).resolve() / "data"
PICTURES = DATA / "coco-labelled/images"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def inputs(lines, count):
    rows = map(json.loads, itertools.islice(lines, count))
    return [{name: row[name] for name in row.keys() - {"mentions", "entities", "relations"}} for row in rows]


def annotate(entiflow, rows, *options):
    (entiflow.folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    entiflow("annotate", "in.jsonl", "-o", "out", *options)


def span(mention):
    return mention["caption_index"], mention["char_start"], mention["char_end"]


class Labels:
    """A row by its mentions' spans, so that two can be compared."""

    def __init__(self, row):
        self.row = row
        entities = [
            frozenset(span(own) for own in row["mentions"] if own["entity_index"] == at)
            for at in range(len(row["entities"]))
        ]
        self.spans = [span(own) for own in row["mentions"]]
        self.chain = {own: chain for chain in entities for own in chain}
        subsets = [own for own in row["relations"] if own["kind"] == "subset"]
        self.subsets = {(entities[own["source"]], entities[own["target"]]) for own in subsets}
        links = ({link["region_index"] for link in entity["links"]} for entity in row["entities"])
        self.links = dict(zip(entities, links, strict=True))
        assert all(self.links[part] <= self.links[whole] for part, whole in self.subsets)
        assert all((a, d) in self.subsets for a, b in self.subsets for c, d in self.subsets if b == c)

    def chains(self, without=()):
        return {chain - set(without) for chain in self.links} - {frozenset()}

    def key(self, own):
        captions = [caption["text"] for caption in self.row["captions"]]
        text = captions[own[0]]
        return {"caption": text, "occurrence": captions[: own[0]].count(text), "char_start": own[1], "char_end": own[2]}


def random_edit(draw, scene):
    """An edit as the page sends it, the mentions that it may move, and what has to hold after it."""
    before = Labels(scene["row"])
    own, other = draw.sample(sorted(before.chain), 2)
    chain, others = before.chain[own], before.chain[other]
    key = before.key
    kind = draw.choice(["merge", "split", "subset", "no subset", "link", "link", "visual", "span", "remove"])
    if kind == "merge" and chain != others:
        edit = {"kind": "merge", "mentions": [key(own), key(other)]}
        return edit, chain | others, lambda after: after.chain[own] == chain | others
    if kind == "split" and len(chain) > 1:
        edit = {"kind": "split", "mention": key(own), "from": []}
        return edit, {own}, lambda after: after.chain[own] == {own} and all({own} not in pair for pair in after.subsets)
    if kind == "subset" and chain != others:
        edit = {"kind": "subset", "part": key(own), "whole": key(other), "holds": True}
        return edit, (), lambda after: (chain, others) in after.subsets
    if kind == "no subset" and before.subsets:
        pair = draw.choice(sorted(before.subsets, key=lambda pair: [min(chain) for chain in pair]))
        edit = {"kind": "subset", "part": key(max(pair[0])), "whole": key(max(pair[1])), "holds": False}
        return (
            edit,
            (),
            lambda after: pair not in after.subsets and after.subsets < before.subsets and after.links == before.links,
        )
    boxes = [at for at, box in enumerate(before.row["regions"]) if min(box["width"], box["height"]) > 2]
    if kind == "link" and boxes:
        box = draw.choice(boxes)
        linked = box not in before.links[chain]
        edit = {"kind": "link", "mention": key(own), "region": scene["region_keys"][box], "linked": linked}
        return edit, (), lambda after: (box in after.links[chain]) == linked and after.subsets == before.subsets
    if kind == "span" and " " in (phrase := key(own)["caption"][own[1] : own[2]]):
        shorter = (own[0], own[1] + phrase.index(" ") + 1, own[2])
        edit = {"kind": "span", "from": key(own), "to": key(shorter)}
        return edit, {own, shorter}, lambda after: after.chain[shorter] == chain - {own} | {shorter}
    if kind == "remove":
        return {"kind": "span", "from": key(own), "to": None}, {own}, lambda after: own not in after.spans
    any_one = draw.choice(before.spans)
    visual = any_one not in before.chain
    edit = {"kind": "visual", "mention": key(any_one), "visual": visual}
    return edit, {any_one}, lambda after: (any_one in after.chain) == visual


def send(url, scene, action):
    body = json.dumps({"image_id": scene["row"]["image_id"], "version": scene["version"]} | action).encode()
    headers = {"Origin": url.rstrip("/"), "Content-Type": "application/json"}
    return json.load(DIRECT.open(urllib.request.Request(f"{url}api/correct", body, headers)))


def test_each_edit_holds_other_chains_stay_and_undo_restores_the_scene(entiflow, serve):
    with (
        open(DATA / "coco-labelled/train.jsonl") as short,
        gzip.open(DATA / "long-captions/unlabelled.jsonl.gz") as long,
    ):
        rows = inputs(short, 100) + inputs(long, 20)
    annotate(entiflow, rows)
    draw = random.Random(16)
    final = {}
    edits = 0
    with serve("out") as url:
        for image in (row["image_id"] for row in rows):
            scene = json.load(DIRECT.open(f"{url}api/scene?id={image}"))
            history = []
            for _ in range(14):
                before = Labels(scene["row"])
                chance = draw.random()
                if chance < 0.2 and history:
                    number = scene["corrections"][-1]["number"]
                    scene = send(url, scene, {"edit": {"kind": "undo", "undone": number}})
                    assert scene["row"] == history[-1]
                    if chance < 0.1:
                        history.pop()
                    else:
                        scene = send(url, scene, {"edit": {"kind": "redo", "redone": number}})
                        assert scene["row"] == before.row
                    continue
                history.append(before.row)
                if chance < 0.3 or len(before.chain) < 2:
                    scene = send(url, scene, {"accept": {}})
                    after = Labels(scene["row"])
                    assert (after.spans, after.links, after.subsets) == (before.spans, before.links, before.subsets)
                    assert scene["row"]["reviewed"] == "accepted"
                    continue
                edit, moved, holds = random_edit(draw, scene)
                scene = send(url, scene, {"edit": edit})
                after = Labels(scene["row"])
                assert holds(after) and after.chains(without=moved) == before.chains(without=moved), (image, edit)
                assert not any(correction["fault"] for correction in scene["corrections"])
                # Any other box that has moved is named.
                told = {after.spans[at] for line in scene["changes"] for at in line["ours"]["mentions"]}
                asked = (
                    {tuple(own) for own in after.chain if after.key(own) == edit.get("mention")}
                    if edit["kind"] == "link"
                    else set()
                )
                for chain in after.links.keys() & before.links.keys():
                    assert after.links[chain] == before.links[chain] or chain & (told | asked), (image, edit)
                edits += 1
            final[image] = Labels(scene["row"])
    assert edits > 1000
    exported = map(json.loads, entiflow("export", "out", "--format", "jsonl", "-o", "-").splitlines())
    for labels in map(Labels, exported):
        shown = final.pop(labels.row["image_id"])
        assert (labels.links, labels.subsets, labels.row["reviewed"]) == (
            shown.links,
            shown.subsets,
            shown.row["reviewed"],
        )
    assert not final


@pytest.mark.parametrize("has_boxes", [True, False])
def test_a_table_that_was_made_from_pictures_is_corrected_in_the_page(entiflow, serve, page, tmp_path, has_boxes):
    """The vision model has random weights, so this needs no download."""
    (tmp_path / "owl").mkdir()
    script = Path(__file__).with_name("owl_random.py")
    subprocess.run([os.environ["TRANSFORMERS_PYTHON"], script, tmp_path / "owl"], check=True)
    (tmp_path / "run.toml").write_text("pictures.vision = 'owl'\ninference.detection_threshold = 0")
    with open(DATA / "coco-labelled/train.jsonl") as lines:
        (row,) = inputs(lines, 1)
    annotate(entiflow, [row if has_boxes else row | {"regions": []}], "--images", PICTURES, "--pipeline", "run.toml")
    (stored,) = entiflow.rows("out")
    assert stored["regions"] and all(region["detected"] != has_boxes for region in stored["regions"])

    with serve("out") as url:
        page.goto(url)
        expect(page.locator("#picture image")).to_have_count(1)
        first = page.locator("#entities").text_content()
        page.locator(".mention").nth(1).click()
        box = page.locator("#tools [data-region][aria-pressed=false]").first
        place = page.locator(f".region[data-region='{box.get_attribute('data-region')}'] rect").get_attribute("x")
        box.click()
        expect(page.locator("#corrections li")).to_have_count(1)
        page.locator(".mention").last.click()
        page.keyboard.type("ra")
        expect(page.locator(".badge.accepted")).to_be_visible()
        expect(page.locator("#corrections .fault")).to_have_count(0)
        page.keyboard.type("uuu")
        expect(page.locator("#corrections li")).to_have_count(0)
        assert page.locator("#entities").text_content() == first
        page.keyboard.type("yyy")
        expect(page.locator(".badge.accepted")).to_be_visible()
    (gold,) = map(json.loads, entiflow("export", "out", "--format", "jsonl", "-o", "-", "--accepted").splitlines())
    links = gold["entities"][gold["mentions"][1]["entity_index"]]["links"]
    assert float(place) in [pytest.approx(gold["regions"][link["region_index"]]["x"]) for link in links]
    assert len(gold["mentions"]) == len(stored["mentions"]) - 1
