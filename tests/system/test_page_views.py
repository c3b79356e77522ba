"""The review page: gold, pictures, crowded scenes and long captions."""

import copy
import itertools
import json
import random

from PIL import Image
from playwright.sync_api import expect
from review_page import SCENE, await_scene, mention, write_rows

RECTANGLES = "all => all.map(own => own.getBoundingClientRect().toJSON())"


def test_gold_tells_each_kind_of_difference_and_no_other(entiflow, review, page, tmp_path):
    rows = [json.loads(line) for line in entiflow("export", "out", "--format", "jsonl", "-o", "-").splitlines()]
    for row in rows:
        row["regions"].reverse()
        for entity in row["entities"]:
            entity["links"] = [{"region_index": 2 - link["region_index"]} for link in entity["links"]]
            del entity["cardinality"], entity["confidence"]
    dogs, typed, boxed, attached, broken = rows[:5]
    next(entity for entity in dogs["entities"] if entity["label"] == "frisbee")["links"] = []
    typed["entities"][0]["type"] = "clothing"
    boxed["regions"].append(copy.copy(boxed["regions"][0]) | {"region_id": "new", "x": 3.0, "category": "kite"})
    attached["relations"].append({"kind": "part_of", "source": 1, "target": 0})
    broken["mentions"][0]["char_end"] = 999
    write_rows(tmp_path / "gold.jsonl", rows)

    with review("--gold", "gold.jsonl"):
        lines = page.locator("#differences li")
        expect(lines).to_have_text(["Gold does not say that “a frisbee” (caption 1) has frisbee #2."])
        lines.hover()
        expect(page.locator(".mention.lit")).to_have_text(["a frisbee"])
        expect(page.locator(".region.lit")).to_have_attribute("data-region", "2")
        page.keyboard.press("g")
        expect(page.locator(".badge.gold")).to_be_visible()
        expect(page.locator("#entities")).not_to_contain_text("count")
        lines.hover()
        expect(page.locator(".region.lit")).to_have_attribute("data-region", "0")
        page.keyboard.press("g")

        told = [
            "is of the type clothing",
            "also has the kite at 3,",
            "is a part of",
            "cannot be read",
            "The same as gold",
        ]
        for image, words in enumerate(told):
            page.keyboard.press("ArrowRight")
            await_scene(page, str(image))
            expect(page.locator("#differences")).to_contain_text(words)
            expect(lines).to_have_count(1 if image < 3 else 0)
        page.select_option("#gold", "differs")
        expect(page.locator("#count")).to_have_text("4 of 321 scenes")


def test_a_picture_lies_as_its_boxes_were_drawn_or_says_what_is_wrong(review, page, tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (640, 480)).save(tmp_path / "dogs.jpg", exif=turned)
    (tmp_path / "0.jpg").write_text("<html>Not found</html>")
    with review("--images", "."):
        size = """async own => {
            const picture = Object.assign(new Image(), { src: own.getAttribute('href') });
            await picture.decode();
            return [picture.naturalWidth, picture.naturalHeight];
        }"""
        assert page.locator("#picture image").evaluate(size) == [640, 480]
        page.keyboard.press("ArrowRight")
        expect(page.locator("#badges")).to_contain_text("0.jpg is not a JPEG, PNG or WebP picture")


def overlap(a, b):
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    return across > 1 and min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) > 1


def test_labels_cover_nothing_small_and_zooming_makes_room(entiflow, serve, page, tmp_path):
    draw = random.Random(16)
    boxes = [[250 + draw.randrange(130), 180 + draw.randrange(110), 14, 22] for _ in range(40)]
    crowd = SCENE | {
        "captions": ["A flock of sheep.", "Many sheep."],
        "regions": [{"category": "sheep", "bbox": box} for box in boxes],
    }
    write_rows(tmp_path / "in.jsonl", [crowd])
    entiflow("annotate", "in.jsonl", "-o", "out")

    def shown_labels():
        names = page.locator(".label:not(.unplaced) rect").evaluate_all(RECTANGLES)
        assert not any(overlap(a, b) for a, b in itertools.combinations(names, 2))
        return names

    with serve("out") as url:
        page.goto(url)
        await_scene(page, "dogs")
        few = shown_labels()
        drawn = page.locator(".region rect").evaluate_all(RECTANGLES)
        inner = [
            box | {side: box[side] + step for side, step in [("left", 2), ("top", 2), ("right", -2), ("bottom", -2)]}
            for box in drawn
        ]
        assert few and not any(overlap(name, box) for name in few for box in inner)

        page.keyboard.type("+++")
        zoomed = page.locator(".region rect").first.bounding_box()
        assert zoomed["width"] > 3 * drawn[0]["width"] and len(shown_labels()) > len(few)
        assert abs(shown_labels()[0]["height"] - few[0]["height"]) < 1

        mention(page, "Many sheep").click()
        middle = page.locator("#picture").bounding_box()
        page.mouse.move(middle["x"] + 300, middle["y"] + 200)
        page.mouse.down()
        page.mouse.move(middle["x"] + 340, middle["y"] + 200, steps=4)
        page.mouse.up()
        assert abs(page.locator(".region rect").first.bounding_box()["x"] - zoomed["x"] - 40) < 1
        page.keyboard.press("a")
        expect(page.locator("#corrections li")).to_have_text(["UndoThe scene is accepted"])


def test_a_long_description_and_its_entities_fit_a_laptop(entiflow, serve, page, tmp_path):
    nouns = """man woman dog cat horse bus truck bench kite boat table chair lamp window door fence tree bird cow clock
        vase book bottle umbrella bicycle pizza laptop mirror basket ladder bridge tower flag guitar sofa oven apple hat
        candle wagon barrel pillow""".split()
    sentences = [
        f"In a quiet moment a small {a} waits right beside a very old {b} today."
        for a, b in zip(nouns[::2], nouns[1::2], strict=True)
    ]
    text = " ".join(sentences)
    write_rows(
        tmp_path / "in.jsonl", [SCENE | {"captions": [text]}, SCENE | {"image_id": "longer", "captions": [text] * 3}]
    )
    entiflow("annotate", "in.jsonl", "-o", "out")
    with serve("out") as url:
        page.goto(url)
        await_scene(page, "dogs")
        assert len(text.split()) >= 300 and page.locator(".entity").count() >= 40
        for part in (".mention", ".entity", "#picture svg"):
            for node in (page.locator(part).first, page.locator(part).last):
                expect(node).to_be_in_viewport(ratio=0.99)
        page.locator(".mention").last.click()
        expect(page.get_by_role("button", name="Remove")).to_be_in_viewport(ratio=1)
        expect(page.locator(".mention").first).to_be_in_viewport()

        page.keyboard.press("ArrowRight")
        await_scene(page, "longer")
        page.locator(".mention").last.scroll_into_view_if_needed()
        page.keyboard.press("ArrowLeft")
        page.keyboard.press("ArrowRight")
        await_scene(page, "longer")
        expect(page.locator(".mention").first).to_be_in_viewport()
