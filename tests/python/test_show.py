"""`show`, in Chromium and in a notebook."""

from pathlib import Path

import nbclient
import nbformat
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect

import entiflow

EXAMPLES = Path(__file__).parents[2] / "examples"
CAPTIONS = [
    "🐕 Two dogs chase a frisbee, for $5 or $6.",
    'A dog near a sign that says <img src=x onerror=alert(1)> & "</div><script>alert(2)</script>".',
]
BOXES = [("dog", 20, 200), ("dog", 260, 160), ('frisbee" onmouseover="alert(3)', 500, 60)]
SCENE = {"image_id": "<b>dogs", "file_name": "dogs.png", "image_width": 640, "image_height": 480, "captions": CAPTIONS}
SCENE["regions"] = [{"category": name, "bbox": [x, 100, side, side]} for name, x, side in BOXES]


def test_boxes_lie_on_the_picture_and_captions_stay_text(page, tmp_path):
    Image.new("RGB", (1280, 960), "teal").save(tmp_path / "dogs.png")
    page.set_content(entiflow.show(entiflow.annotate([SCENE]), "<b>dogs", images=tmp_path)._repr_html_())
    expect(page.locator("img")).to_have_count(1)
    expect(page.locator("script")).to_have_count(0)
    assert page.locator("img").evaluate("picture => picture.naturalWidth") == 1280

    picture = page.locator("img").bounding_box()
    box = page.get_by_title(BOXES[2][0]).bounding_box()
    scale = 640 / picture["width"]
    drawn = [box["x"] - picture["x"], box["y"] - picture["y"], box["width"], box["height"]]
    assert [scale * number for number in drawn] == pytest.approx([500, 100, 60, 60], abs=1)
    # The entities' numbers are the innermost spans.
    page.locator("[dir=auto] span span").evaluate_all("numbers => numbers.forEach(number => number.remove())")
    assert page.locator("[dir=auto]").all_text_contents() == CAPTIONS


def test_it_prints_as_the_command_does_from_any_form(command, tmp_path):
    table = entiflow.annotate(command.write_scenes("in.jsonl", 300))
    command("annotate", "in.jsonl", "-o", "out")
    drawings = [entiflow.show(form, 299) for form in (table, pl.from_arrow(table), table.to_pandas(), tmp_path / "out")]
    assert {str(drawing).strip() for drawing in drawings} == {command("show", "out", "299").strip()}
    assert len({drawing.html for drawing in drawings}) == 1
    assert str(entiflow.show(table)).startswith("0  0.jpg")


def test_what_cannot_be_drawn_is_said(tmp_path):
    table = entiflow.annotate([SCENE])
    with pytest.warns(entiflow.InputWarning, match="without its picture: dogs.png is missing"):
        assert "<img" not in entiflow.show(table, images=tmp_path).html
    with pytest.raises(entiflow.InputError, match="no row has the image_id cats"):
        entiflow.show(table, "cats")
    with pytest.raises(entiflow.InputError, match="not annotated"):
        entiflow.show([SCENE])


def test_the_notebook_finds_what_was_invented_and_draws_each_scene_once():
    notebook = nbformat.read(EXAMPLES / "audit.ipynb", 4)
    further = [
        "for name in ['desk', 'park']: entiflow.show(table, name)",
        "sorted(by_caption.hallucinated.explode().dropna())",
    ]
    notebook.cells += map(nbformat.v4.new_code_cell, further)
    nbclient.execute(notebook, cwd=EXAMPLES, timeout=300)
    outputs = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    assert all(output.output_type != "stream" for cell in outputs for output in cell), outputs
    (drawing,), in_a_loop, (invented,) = outputs[-3:]
    assert "data:image/jpeg" in drawing.data["text/html"] and len(in_a_loop) == 2
    assert invented.data["text/plain"] == "['bicycle', 'cat', 'elephant']"
