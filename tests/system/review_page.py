"""What the tests of the review page share."""

import json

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


def mention(page, phrase):
    return page.locator(".mention").get_by_text(phrase, exact=True)


def await_corrections(page, count):
    expect(page.locator("#corrections li")).to_have_count(count)


def await_scene(page, image_id):
    expect(page.locator("#title")).to_have_text(image_id)
    expect(page.locator("body")).not_to_contain_class("leaving")


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def stored(folder):
    """The image and kind of each line of the log."""
    log = folder / "out/corrections.jsonl"
    return [
        (line["image_id"], line["kind"])
        for line in map(json.loads, log.read_text().splitlines() if log.exists() else [])
    ]


def labels(page):
    """The chains, and the text of their cards."""
    chains = page.locator(".mention").evaluate_all("all => all.map(own => [own.textContent, own.dataset.entity])")
    return chains, page.locator(".entity").all_text_contents()
