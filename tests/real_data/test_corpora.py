"""The built-in model on the real corpora, by the reference scorer."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from nltk.metrics import AnnotationTask, binary_distance, masi_distance
from scorch import scores as scorch

SHARED, FLICKR = Path(os.environ["SHARED"]).resolve(), Path(os.environ["FLICKR"])
DEV, VAL2017 = SHARED / "data/coco-labelled/dev.jsonl", SHARED / "data/coco-val2017"
LONG, REFERRING = SHARED / "data/long-captions", SHARED / "data/refcoco"
REPOSITORY = Path(__file__).parents[2]
MODEL_CARD = (REPOSITORY / "docs/model-card.md").read_text()

# How far a figure may be from the model card's. Processors differ in their last digits, which can turn a near tie.
SLACK = 0.3


def tool(name, *arguments, to=None):
    command = [sys.executable, SHARED / "tools" / name, *arguments]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    if to:
        to.write_text(output)
    return output


def rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def documented(row):
    """The figures of one row of the model card's table."""
    line = re.search(rf"^\| {re.escape(row)} \|.*", MODEL_CARD, re.MULTILINE)[0]
    cells = zip(["mention_f1", "coref_f1", "subset_f1", "b3_f1", "grounding_f1"], line.split("|")[2:], strict=False)
    return {name: float(cell.split()[0]) for name, cell in cells if cell.strip()}


def check_quality(entiflow, gold, row, *options, mentions=False):
    tool("score.py", "strip", gold, *["--mentions"] * mentions, to=entiflow.folder / "in.jsonl")
    entiflow("annotate", "in.jsonl", "-o", "out", *options)
    reference = json.loads(tool("score.py", "score", gold, entiflow.folder / "out"))
    ours = entiflow.json("eval", gold, "out")
    assert {name: ours[name] for name in reference} == reference
    assert {name: reference[name] for name in documented(row)} == pytest.approx(documented(row), abs=SLACK)
    assert ours["link_calibration_error"] <= 5
    return ours


def test_coco_dev(entiflow):
    assert check_quality(entiflow, DEV, "COCO dev, raw captions")["queue_wrong_links"] >= 40


def test_long_captions_dev(entiflow):
    check_quality(entiflow, LONG / "dev.jsonl", "Long captions dev, raw")


def test_long_captions_seldom_run_out_of_budget(entiflow):
    solved = [row["solved"] for row in entiflow.annotate(LONG / "unlabelled.jsonl.gz")]
    assert len(solved) == 5230 and solved.count("budget") < 0.002 * len(solved)


def documented_figure(key):
    return float(re.search(rf"^\|.*`{key}`.*\| ([0-9.]+) \|$", MODEL_CARD, re.MULTILINE)[1])


@pytest.mark.parametrize(("task", "corpus"), [("referring", "refcoco"), ("absent", "wrong-captions")])
def test_words_of_place_and_absent_things(entiflow, tmp_path, task, corpus):
    gold = SHARED / "data" / corpus / "dev.jsonl.gz"
    entiflow("annotate", gold, "-o", "out")
    figures = json.loads(tool("caption_score.py", task, gold, tmp_path / "out"))
    assert figures and figures == pytest.approx({key: documented_figure(key) for key in figures}, abs=SLACK)


def test_support_tells_wrong_captions(entiflow, tmp_path):
    gold = SHARED / "data/wrong-captions/dev.jsonl.gz"
    entiflow("annotate", gold, "-o", "out")
    figures = json.loads(tool("caption_score.py", "wrong", gold, tmp_path / "out"))
    assert len(figures) == 3 and figures == pytest.approx({key: documented_figure(key) for key in figures}, abs=SLACK)
    ours = entiflow.json("eval", gold, "out")
    assert {key: ours[f"support_auc_{key}"] for key in figures} == figures


def test_facts_on_factual(entiflow, tmp_path):
    gold = SHARED / "data/factual/test.csv"
    tool("graph_score.py", "scenes", gold, to=tmp_path / "in.jsonl")
    entiflow("annotate", "in.jsonl", "-o", "out")
    entiflow("export", "out", "--format", "factual", "-o", "found.csv")
    figures = json.loads(tool("graph_score.py", "score", gold, tmp_path / "found.csv"))
    assert figures == pytest.approx({key: documented_figure(key) for key in figures}, abs=SLACK)
    assert entiflow.json("eval", gold, "out") == figures | {"images": 1508}


def test_chair_is_near_that_of_its_own_word_list(entiflow):
    """The published method, with its own list of words, on paragraphs that models wrote."""
    lines = (VAL2017 / "synonyms.txt").read_text().splitlines()
    category_of = {word.strip(): line.split(",")[0].strip() for line in lines for word in line.split(",")}
    words = "|".join(map(re.escape, sorted(category_of, key=len, reverse=True)))
    wrong = []
    for scene in rows(LONG / "dev.jsonl"):
        named = re.findall(rf"\b({words})(?:e?s)?\b", scene["captions"][0]["text"].lower())
        wrong.append([category_of[word] not in {box["category"] for box in scene["regions"]} for word in named])
    entiflow("annotate", LONG / "dev.jsonl", "-o", "out")
    audit = entiflow.json("audit", "out")
    assert audit["chair_s"] == pytest.approx(100 * sum(map(any, wrong)) / len(wrong), abs=7)
    assert audit["chair_i"] == pytest.approx(100 * sum(map(sum, wrong)) / sum(map(len, wrong)), abs=3)


def test_lvis_names_lose_little(entiflow, tmp_path):
    names = json.loads((Path(__file__).parent / "lvis_names.json").read_text())
    scenes = rows(DEV)
    for region in (region for scene in scenes for region in scene["regions"]):
        region["category"] = names.get(region["category"], region["category"].replace(" ", "_"))
    (tmp_path / "lvis.jsonl").write_text("".join(json.dumps(scene) + "\n" for scene in scenes))
    coco, lvis = (entiflow.json("eval", gold, "--raw", "--pipeline", "coco") for gold in (DEV, "lvis.jsonl"))
    assert coco["grounding_f1"] - lvis["grounding_f1"] <= 0.7


def test_fine_tuning_on_thirty_scenes_keeps_coco(entiflow, tmp_path):
    """Flickr30k's scenes, with each box named by its entity's type, are a domain of other habits and categories."""
    scenes = [json.loads(line) for line in tool("flickr_gold.py", FLICKR, FLICKR / "val.txt").splitlines()[:30]]
    for scene in scenes:
        for entity in scene["entities"]:
            for link in entity["links"]:
                scene["regions"][link["region_index"]]["category"] = entity["type"]
    (tmp_path / "new.jsonl").write_text("".join(json.dumps(scene) + "\n" for scene in scenes))
    entiflow("train", "new.jsonl", "--fine-tune", "--device", "cpu", "-o", "tuned.model")

    def gains(gold):
        command = ["eval", gold, "--raw", "--pipeline", "coco"]
        before, after = entiflow.json(*command), entiflow.json(*command, "--model", "tuned.model")
        return {name: after[name] - before[name] for name in ("mention_f1", "coref_f1", "grounding_f1")}

    assert gains("new.jsonl")["grounding_f1"] > 10
    assert min(gains(DEV).values()) >= -2


@pytest.mark.parametrize(("row", "mentions"), [("mentions given", True), ("raw captions", False)])
def test_flickr_test(entiflow, tmp_path, row, mentions):
    tool("flickr_gold.py", FLICKR, FLICKR / "test.txt", to=tmp_path / "gold.jsonl")
    row = f"Flickr30k test, {row}"
    ours = check_quality(entiflow, tmp_path / "gold.jsonl", row, "--pipeline", "flickr30k", mentions=mentions)
    assert entiflow.json("eval", FLICKR / "test.txt", "out") == ours


def test_val2017_is_whole_and_the_same_on_two_workers(entiflow, tmp_path):
    for workers in (1, 2):
        entiflow("annotate", VAL2017 / "captions.json", VAL2017 / "instances.json", "-o", workers, "--workers", workers)
    assert tool("score.py", "check", tmp_path / "1").startswith("5000 rows hold")
    assert entiflow.rows("1") == entiflow.rows("2")
    assert duckdb.sql(f"SELECT count(DISTINCT image_id) FROM '{tmp_path}/2/scenes/*.parquet'").fetchall() == [(5000,)]


def test_official_files_keep_every_box(entiflow):
    captions, instances = (
        next((SHARED / "data/coco-official-sample").glob(f"{n}*")) for n in ("captions", "instances")
    )
    boxes = json.loads(instances.read_text())["annotations"]
    regions = [region for row in entiflow.annotate(instances, captions) for region in row["regions"]]
    found = {r["region_id"]: ([r["x"], r["y"], r["width"], r["height"]], r["crowd"]) for r in regions}
    assert found == {str(box["id"]): (box["bbox"], bool(box["iscrowd"])) for box in boxes}


def test_no_label_is_of_a_reported_image():
    referred_to = {row["image_id"]: str(row["coco_id"]) for row in rows(REFERRING / "train.jsonl.gz")}

    def ids(path):
        return {referred_to.get(row["image_id"], row["image_id"].split("-")[0]) for row in rows(path)}

    reported = set().union(*map(ids, [DEV, DEV.with_name("reserved.jsonl"), LONG / "dev.jsonl"]))
    files = [path for path in (REPOSITORY / "models/labels").glob("*.jsonl") if not path.name.startswith("flickr30k")]
    assert len(files) == 11 and not any(ids(path) & reported for path in files)
    assert not ids(REPOSITORY / "models/labels/coco-val2017.jsonl") & ids(DEV.with_name("train.jsonl"))


def chains(scene, name):
    found = {}
    for mention in scene["mentions"]:
        found.setdefault(mention["entity_index"], set()).add(name(mention))
    return [chain for entity, chain in found.items() if entity is not None]


def test_coreference_measures_agree_with_scorch(entiflow, tmp_path):
    """scorch pairs mentions only by their keys, so the spans are given."""
    tool("score.py", "strip", DEV, "--mentions", to=tmp_path / "in.jsonl")
    found = {row["image_id"]: row for row in entiflow.annotate("in.jsonl")}
    imperfect = 0
    for line in DEV.read_text().splitlines()[:60]:
        gold = json.loads(line)
        (tmp_path / "one.jsonl").write_text(line)
        ours = entiflow.json("eval", "one.jsonl", "annotated")
        key, response = (
            chains(s, lambda m: (m["caption_index"], m["char_start"])) for s in (gold, found[gold["image_id"]])
        )
        measures = {"muc": scorch.muc, "b3": scorch.b_cubed, "ceaf_e": scorch.ceaf_e, "blanc": scorch.blanc}
        for name, measure in measures.items():
            expected = [100 * value for value in measure(key, response)]
            assert [ours[f"{name}_{part}"] for part in ("r", "p", "f1")] == pytest.approx(expected, abs=0.006), name
        imperfect += ours["b3_f1"] < 100
    assert imperfect >= 10


def test_agreement_is_that_of_nltk(entiflow, tmp_path):
    lines = DEV.read_text().splitlines()[:25]
    (tmp_path / "gold.jsonl").write_text("\n".join(lines))
    found, data = entiflow.annotate("gold.jsonl"), []
    for coder, scene in [*(("gold", json.loads(line)) for line in lines), *(("ours", row) for row in found)]:
        keys = [(scene["image_id"], m["caption_index"], m["char_start"]) for m in scene["mentions"]]
        entities = [mention["entity_index"] for mention in scene["mentions"]]
        for key, entity in zip(keys, entities, strict=True):
            chain = [other for other, theirs in zip(keys, entities, strict=True) if theirs == entity]
            data.append((coder, key, frozenset(["nonvisual"] if entity is None else chain)))
    ours = entiflow.json("eval", "gold.jsonl", "annotated", "--agreement")
    for suffix, distance in [("", masi_distance), ("_binary", binary_distance)]:
        task = AnnotationTask(data, distance)
        expected = [task.weighted_kappa(), task.alpha()]
        assert [ours[f"kappa{suffix}"], ours[f"alpha{suffix}"]] == pytest.approx(expected, abs=0.002)
    assert ours["alpha_binary"] < ours["alpha"] < 1


def test_flickr_val_survives_import_and_export(entiflow, tmp_path):
    original = tool("flickr_gold.py", FLICKR, FLICKR / "val.txt")
    entiflow("export", FLICKR / "val.txt", "--format", "flickr30k", "-o", "exported")
    assert tool("flickr_gold.py", tmp_path / "exported", FLICKR / "val.txt").splitlines() == original.splitlines()


def test_parts_and_clothing(entiflow, tmp_path):
    scenes = map(json.loads, tool("flickr_gold.py", FLICKR, FLICKR / "test.txt").splitlines())
    scenes = {scene["image_id"]: scene for scene in scenes}
    labels = map(json.loads, (REPOSITORY / "models/labels/flickr30k-attachments-test.jsonl").read_text().splitlines())
    gold = [scenes[label["image_id"]] | label for label in labels]
    (tmp_path / "gold.jsonl").write_text("".join(json.dumps(scene) + "\n" for scene in gold))
    figures = entiflow.json("eval", "gold.jsonl", "--pipeline", "flickr30k")
    assert figures["attachment_p"] >= 90 and figures["attachment_r"] >= 68


@pytest.fixture(scope="module")
def pictures(owl_vit, tmp_path_factory):
    """The options for them. The tests share a cache, since a picture takes seconds."""
    return ["--images", os.environ["PICTURES"], "--cache", tmp_path_factory.mktemp("seen")]


def test_coco_dev_with_pictures(entiflow, pictures):
    check_quality(entiflow, DEV, "COCO dev, raw captions, with pictures", *pictures)


def test_words_of_place_hold_with_pictures(entiflow, tmp_path, pictures):
    """Expressions written from the boxes of dev's pictures, which the vision model alone could not tell apart."""
    (tmp_path / "few.jsonl").write_text("\n".join(DEV.read_text().splitlines()[:60]))
    recipe = [sys.executable, REPOSITORY / "models/recipe/place_scenes.py", tmp_path / "few.jsonl", "80"]
    (tmp_path / "gold.jsonl").write_bytes(subprocess.run(recipe, check=True, stdout=subprocess.PIPE).stdout)
    command = ["eval", "gold.jsonl", "--raw", "--pipeline", "coco"]
    seeing = entiflow.json(*command, *pictures)
    assert seeing["grounding_f1"] > max(80, entiflow.json(*command)["grounding_f1"] - 5)


def test_flickr_pictures_ground_and_detect(entiflow, pictures):
    """On a part of the test pictures, which take a second each."""
    command = ["eval", FLICKR / "test-pictures.txt", "--pipeline", "flickr30k", "--limit", 60]
    assert entiflow.json(*command, *pictures)["grounding_f1"] > entiflow.json(*command)["grounding_f1"] + 5
    assert entiflow.json(*command, *pictures, "--detect")["detection_recall_at_1"] > 65
