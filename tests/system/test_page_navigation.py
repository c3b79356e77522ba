"""The review page: searching, the address and the arrow keys."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

from PIL import Image
from playwright.sync_api import expect
from review_page import CAPTIONS, await_scene, mention, stored, write_rows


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
        expect(page.locator("#count")).to_have_text("1 of 321 scenes")
        expect(page.locator("#title")).to_have_text("dogs")


def test_the_address_holds_the_view(review, page):
    with review():
        page.select_option("#category", "horse")
        expect(page.locator("#captions")).to_contain_text("horse")
        page.select_option("#order", "queue")
        expect(page.locator("#scenes")).to_contain_text("risk")
        page.fill("#words", "boat")
        expect(page.locator("#scenes li").filter(has_not_text="boat")).to_have_count(0)
        page.keyboard.press("Enter")
        listed = page.locator("#scenes a b").evaluate_all("all => all.map(own => own.lastChild.textContent)")
        await_scene(page, listed[0])
        page.keyboard.press("ArrowRight")
        await_scene(page, listed[1])
        count = page.locator("#count").text_content()

        page.reload()
        await_scene(page, listed[1])
        expect(page.locator("#count")).to_have_text(count)
        assert [page.input_value(f"#{name}") for name in ("words", "category", "order")] == ["boat", "horse", "queue"]
        page.keyboard.press("ArrowRight")
        await_scene(page, listed[2])
        page.evaluate("history.go(-5)")
        await_scene(page, "dogs")
        expect(page.locator("#count")).to_have_text("321 scenes")
        expect(page.locator("#words")).to_have_value("")


def test_the_keys_work_from_an_address_deep_in_the_table(review, page):
    with review() as url:
        page.goto("about:blank")
        page.goto(f"{url}#id=250")
        await_scene(page, "250")
        expect(page.locator("[aria-current]")).to_be_in_viewport()
        for key in ["ArrowLeft", "ArrowLeft", "ArrowLeft", "ArrowRight"]:
            page.keyboard.press(key)
        await_scene(page, "248")
        page.get_by_role("button", name="Earlier").click()
        page.get_by_role("button", name="More").click()
        expect(page.locator("#scenes a")).to_have_count(220)


def test_accepting_goes_through_a_queue_in_its_order(entiflow, review, page):
    with review():
        page.select_option("#order", "support")
        expect(page.locator("#scenes")).to_contain_text("support")
        listed = page.locator("#scenes a b").evaluate_all("all => all.map(own => own.lastChild.textContent)")
        least = {row["image_id"]: min(own["support"] or 1 for own in row["mentions"]) for row in entiflow.rows("out")}
        assert [least[image] for image in listed] == sorted(least.values())[:100]
        for image in listed[:3]:
            await_scene(page, image)
            page.keyboard.press("a")
            # Once the table has it, an accepted scene goes to the list's end.
            expect(page.locator("[aria-current]")).to_have_count(0)
            page.keyboard.press("ArrowRight")
        await_scene(page, listed[3])
        page.keyboard.press("ArrowLeft")
        await_scene(page, listed[2])
        page.reload()
        await_scene(page, listed[2])
        page.keyboard.press("ArrowRight")
        await_scene(page, listed[3])


def test_a_click_wins_over_an_arrow_that_is_under_way(review, page):
    held = []
    with review():
        page.route("**/api/scene?id=0", lambda route: held.append(route))
        with page.expect_request("**/api/scene?id=0"):
            page.keyboard.press("ArrowRight")
        page.locator("#scenes a").nth(5).click()
        held.pop().continue_()
        await_scene(page, "4")


def test_the_page_goes_on_after_a_restart(entiflow, review, page):
    with review() as url:
        pass
    page.keyboard.press("ArrowRight")
    expect(page.locator("#cut-off")).to_be_visible()
    with entiflow.start("review", "out", "--port", url.rsplit(":", 1)[1].strip("/")) as server:
        try:
            expect(page.locator("#cut-off")).to_be_hidden()
            expect(page.locator(".mention").first).to_be_visible()
            shown = page.locator("#title").text_content()
            page.keyboard.press("ArrowRight")
            await_scene(page, {"dogs": "0", "0": "1"}[shown])
        finally:
            server.kill()


def test_searches(entiflow, serve, page, tmp_path):
    texts = {"42": "A man's hat.", "7": "A man sits.", "8": "A T-shirt.", "9": "A tall shirt."}
    rows = [
        {"image_id": image, "file_name": f"val/{image:0>6}.jpg", "captions": [text]} for image, text in texts.items()
    ]
    write_rows(tmp_path / "in.jsonl", [*rows[:2], rows[1], *rows[2:]])
    entiflow("annotate", "in.jsonl", "-o", "out")
    with serve("out") as url:
        page.goto(url)
        for words, image in [("man’s", "42"), ("000007.jpg", "7"), ("t-shirt", "8"), ("00042", "42")]:
            page.fill("#words", words)
            await_scene(page, image)
            expect(page.locator("#count")).to_have_text("1 of 4 scenes")
        page.fill("#words", "zebra")
        expect(page.locator("#absence")).to_have_text("No scene matches.")
        expect(page.locator(".mention")).to_have_count(0)
        page.keyboard.press("Escape")
        expect(page.locator("#count")).to_have_text("4 scenes")
        await_scene(page, "42")

        page.keyboard.press("ArrowRight")
        await_scene(page, "7")
        page.keyboard.press("a")
        expect(page.locator("#notice")).to_contain_text("several rows")
        page.keyboard.press("ArrowRight")
        await_scene(page, "8")
    assert stored(tmp_path) == []


def test_another_site_can_link_to_the_page_but_not_write(review, page, tmp_path):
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
        page.set_content(f"<a href='{url}#id=7'>a scene</a>")
        page.get_by_text("a scene").click()
        await_scene(page, "7")
        assert page.evaluate(post, [url, body, "cors", "application/json"])
    other.shutdown()
