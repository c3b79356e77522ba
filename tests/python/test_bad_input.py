"""Bad rows, doubtful conventions and wrong options."""

import pickle

import pandas as pd
import pyarrow as pa
import pytest

import entiflow

BAD_VALUES = {
    "too long": ({"captions": [{"text": "a " * 9000}]}, "18000 characters in a caption"),
    "negative size": ({"image_width": -3}, "image_width"),
    "unlike the others": ({"image_width": "wide"}, "`image_width` is string"),
    "no Arrow value": ({"file_name": object()}, "`file_name` has no form in Arrow"),
    "half a surrogate": ({"file_name": "\ud83d"}, "`file_name` has no form in Arrow"),
    "mixed inside": ({"regions": [{"x": 1}, {"x": "left"}]}, "`regions` has no form in Arrow"),
}


@pytest.mark.parametrize("form", [list, iter, pd.DataFrame])
@pytest.mark.parametrize("fault", BAD_VALUES)
@pytest.mark.parametrize("at", [0, 290])
def test_a_bad_row_is_named_or_skipped(scenes, form, fault, at):
    values, cause = BAD_VALUES[fault]
    rows = [row | {"rank": rank} for rank, row in enumerate(scenes(300))]
    rows[at] |= values
    if form is pd.DataFrame:
        form = lambda rows: pd.DataFrame(rows, dtype=object)  # noqa: E731
    with pytest.raises(entiflow.SceneError, match=f"^row {at}, image {at}: .*{cause}") as raised:
        entiflow.annotate(form(rows))
    assert pickle.loads(pickle.dumps(raised.value)).image_id == str(at)

    with pytest.warns(entiflow.SkippedRowWarning, match=cause) as told:
        table = entiflow.annotate(form(rows), on_error="skip")
    assert [(warning.message.image_id, warning.filename) for warning in told] == [(str(at), __file__)]
    assert table["rank"].to_pylist() == [rank for rank in range(300) if rank != at]
    assert table["image_id"].to_pylist() == [str(rank) for rank in range(300) if rank != at]


def test_rows_keep_their_numbers_after_one_is_skipped(scenes):
    rows = scenes(4)
    rows[1] = None
    rows[3]["image_id"] = None
    with pytest.warns(entiflow.SkippedRowWarning) as told:
        assert entiflow.annotate(rows, on_error="skip").num_rows == 2
    assert [str(warning.message) for warning in told] == [
        "skipped row 1: it is a NoneType, not a dict",
        "skipped row 3: image_id is missing",
    ]


def with_boxes(rows, convert):
    def converted(region):
        return {
            "category": region["category"],
            "bbox": convert(*(region[side] for side in ("x", "y", "width", "height"))),
        }

    return [row | {"regions": list(map(converted, row["regions"]))} for row in rows]


def links(table):
    return [[[link["region_index"] for link in own["links"]] for own in row] for row in table["entities"].to_pylist()]


def test_boxes_in_another_form_are_refused_with_the_keyword_that_reads_them(scenes):
    rows = scenes(30)
    corners = with_boxes(rows, lambda x, y, width, height: [x, y, x + width, y + height])
    fractions = with_boxes(rows, lambda x, y, width, height: [x / 640, y / 480, width / 640, height / 480])
    for annotate in (entiflow.annotate, lambda rows: list(entiflow.Annotator().batches(rows))):
        with pytest.raises(entiflow.InputError, match='boxes="xyxy"'):
            annotate(corners)
        with pytest.raises(entiflow.InputError, match='box_units="fraction"'):
            annotate(fractions)
    expected = links(entiflow.annotate(rows))
    assert links(entiflow.annotate(corners, boxes="xyxy")) == expected
    assert links(entiflow.annotate(fractions, boxes="xywh", box_units="fraction")) == expected


def test_category_ids_need_their_names():
    rows = [{"image_id": "a", "captions": ["A dog runs."], "regions": [{"bbox": [300, 9, 90, 90], "category": 1}]}]
    with pytest.raises(entiflow.InputError, match="categories="):
        entiflow.annotate(rows)
    for names in (["cat", "dog"], {1: "dog"}):
        assert entiflow.annotate(rows, categories=names)["entities"][0][0]["categories"].as_py() == ["dog"]


def test_faults_after_the_first_rows_are_counted(scenes):
    rows = scenes(1100)
    rows[-1]["regions"][0]["x"] = 9000.0
    with pytest.warns(entiflow.InputWarning) as told:
        entiflow.annotate(rows)
    assert any("gave no link to 1 box" in str(warning.message) for warning in told)


def test_a_column_of_another_name_is_suggested_as_a_keyword():
    table = pa.table({"image_id": ["a"], "the answer": [["A dog runs."]]})
    with pytest.raises(entiflow.InputError, match='columns={"captions": "the answer"} names one'):
        entiflow.annotate(table)
    assert entiflow.annotate(table, columns={"captions": "the answer"})["entities"][0][0]["label"].as_py() == "dog"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"pipeline": "cocoa"}, "the built-in pipelines are coco"),
        ({"model": "missing.model"}, "missing.model: No such file"),
        ({"model": __file__}, "not an entiflow model"),
        ({"workers": 0}, "workers is 0"),
        ({"on_error": "ignore"}, "on_error is 'ignore'"),
        ({"boxes": "ltrb"}, "^boxes: .*`xyxy`"),
        ({"columns": {"captions": 0}}, "^columns: "),
        ({"min_score": 50}, "min_score is 50"),
        ({"min_score": float("nan")}, "min_score"),
        ({"categories": "missing.txt"}, "no such file"),
        ({"columns": {"captoins": "x"}}, "captions"),
    ],
)
def test_a_wrong_option_is_named(options, words):
    with pytest.raises(entiflow.InputError, match=words):
        entiflow.Annotator(**options)


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="'box'"):
        entiflow.annotate([], box="xyxy")


def test_repeated_ids_and_other_spellings_are_told(scenes):
    with pytest.warns(entiflow.InputWarning, match="kept 2 rows with an earlier row's image_id"):
        entiflow.annotate(scenes(2) * 2)
    with pytest.warns(entiflow.InputWarning, match="some rows have `caption` and no `captions`"):
        entiflow.annotate([*scenes(2), {"image_id": "other", "caption": "A cat naps."}])


def test_the_mentions_of_other_captions_are_not_kept():
    frame = entiflow.annotate([{"image_id": 1, "captions": ["A dog on a bed."]}]).to_pandas()
    assert entiflow.annotate(frame)["mentions"][0][0]["phrase"].as_py() == "A dog"
    frame["captions"] = [["Two women ride horses on a beach."]]
    with pytest.raises(entiflow.SceneError, match="leave that column out"):
        entiflow.annotate(frame)
    assert entiflow.annotate(frame.drop(columns="mentions"))["mentions"][0][0]["phrase"].as_py() == "Two women"


def test_a_bad_caption_is_named_by_its_own_row():
    rows = [
        {"image_id": image, "caption": text} for image, text in [(1, "A dog."), (1, ["A", "cat"]), (None, "A cow.")]
    ]
    with pytest.warns(entiflow.SkippedRowWarning) as told:
        entiflow.annotate([*rows, {"image_id": 2, "caption": "a " * 9000}], on_error="skip")
    assert [str(warning.message).split(":")[0] for warning in told] == [
        "skipped row 1, image 1",
        "skipped the table, row 2",
        "skipped scene 1, image 2",
    ]
