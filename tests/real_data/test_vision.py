"""The vision model's forward pass, beside that of the transformers library."""

import json
import os
import subprocess
from pathlib import Path

import numpy
import pytest
from PIL import Image

PICTURES = Path(os.environ["SHARED"]).resolve() / "data/coco-labelled/images"


def with_transformers(script, *arguments):
    command = [os.environ["TRANSFORMERS_PYTHON"], Path(__file__).with_name(script), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def cached(folder):
    data = next(folder.iterdir()).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    shape = json.loads(data[8:start])["rows"]["shape"]
    return numpy.frombuffer(data[start:], numpy.float16).reshape(shape).astype(numpy.float32)


def compare(entiflow, tmp_path, model, size, captions, heads, tolerance):
    picture = tmp_path / "picture.png"
    Image.open(PICTURES / "000000010092.jpg").resize(size).save(picture)
    mentions = [{"caption_index": at, "char_start": 0, "char_end": len(text)} for at, text in enumerate(captions)]
    row = {"image_id": 1, "file_name": picture.name, "captions": captions, "mentions": mentions}
    (tmp_path / "in.jsonl").write_text(json.dumps(row))
    (tmp_path / "run.toml").write_text(f"pictures.vision = '{model}'")
    options = ["--pipeline", "run.toml", "--images", tmp_path, "--cache", "seen", "--device", "cpu"]
    entiflow("annotate", "in.jsonl", "-o", "out", *options)
    patches, phrases = cached(tmp_path / "seen/pictures"), cached(tmp_path / "seen/phrases")
    logits = (phrases @ patches[:, :512].T + patches[:, 512]) * patches[:, 513]

    queries = [text for pair in zip(captions, heads, strict=True) for text in pair]
    reference = json.loads(with_transformers("owl_reference.py", model, picture, *queries))
    assert numpy.abs(logits - reference["logits"]).mean() < tolerance
    assert numpy.abs(patches[:, 514:] - reference["boxes"]).mean() < tolerance / 20
    assert logits.argmax(axis=1).tolist() == numpy.argmax(reference["logits"], axis=1).tolist()


# At the model's own size only the networks can differ. At another, the two libraries' resizing rounds differently.
@pytest.mark.parametrize(("size", "tolerance"), [((768, 768), 0.005), ((640, 426), 0.1)])
def test_logits_and_boxes_are_those_of_transformers(entiflow, tmp_path, owl_vit, size, tolerance):
    compare(entiflow, tmp_path, owl_vit, size, ["a green netted bed", "two chairs"], ["bed", "chair"], tolerance)


def test_so_they_are_with_random_weights(entiflow, tmp_path):
    """This one needs no download."""
    model = tmp_path / "owl"
    model.mkdir()
    with_transformers("owl_random.py", model)
    compare(entiflow, tmp_path, model, (768, 768), ["a green bed", "two chairs"], ["bed", "chair"], 0.002)
