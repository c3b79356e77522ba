"""Each command and recipe of docs/inputs.md gives the example scenes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

REPOSITORY = Path(__file__).parents[2]
PAGE = (REPOSITORY / "docs/inputs.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def commands():
    """Each with the block that prepares its input."""
    for (earlier_language, earlier), (language, block) in zip([("", ""), *BLOCKS], BLOCKS, strict=False):
        for line in block.splitlines() if language == "sh" else []:
            output = re.search(r"-o (?:- > )?(\S+)", line)[1]
            yield pytest.param(line, output, earlier_language, earlier, id=output)


@pytest.fixture
def shell(entiflow, tmp_path, monkeypatch):
    subprocess.run([sys.executable, REPOSITORY / "examples/write_inputs.py", tmp_path], check=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(entiflow.binary).parent), prepend=os.pathsep)
    return lambda line: subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def captions(row):
    return [caption["text"] for caption in row["captions"]]


def boxes(row):
    return [[round(region[side], 3) for side in ("x", "y", "width", "height")] for region in row["regions"]]


def meaning(row):
    links = [[link["region_index"] for link in entity["links"]] for entity in row["entities"]]
    return captions(row), boxes(row), [region["category"] for region in row["regions"]], links


@pytest.mark.parametrize(("line", "output", "language", "recipe"), list(commands()))
def test_a_command_gives_the_scenes(entiflow, shell, line, output, language, recipe):
    if language == "sql":
        duckdb.sql(recipe)
    elif language == "python":
        subprocess.run([sys.executable, "-c", recipe], check=True)
    shell(line)
    path = Path(output)
    rows = entiflow.rows(output) if path.is_dir() else map(json.loads, path.read_text().splitlines())
    known = {
        "mdetr": lambda row: (captions(row), boxes(row)),
        "downloaded": lambda row: (captions(row)[0], row["image_width"]),
        "from-tar": lambda row: (captions(row)[0], row["image_width"]),
    }.get(output, meaning)
    assert sorted(map(known, rows)) == sorted(map(known, entiflow.annotate(REPOSITORY / "examples/scenes.jsonl")))


def test_the_dry_run_prints_what_the_page_shows(shell, tmp_path):
    ((command, shown),) = (block.split("\n", 1) for language, block in BLOCKS if language == "console")
    before = sorted(tmp_path.iterdir())
    assert shell(command.removeprefix("$ ")) == shown
    assert sorted(tmp_path.iterdir()) == before


def test_each_layout_that_has_a_recipe_is_refused_by_name(entiflow, shell):
    layouts = {"yolo": "YOLO", "voc": "Pascal VOC", "00000.tar": "tar", "chat.json": "chat", "lake": "Delta Lake"}
    layouts |= {f"genome/{name}.json": "Visual Genome" for name in ("region_descriptions", "objects")}
    for path, name in layouts.items():
        for others in ([], ["captions.json"]):
            said = entiflow("annotate", *others, path, "-o", "out", code=1)
            assert name in said.removeprefix(f"error: {path}") and "docs/inputs.md" in said, said
