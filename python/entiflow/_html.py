"""A scene as HTML. It is built from elements and never from markup, so a caption can only ever be text.

Notebooks strip scripts and style sheets from what they do not trust, so every style is an element's own.
"""

from base64 import b64encode
from typing import Any
from xml.etree.ElementTree import Element, tostring

Row = dict[str, Any]
# A JPEG, and the width and height that the boxes refer to.
Picture = tuple[bytes, list[float]]

# The review page's.
COLOURS = "#e5484d #2f7de1 #26a65b #f08c00 #9b51e0 #00a3b4 #e0509b #8a9a12 #b5683a #5a5ff0 #12b592 #c9a100".split()
GREY = "#8b8d92"
# A mention with less is marked, as `audit` counts it.
LEAST_SUPPORT = 0.5
VERBS = {"subset": "subset of", "part_of": "part of", "wears": "wears"}


def scene_as_html(row: Row, picture: Picture | None) -> str:
    captions = [_caption(row, index) for index in range(len(row["captions"]))]
    entities = [_entity(row, index) for index in range(len(row["entities"]))]
    heading = _element("div", "margin-bottom:6px", _element("b", "", row["image_id"]), _faint(row["file_name"] or ""))
    words = _element(
        "div",
        "flex:1 1 320px;min-width:0;overflow-wrap:anywhere",
        heading,
        *captions,
        _element("div", "margin:10px 0;font-size:13px;line-height:1.7;columns:260px", *entities),
        _facts(row),
    )
    style = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:16px;font:14px/1.9 system-ui,sans-serif"
    whole = _element("div", style, _canvas(row, picture), words)
    # Or else Jupyter would typeset what stands between two dollar signs.
    whole.set("class", "tex2jax_ignore mathjax_ignore")
    return tostring(whole, encoding="unicode", method="html")


def _element(tag: str, style: str, *children: Element | str | None, **attributes: str) -> Element:
    element = Element(tag, attributes | ({"style": style} if style else {}))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element) > 0:
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def _colour(entity: int | None) -> str:
    return GREY if entity is None else COLOURS[entity % len(COLOURS)]


def _faint(text: str) -> Element:
    return _element("span", "opacity:0.65", " " + text)


def _caption(row: Row, index: int) -> Element:
    text = row["captions"][index]["text"]
    mentions = [mention for mention in row["mentions"] if mention["caption_index"] == index]
    parts: list[Element | str] = []
    reach = 0
    for mention in sorted(mentions, key=lambda mention: mention["char_start"]):
        parts += [text[reach : mention["char_start"]], _mention(mention)]
        reach = mention["char_end"]
    return _element("div", "white-space:pre-wrap;margin:2px 0", *parts, text[reach:], dir="auto")


def _mention(mention: Row) -> Element:
    entity = mention["entity_index"]
    if entity is None:
        return _element("span", f"border-bottom:1px dotted {GREY}", mention["phrase"], title="not visual")
    colour = _colour(entity)
    support = mention["support"]
    style = f"background-color:{colour}33;border-radius:4px;padding:1px 3px"
    if support is not None and support < LEAST_SUPPORT:
        style += f";border:1px dashed {colour}"
    number = _element("span", f"color:{colour};font-size:11px;font-weight:700;margin-left:3px", str(entity))
    title = "" if support is None else f"support {support:.0%}"
    return _element("span", style, mention["phrase"], number, title=title)


def _entity(row: Row, index: int) -> Element:
    entity = row["entities"][index]
    boxes = len(entity["links"])
    details = [f"{boxes} {'box' if boxes == 1 else 'boxes'}"] if boxes else []
    if entity["expected_category"] and not boxes:
        details.append(f"no {entity['expected_category']} box")
    for relation in row["relations"]:
        if relation["source"] == index:
            target = relation["target"]
            details.append(f"{VERBS[relation['kind']]} {row['entities'][target]['label']} ({target})")
    supports = [
        own["support"] for own in row["mentions"] if own["entity_index"] == index and own["support"] is not None
    ]
    if supports and max(supports) < LEAST_SUPPORT:
        details.append(f"support {max(supports):.0%}")
    name = _element("b", f"color:{_colour(index)}", f"{index} {entity['label']}")
    return _element("div", "", name, _faint(", ".join(details)))


def _facts(row: Row) -> Element | None:
    facts = [" ".join(filter(None, [fact["subject"], fact["predicate"], fact["object"]])) for fact in row["facts"]]
    return _element("div", "font-size:13px;line-height:1.6;opacity:0.65", " · ".join(facts)) if facts else None


def _canvas(row: Row, picture: Picture | None) -> Element | None:
    sides = ("x", "y", "width", "height")
    boxes = {index: [region[side] for side in sides] for index, region in enumerate(row["regions"])}
    boxes = {index: box for index, box in boxes.items() if None not in box and box[2] > 0 and box[3] > 0}
    if picture is not None:
        jpeg, (width, height) = picture
        ground = _element("img", "display:block;width:100%;height:100%;margin:0", alt="The picture")
        ground.set("src", "data:image/jpeg;base64," + b64encode(jpeg).decode())
    elif boxes:
        width = row["image_width"] or 1.03 * max(1, *(x + across for x, _, across, _ in boxes.values()))
        height = row["image_height"] or 1.03 * max(1, *(y + down for _, y, _, down in boxes.values()))
        ground = _element("div", f"height:100%;background-color:{GREY}22")
    else:
        return None
    # Small boxes go on top, so that each can be pointed at.
    by_size = sorted(boxes, key=lambda index: -boxes[index][2] * boxes[index][3])
    drawn = [_box(row, index, boxes[index], width, height) for index in by_size]
    pixels = 440 / max(width, height)
    style = f"flex:none;position:relative;overflow:hidden;width:{width * pixels:.0f}px;height:{height * pixels:.0f}px"
    return _element("div", style, ground, *drawn)


def _box(row: Row, index: int, box: list[float], width: float, height: float) -> Element:
    holders = [
        (len(entity["links"]), number)
        for number, entity in enumerate(row["entities"])
        if any(link["region_index"] == index for link in entity["links"])
    ]
    # The most specific entity gives it its colour.
    entities = [number for _, number in sorted(holders)]
    colour = _colour(entities[0] if entities else None)
    x, y, across, down = box
    edges = {"left": x / width, "top": y / height, "right": 1 - (x + across) / width, "bottom": 1 - (y + down) / height}
    place = "".join(f"{edge}:{min(max(share, 0), 1):.2%};" for edge, share in edges.items())
    border = f"2px solid {colour}" if entities else f"1px dashed {colour}"
    label_style = f"position:absolute;left:0;top:0;padding:0 3px;background-color:{colour};color:#fff"
    numbers = ", ".join(map(str, entities))
    label = _element("span", label_style + ";font:700 11px/14px system-ui,sans-serif;white-space:nowrap", numbers)
    title = row["regions"][index]["category"] or f"box {index}"
    return _element("div", f"position:absolute;{place}border:{border}", label if entities else None, title=title)
