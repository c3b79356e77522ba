import contextlib

import pytest
from review_page import SCENE, await_scene, write_rows


@pytest.fixture
def review(entiflow, serve, scenes, tmp_path, page):
    """Opens the page on a table of SCENE and 320 made-up ones."""
    write_rows(tmp_path / "in.jsonl", [SCENE, *scenes(320)])
    entiflow("annotate", "in.jsonl", "-o", "out")

    @contextlib.contextmanager
    def review(*options):
        with serve("out", *options) as url:
            page.goto(url)
            await_scene(page, "dogs")
            yield url

    return review
