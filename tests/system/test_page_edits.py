"""The review page: a correction does what the person meant, to the scene on the screen."""

import json

from playwright.sync_api import expect
from review_page import CAPTIONS, SCENE, await_corrections, await_scene, labels, mention, stored, write_rows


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


def entity(page, phrase):
    return mention(page, phrase).get_attribute("data-entity")


def card(page, phrase):
    return page.locator(f".entity[data-card='{entity(page, phrase)}']")


def test_a_subset_is_of_whole_entities_and_goes_alone(review, page):
    with review():
        first = labels(page)
        card(page, "A puppy").get_by_role("button", name="Not a subset").click()
        await_corrections(page, 1)
        assert labels(page)[0] == first[0]
        expect(page.locator("#entities")).not_to_contain_text("subset")
        expect(page.locator("#changes")).to_be_empty()

        mention(page, "A puppy").click()
        page.keyboard.press("s")
        mention(page, "a park").click()
        await_corrections(page, 2)
        assert labels(page)[0] == first[0]
        expect(card(page, "A brown dog")).to_contain_text("park · 100%")
        expect(page.locator("#changes li").first).to_contain_text("Now “a park” (caption 1) has dog #")

        last = labels(page)
        for key, count in [("u", 1), ("u", 0)]:
            page.keyboard.press(key)
            await_corrections(page, count)
        assert labels(page) == first
        page.reload()
        await_scene(page, "dogs")
        page.keyboard.type("yy")
        await_corrections(page, 2)
        assert labels(page) == last


def test_a_split_after_an_accept_invents_no_subset(review, page):
    with review():
        page.keyboard.press("a")
        expect(page.locator(".badge.accepted")).to_be_visible()
        mention(page, "A puppy").click()
        page.keyboard.press("x")
        await_corrections(page, 2)
        assert entity(page, "A puppy") != entity(page, "A brown dog")
        expect(card(page, "A puppy")).not_to_contain_text("subset")
        expect(page.locator("#entities").get_by_text(f"subset of {entity(page, 'A puppy')} ")).to_have_count(0)


def test_letters_in_a_filter_run_no_shortcut(review, page, tmp_path):
    with review():
        page.focus("#type")
        page.keyboard.type("animals")
        expect(page.locator("#type")).to_have_value("animals")
        page.focus("#words")
        page.keyboard.type("a truck")
        expect(page.locator("#captions")).to_contain_text("truck")
    assert stored(tmp_path) == []


def test_an_action_waits_for_a_save_but_never_for_another_scene(review, page, tmp_path):
    held = []
    with review():
        page.route("**/api/correct", lambda route: held.append(route), times=1)
        mention(page, "a park").click()
        with page.expect_request("**/api/correct"):
            page.keyboard.press("n")
        for key in ["a", "ArrowRight", "a"]:
            page.keyboard.press(key)
        expect(page.locator("#notice")).to_contain_text("not carried out")
        held.pop().continue_()
        await_scene(page, "0")
        assert stored(tmp_path) == [("dogs", "visual"), ("dogs", "accept")]
        expect(page.locator("#notice")).to_contain_text("not carried out")
        page.keyboard.press("Escape")

        page.evaluate("location.hash = 'id=absent'")
        expect(page.locator("#absence")).to_contain_text("no row has the image_id absent")
        page.keyboard.press("a")
        expect(page.locator("#notice")).to_contain_text("not carried out")
    assert len(stored(tmp_path)) == 2


def test_undo_happens_once_or_says_why_not(review, page):
    with review():
        for count, phrase in enumerate(["a park", "a frisbee"], 1):
            mention(page, phrase).click()
            page.keyboard.press("n")
            await_corrections(page, count)
        page.keyboard.press("a")
        await_corrections(page, 3)
        page.get_by_role("button", name="Undo correction 1").click()
        expect(page.locator("#notice")).to_contain_text("undo the acceptance first. Nothing was saved.")

        page.locator("#scene-actions").get_by_role("button", name="Undo").dblclick()
        expect(page.locator("#notice")).to_be_hidden()
        page.get_by_role("button", name="Undo correction 1").click()
        expect(mention(page, "a park")).not_to_contain_class("nonvisual")
        await_corrections(page, 1)
        expect(mention(page, "a frisbee")).to_contain_class("nonvisual")


def test_a_link_that_is_taken_back_is_no_fault(entiflow, review, page):
    with review():
        mention(page, "a park").click()
        for count in (1, 2):
            page.locator("#tools").get_by_text("frisbee #2").click()
            await_corrections(page, count)
        expect(page.locator("#corrections li").first).to_contain_text("“a park” gains frisbee #2")
        expect(page.locator("#corrections .fault")).to_have_count(0)
    entiflow("update", "out")
    assert entiflow.json("status", "out")["unapplied_corrections"] == {}


def test_a_span_is_dragged_from_a_mentions_first_letter_and_names_what_it_removes(review, page):
    with review():
        start, end = (mention(page, phrase).bounding_box() for phrase in ("a frisbee", "a park"))
        page.mouse.move(start["x"] + 4, start["y"] + start["height"] / 2)
        page.mouse.down()
        page.mouse.move(end["x"] + end["width"] - 10, end["y"] + end["height"] / 2, steps=8)
        page.mouse.up()
        page.get_by_role("button", name="Make this the mention's span, and remove “a park”").click()
        expect(mention(page, "a frisbee in a park")).to_be_visible()
        expect(page.locator("#changes")).to_contain_text("Not any more: “a park” (caption 1) is a mention.")


def test_the_page_follows_updates_and_an_overwrite(entiflow, review, page, tmp_path):
    with review():
        mention(page, "a park").click()
        page.keyboard.press("m")
        mention(page, "A puppy").click()
        await_corrections(page, 1)
        changed = SCENE | {"captions": [CAPTIONS[0], "A brown dog naps.", *CAPTIONS[2:]]}
        write_rows(tmp_path / "change.jsonl", [changed, {"image_id": "0", "deleted": True}])
        entiflow("export", "out", "--format", "jsonl", "-o", "-")
        entiflow("update", "out", "change.jsonl")
        expect(page.locator("#captions")).to_contain_text("naps")
        expect(page.locator("#count")).to_have_text("320 scenes")
        expect(page.locator("#corrections")).to_contain_text("Holds in part")
        assert entity(page, "a park") == entity(page, "A puppy")
        status = entiflow.json("status", "out")
        assert status["unapplied_corrections"] == {} and list(status["partly_applied_corrections"]) == ["dogs"]
        page.keyboard.press("ArrowRight")
        await_scene(page, "1")

        (tmp_path / "plain.toml").write_text("facts = false")
        entiflow("annotate", "in.jsonl", "-o", "out", "--overwrite", "--pipeline", "plain.toml")
        expect(page.locator("#count")).to_have_text("321 scenes")
        expect(page.locator("#facts")).to_be_empty()
        page.get_by_role("button", name="Accept").click()
        expect(page.locator(".badge.accepted")).to_be_visible()
        # Only the server can have put it there.
        for _ in range(300):
            if not entiflow.json("status", "out")["pending_corrections"]:
                break
            page.wait_for_timeout(100)
    assert [row["image_id"] for row in entiflow.rows("out") if row["reviewed"] == "accepted"] == ["1"]


def test_a_drag_or_a_box_in_place_of_a_mention_stores_no_link(review, page, tmp_path):
    with review():
        mention(page, "a park").click()
        box = page.locator(".region[data-region='0'] rect").bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 50, box["y"] + 50, steps=3)
        page.mouse.up()
        page.keyboard.press("m")
        page.locator(".region[data-region='2'] rect").click()
        expect(page.locator("#notice")).to_contain_text("Click a mention and not a box")
    assert stored(tmp_path) == []


def test_a_click_that_spans_the_end_of_a_save_is_not_lost(review, page, tmp_path):
    held = []
    with review():
        mention(page, "a park").click()
        page.route("**/api/correct", lambda route: held.append(route), times=1)
        with page.expect_request("**/api/correct"):
            page.locator(".region[data-region='0'] rect").click()
        page.locator(".region[data-region='2'] rect").hover()
        response = held[0].fetch(headers=held[0].request.all_headers() | {"origin": page.url.split("/#")[0]})
        page.mouse.down()
        held[0].fulfill(response=response)
        page.wait_for_timeout(100)
        page.mouse.up()
        await_corrections(page, 2)
