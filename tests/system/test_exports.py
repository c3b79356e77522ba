"""Each export, read by another tool or by its format's own rules."""

import json
import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import loaders
import pyarrow.parquet
import pytest
from scorch import conll

REPOSITORY = Path(__file__).parents[2]
AWKWARD = [
    "🐕 Two dogs [sic] run/jump\nnear a bench.",
    "A [/EN#1/people dog] by\ta café’s bench 👩‍👩‍👧",
    "",
    "#end document",
]


@pytest.fixture
def rows(entiflow, tmp_path):
    scenes = entiflow.write_scenes("in.jsonl", 20)
    scenes[0]["captions"] = AWKWARD
    for region, category in zip(scenes[0]["regions"], ["dog", "dog", "bench"], strict=True):
        region["category"] = category
    scenes[1]["captions"] = ["A man in a hat stands by a boat.", "A picture of a man."]
    scenes[2]["captions"][0]["text"] = " \n" + scenes[2]["captions"][0]["text"]
    scenes[4]["captions"] = ["A girl rides a brown horse past a giraffe."]
    scenes[3]["file_name"] = "odd\ufffe<name>.jpg"
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(scene) + "\n" for scene in scenes))
    return entiflow.annotate("in.jsonl")


@pytest.fixture
def export(entiflow, tmp_path, rows):
    def run(name, path="exported"):
        entiflow("export", "annotated", "--format", name, "-o", path)
        return tmp_path / path

    return run


def groundings(rows):
    found = loaders.groundings(rows)
    assert any(caption == AWKWARD[0] for _, caption, _, _ in found)
    return found


def json_lines(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def test_mdetr(export, rows):
    assert loaders.mdetr(export("mdetr")) == groundings(rows)
    assert len(json.loads(export("mdetr", "again").read_text())["images"]) == sum(len(row["captions"]) for row in rows)


def test_odvg(export, rows):
    expected = {(name, caption.strip(), *rest) for name, caption, *rest in groundings(rows)}
    assert loaders.odvg(export("odvg")) == expected


def test_grit(export, rows):
    table, found = pyarrow.parquet.read_table(export("grit", "grit.parquet")).to_pylist(), set()
    assert table == json_lines(export("grit"))
    for line in table:
        for start, end, *edges, _ in line["noun_chunks"]:
            box = tuple(round(edge * side, 2) for edge, side in zip(edges, [640, 480] * 2, strict=True))
            found.add((line["file_name"], line["caption"], line["caption"][int(start) : int(end)], box))
    assert found == groundings(rows)


def test_coco_entities(export, rows):
    key = loaders.as_looked_up
    expected = {(name, key(caption), key(phrase), box) for name, caption, phrase, box in groundings(rows)}
    assert loaders.coco_entities(export("coco-entities"), rows) == expected


def test_conll_in_scorch(export, rows):
    lines = export("conll").read_text().splitlines()
    documents = dict(conll.parse_file(lines))
    assert len(documents) == len(rows)
    for row, chains in zip(rows, documents.values(), strict=True):
        text = "\n".join(lines).split(f"#begin document ({row['image_id']}); part 000\n")[1].split("\n#end document")[0]
        sentences = [[line.split("\t")[3] for line in block.split("\n") if line] for block in text.split("\n\n")]
        for entity, mentions in chains.items():
            words = ["".join(sentences[block][int(start) : int(end) + 1]) for block, start, end in mentions]
            own = [mention for mention in row["mentions"] if mention["entity_index"] == int(entity)]
            assert sorted(words) == sorted("".join(mention["phrase"].split()) for mention in own)
        assert len(chains) == len(row["entities"])


def test_flickr30k_reads_back_with_the_same_words_chains_and_boxes(entiflow, export, rows):
    folder = export("flickr30k")
    entiflow("export", folder, "--format", "jsonl", "-o", "back.jsonl")
    back = {row["image_id"]: row for row in json_lines(folder.parent / "back.jsonl")}

    def plain(text):
        return "".join(text.split()).translate(str.maketrans("［］", "[]"))

    def meaning(row):
        texts = [plain(caption["text"]) for caption in row["captions"] if caption["text"]]
        boxes = [
            sorted(round(row["regions"][link["region_index"]]["width"]) for link in e["links"]) for e in row["entities"]
        ]
        return texts, [(plain(mention["phrase"]), mention["entity_index"]) for mention in row["mentions"]], boxes

    for row in rows:
        assert meaning(back[row["image_id"]]) == meaning(row)
        assert len(ElementTree.parse(folder / f"Annotations/{row['image_id']}.xml").findall("*/bndbox")) == 3


def test_tables_hold_every_row_and_answer_the_example_queries(export, rows, tmp_path, monkeypatch):
    export("tables", "tables")
    monkeypatch.chdir(tmp_path)
    for name, key in [("captions", "caption_index"), ("regions", "region_index"), ("mentions", "mention_index")]:
        flat = [{"image_id": row["image_id"], key: at} | item for row in rows for at, item in enumerate(row[name])]
        assert pyarrow.parquet.read_table(f"tables/{name}").to_pylist() == sorted(flat, key=lambda row: row["image_id"])
    in_polars = runpy.run_path(REPOSITORY / "examples/queries/in_polars.py")
    for query in (REPOSITORY / "examples/queries").glob("*.sql"):
        answer = duckdb.sql(query.read_text()).fetchall()
        assert answer and answer == in_polars[query.stem]().rows()


def test_a_filter_on_image_id_skips_row_groups(entiflow, tmp_path):
    entiflow.write_scenes("in.jsonl", 6000)
    entiflow.annotate("in.jsonl")
    entiflow("export", "annotated", "--format", "tables", "-o", "tables")
    metadata = pyarrow.parquet.read_metadata(tmp_path / "tables/mentions/part-00000.parquet")
    ranges = [metadata.row_group(at).column(0).statistics for at in range(metadata.num_row_groups)]
    assert len(ranges) > 3 and sum(bounds.min <= "3333" <= bounds.max for bounds in ranges) == 1


def test_the_readmes_queries_run(entiflow, tmp_path, monkeypatch):
    (tmp_path / "rider.jsonl").write_text(json.dumps({"image_id": "rider", "captions": ["A girl riding a pony."]}))
    entiflow("annotate", REPOSITORY / "examples/scenes.jsonl", "rider.jsonl", "-o", "out")
    monkeypatch.chdir(tmp_path)
    labels, riders = re.findall(r'duckdb -c "(.*?)"', (REPOSITORY / "README.md").read_text(), re.DOTALL)
    assert duckdb.sql(riders).fetchall() == [("girl", "pony", 1)]
    assert dict(duckdb.sql(labels).fetchall())["woman"] == 2
