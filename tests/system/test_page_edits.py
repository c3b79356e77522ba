"""The review page, in Chromium."""

import contextlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from PIL import Image
from playwright.sync_api import expect

CAPTIONS = [
    "🐕 Two dogs chase a frisbee in a park.",
    "A brown dog runs.",
    "A puppy jumps.",
    "A park sign says <img src=x onerror=alert(1)>",
]
BOXES = [("dog", 20, 200), ("dog", 260, 160), ("frisbee", 500, 60)]
SCENE = {"image_id": "dogs", "file_name": "dogs.jpg", "image_width": 640, "image_height": 480, "captions": CAPTIONS}
SCENE["regions"] = [{"category": name, "bbox": [x, 100, side, side]} for name, x, side in BOXES]


@pytest.fixture
def review(entiflow, tmp_path, page):
    rows = [SCENE, *entiflow.write_scenes("in.jsonl", 120)]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    entiflow("annotate", "in.jsonl", "-o", "out")

    @contextlib.contextmanager
    def serve(*options):
        server = entiflow.start("review", "out", "--port", 0, *options)
        try:
            url = server.stdout.readline().strip()
            page.goto(url)
            expect(page.locator("#title")).to_have_text("dogs")
            yield url
        finally:
            server.kill()
            server.wait()

    return serve


def mention(page, phrase):
    return page.locator(".mention").get_by_text(phrase, exact=True)


def await_corrections(page, count):
    expect(page.locator("#corrections li")).to_have_count(count)


def test_pointing_searching_and_moving(review, page, tmp_path):
    Image.new("CMYK", (320, 240)).save(tmp_path / "dogs.jpg")
    with review("--images", "."):
        expect(page.locator("#captions li")).to_have_text(CAPTIONS)
        expect(page.locator("#picture image")).to_have_count(1)
        mention(page, "A puppy").hover()
        expect(page.locator(".mention.lit")).to_have_text(["A brown dog", "A puppy"])
        mention(page, "Two dogs").hover()
        expect(page.locator(".region.lit")).to_have_count(2)
        expect(page.locator("#entities")).to_contain_text("subset of 0 dog")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#title")).to_have_text("0")
        expect(page.locator("#picture .canvas")).to_have_count(1)
        page.keyboard.press("/")
        page.keyboard.type("117")
        expect(page.locator("#title")).to_have_text("117")
        page.fill("#words", "")
        page.select_option("#category", "frisbee")
        expect(page.locator("#count")).to_have_text("1 of 121 scenes")
        expect(page.locator("#title")).to_have_text("dogs")


def test_facts_and_support_are_shown_and_follow_a_correction(entiflow, review, page, tmp_path):
    wrong = SCENE | {"captions": [*CAPTIONS[:3], "A giraffe watches a dog."]}
    (tmp_path / "wrong.jsonl").write_text(json.dumps(wrong))
    entiflow("update", "out", "wrong.jsonl")
    with review():
        expect(page.locator(".mention.unsupported")).to_have_text(["A giraffe"])
        expect(page.locator("#entities")).to_contain_text("no giraffe box")
        expect(page.locator("#facts")).to_contain_text("giraffe watch dog")
        page.locator(".fact", has_text="chase").get_by_text("frisbee").hover()
        expect(page.locator(".mention.lit")).to_have_text(["a frisbee"])
        mention(page, "A giraffe").click()
        page.keyboard.press("n")
        await_corrections(page, 1)
        expect(page.locator("#facts")).not_to_contain_text("giraffe")


def test_a_correction_outlives_a_restart_and_an_update(entiflow, review, page, tmp_path):
    with review():
        mention(page, "A puppy").click()
        page.keyboard.press("x")
        await_corrections(page, 1)
        page.locator(".region[data-region='2'] rect").click()
        await_corrections(page, 2)
        page.keyboard.press("Escape")
        page.locator("#captions li").first.evaluate(
            """line => {
                const text = line.querySelector('.mention').firstChild;
                getSelection().setBaseAndExtent(text, 3, text, 8);
            }"""
        )
        page.get_by_role("button", name="Make this the mention's span").click()
        await_corrections(page, 3)
        mention(page, "a park").click()
        page.keyboard.press("n")
        await_corrections(page, 4)
        expect(mention(page, "a park")).to_contain_class("nonvisual")
        page.keyboard.press("u")
        await_corrections(page, 3)
        page.get_by_role("button", name="Merge with").click()
        mention(page, "a frisbee").click()
        await_corrections(page, 4)

    (tmp_path / "change.jsonl").write_text(json.dumps(SCENE | {"captions": ["Some grass.", *CAPTIONS]}))
    entiflow("update", "out", "change.jsonl")
    with review():
        expect(page.locator("#captions li")).to_have_count(5)
        await_corrections(page, 4)
        expect(page.locator(".fault")).to_have_count(0)
        page.keyboard.press("a")
        expect(page.locator(".badge.accepted")).to_be_visible()
    entiflow("update", "out")
    row = entiflow.rows("out")[0]
    entity = {mention["phrase"]: mention["entity_index"] for mention in row["mentions"]}
    assert row["reviewed"] == "accepted" and "dogs" in entity
    assert entity["A puppy"] != entity["A brown dog"] and entity["a park"] == entity["a frisbee"]
    assert 2 in [link["region_index"] for link in row["entities"][entity["A puppy"]]["links"]]


def test_differences_from_gold(entiflow, review, page, tmp_path):
    entiflow("export", "out", "--format", "jsonl", "-o", "gold.jsonl")
    with review("--gold", "gold.jsonl"):
        expect(page.locator("#differences")).to_have_text("The same as gold")
        mention(page, "a frisbee").click()
        page.locator("#tools").get_by_text("frisbee #2").click()
        expect(page.locator("#differences li")).to_have_text(["“a frisbee” should have frisbee #2."])
        expect(page.locator(".differs")).to_have_text("a frisbee")
        page.keyboard.press("g")
        expect(page.locator("#entities")).to_contain_text("frisbee #2")


def test_another_site_cannot_write(review, page, tmp_path):
    (tmp_path / "site").mkdir()
    other = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=other.serve_forever, daemon=True).start()
    post = """([url, body, mode, type]) =>
        fetch(url + 'api/correct', { method: 'POST', body, mode, headers: { 'Content-Type': type } })
            .then(r => r.ok, () => false)"""
    with review() as url:
        version = page.evaluate("fetch('api/scene?id=dogs').then(answer => answer.json())")["version"]
        body = json.dumps({"image_id": "dogs", "version": version, "accept": {}})
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        for mode, kind in [("no-cors", "text/plain"), ("no-cors", "application/json"), ("cors", "application/json")]:
            assert not page.evaluate(post, [url, body, mode, kind])
        assert not (tmp_path / "out/corrections.jsonl").exists()
        page.goto(url)
        assert page.evaluate(post, [url, body, "cors", "application/json"])
    other.shutdown()
