"""Fixtures for the checks that need other tools. `make test-system`, `test-python` and `test-real` run them."""

import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class Entiflow:
    def __init__(self, folder, binary):
        self.folder = folder
        self.binary = binary

    def start(self, *arguments, prefix=(), env=None):
        command = [*prefix, self.binary, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=env, text=True, **pipes)

    def __call__(self, *arguments, code=0, **options):
        process = self.start(*arguments, **options)
        try:
            stdout, stderr = process.communicate(timeout=600)
        finally:
            process.kill()
        assert process.returncode == code, stderr
        return stdout + stderr if code else stdout

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def rows(self, output):
        assert (self.folder / output / "_SUCCESS").exists()
        return pyarrow.parquet.read_table(self.folder / output / "scenes").to_pylist()

    def annotate(self, *inputs):
        self("annotate", *inputs, "-o", "annotated", "--overwrite")
        return self.rows("annotated")

    def write_scenes(self, name, count, caption_copies=1):
        rows = [made_up_scene(number, caption_copies) for number in range(count)]
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return rows


def made_up_scene(number, caption_copies=1):
    draw = random.Random(number)
    animal, thing = draw.choice(["dog", "horse", "cow", "bird"]), draw.choice(["bench", "truck", "boat"])
    texts = [f"Two {animal}s near a {thing}.", f"A {animal} by the café’s {thing}.", f"A {thing} and some animals."]
    texts *= caption_copies
    regions = [
        {"region_id": str(index), "x": draw.randrange(3000) / 10, "y": draw.randrange(2000) / 10}
        | {"width": float(draw.randrange(60, 300)), "height": 150.1, "category": category, "crowd": False}
        for index, category in enumerate([animal, animal, thing])
    ]
    image = {"image_id": str(number), "file_name": f"{number}.jpg", "image_width": 640, "image_height": 480}
    return image | {"captions": [{"caption_id": str(i), "text": t} for i, t in enumerate(texts)], "regions": regions}


@pytest.fixture
def entiflow(tmp_path):
    return Entiflow(tmp_path, os.environ["ENTIFLOW"])


@pytest.fixture
def command(tmp_path):
    """The one that the Python package installs."""
    return Entiflow(tmp_path, Path(sys.executable).with_name("entiflow"))


@pytest.fixture
def scenes():
    return lambda count, caption_copies=1: [made_up_scene(number, caption_copies) for number in range(count)]


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        expect.set_options(timeout=30_000)
        faults = []
        page.on("pageerror", lambda fault: faults.append(fault))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
        assert not faults


@pytest.fixture
def serve(entiflow):
    """Runs `entiflow review` on a table, and gives its address."""

    @contextlib.contextmanager
    def serve(*arguments):
        with entiflow.start("review", *arguments, "--port", 0) as server:
            try:
                yield server.stdout.readline().strip()
            finally:
                server.kill()

    return serve
