"""Lists of dicts as Arrow batches.

An Arrow column has one type, so a value that does not fit with its column's others makes its row a bad one.
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import pyarrow as pa

from entiflow import _native
from entiflow._errors import InputNote, OnError, reject, warn

_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)
_DEEPEST = 4
_SPELLINGS = [
    ("captions", "caption", "text"),
    ("regions", "objects", "annotations", "detections", "instances", "predictions", "boxes"),
]


def batch_of_dicts(rows: list[Any], first_row: int, on_error: OnError) -> tuple[pa.RecordBatch, Sequence[int]]:
    """The sound rows, and their numbers."""
    batch = _native.plain_batch(rows)
    numbers: Sequence[int] = range(first_row, first_row + len(rows))
    if batch is None:
        batch, numbers = _batch_of_any_dicts(rows, first_row, on_error)
    _warn_of_other_spellings(batch)
    return batch, numbers


def _warn_of_other_spellings(batch: pa.RecordBatch) -> None:
    """A file's rows may differ in these keys, but a table reads one column as captions and one as boxes."""
    names = batch.schema.names
    for spellings in _SPELLINGS:
        usual, *others = [name for name in spellings if name in names] or [""]
        for other in others:
            if batch[other].filter(batch[usual].is_null()).is_valid().true_count:
                warn([f"some rows have `{other}` and no `{usual}`, and only `{usual}` is read; give all rows one key"])


def _batch_of_any_dicts(rows: list[Any], first_row: int, on_error: OnError) -> tuple[pa.RecordBatch, Sequence[int]]:
    faults = {
        at: f"it is a {type(row).__name__}, not a dict" for at, row in enumerate(rows) if not isinstance(row, Mapping)
    }
    rows = [{} if at in faults else row for at, row in enumerate(rows)]
    columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(key for row in rows for key in row)}
    if any(isinstance(value, str) for value in columns.get("image_id", [])):
        columns["image_id"] = [str(value) if isinstance(value, Integral) else value for value in columns["image_id"]]
    arrays = {}
    for name, values in columns.items():
        arrays[str(name)], misfits = _column(name, values)
        faults = {at: f"its `{name}` {cause}" for at, cause in misfits.items()} | faults
    for at, cause in sorted(faults.items()):
        image_id = rows[at].get("image_id")
        reject(f"row {first_row + at}", None if image_id is None else str(image_id), cause, on_error)
    kept = [at for at in range(len(rows)) if at not in faults]
    batch = pa.RecordBatch.from_pydict(arrays)
    return batch.take(pa.array(kept, pa.int64())) if faults else batch, [first_row + at for at in kept]


def _as_array(values: list[Any]) -> pa.Array:
    try:
        array = pa.array(values)
    except _CONVERSION_ERRORS:
        # pandas writes NaN for a missing string or list.
        array = pa.array(values, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _plain(value: Any, depth: int = 0) -> Any:
    """With paths as strings, and tensors as lists."""
    if depth > _DEEPEST:
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {key: _plain(own, depth + 1) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _column(name: str, values: list[Any]) -> tuple[pa.Array, dict[int, str]]:
    """With nulls for the values that do not fit with those of the commonest type, and why each does not."""
    try:
        return _as_array(values), {}
    except _CONVERSION_ERRORS:
        values = [_plain(value) for value in values]
    # COCO's segmentations have two forms, and are not read. These dicts are copies.
    boxes = (item for value in values if isinstance(value, list) for item in value if isinstance(item, dict))
    if [box.pop("segmentation") for box in boxes if "segmentation" in box]:
        warn([f"did not keep the `segmentation` of `{name}`"], InputNote)
    misfits = {}
    places_by_type: dict[pa.DataType, list[int]] = {}
    for at, value in enumerate(values):
        try:
            places_by_type.setdefault(pa.array([value], from_pandas=True).type, []).append(at)
        except _CONVERSION_ERRORS as cause:
            misfits[at] = f"has no form in Arrow: {str(cause)[:200]}"
    examples: list[Any] = []
    for kind, _ in Counter({kind: len(places) for kind, places in places_by_type.items()}).most_common():
        own = [values[at] for at in places_by_type[kind]]
        try:
            _as_array(examples + own)
            examples += own
        except _CONVERSION_ERRORS:
            misfits |= dict.fromkeys(places_by_type[kind], f"is {kind}, and other rows' is {_as_array(examples).type}")
    return _as_array([None if at in misfits else value for at, value in enumerate(values)]), misfits
