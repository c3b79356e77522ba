"""Other libraries' tables as Arrow batches. None of those libraries is imported here."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from entiflow._dicts import batch_of_dicts
from entiflow._errors import InputError, OnError, warn

# The size of the batches that are made here.
BATCH_ROWS = 1024
_SPENT = "the reader has no rows left, as it can be gone through only once; read again, or keep its read_all()"


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Table = ArrowStream | Iterable[Any]


class Rows(NamedTuple):
    batch: pa.RecordBatch
    # Each row's place in the input, from 0.
    numbers: Sequence[int]

    def cut(self, size: int) -> Iterator["Rows"]:
        if len(self.numbers) <= size:
            yield self
            return
        for start in range(0, len(self.numbers), size):
            yield Rows(self.batch.slice(start, size), self.numbers[start : start + size])


def rows_of(table: Table, on_error: OnError) -> Iterator[Rows]:
    """Only the first of them may be empty, and there is at least one, which has the schema."""
    first_row = 0
    is_first = True
    for part in _parts(table):
        if isinstance(part, list):
            rows = Rows(*batch_of_dicts(part, first_row, on_error))
        else:
            rows = Rows(part, range(first_row, first_row + len(part)))
        first_row += len(part)
        if rows.numbers or is_first and not isinstance(part, list):
            is_first = False
            yield rows
    if is_first:
        yield Rows(empty_batch(pa.schema({"image_id": pa.string(), "captions": pa.list_(pa.string())})), [])


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def runs_of_one_schema(rows: Iterable[Rows]) -> Iterator[tuple[pa.Schema, Iterator[Rows]]]:
    """Dicts that come from a generator, and tables that come one after another, may differ in their columns."""
    current = None

    def schema_of(rows: Rows) -> tuple[int, pa.Schema]:
        nonlocal current
        if current is None or not current.equals(rows.batch.schema, check_metadata=True):
            current = rows.batch.schema
        # Schemas that differ only in their metadata are equal.
        return id(current), current

    return ((schema, run) for (_, schema), run in groupby(rows, schema_of))


def compact(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    """One copy of just these rows. A slice would bring all its table's nested values along, to be validated again."""
    return pa.concat_batches(batches)


def passed_metadata(schema: pa.Schema, passed_columns: list[tuple[str, str]]) -> dict[str, str] | None:
    """What Hugging Face knows of the columns that pass through, such as that one holds pictures."""
    described = (schema.metadata or {}).get(b"huggingface")
    if described is None:
        return None
    features = json.loads(described).get("info", {}).get("features", {})
    kept = {name: features[source] for source, name in passed_columns if source in features}
    return {"huggingface": json.dumps({"info": {"features": kept}})}


def _is_a(value: object, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name, ()) for name in classes))


def _parts(table: Any) -> Iterator[pa.RecordBatch | list[Any]]:
    """Batches, and lists of dicts."""
    if isinstance(table, pa.RecordBatch):
        yield table
    elif isinstance(table, pa.Table):
        yield from table.to_batches() or [empty_batch(table.schema)]
    elif isinstance(table, pa.RecordBatchReader):
        # By way of the C interface, its exceptions would lose their types.
        yield from _at_least_one(table, table.schema, if_none=_SPENT if _is_from_read(table.schema) else None)
    elif isinstance(table, list) and table and isinstance(table[0], Mapping):
        yield table
    elif _is_a(table, "pandas", "DataFrame"):
        yield from _parts_of_pandas(table)
    elif _is_a(table, "polars", "DataFrame"):
        # Its stream has string views, which much of pyarrow cannot sort, filter or write.
        yield from _parts(table.to_arrow())
    elif hasattr(table, "__arrow_c_stream__"):
        yield from _parts(_as_reader(table))
    elif _is_a(table, "datasets", "Dataset", "IterableDataset"):
        yield from _parts_of_dataset(table)
    elif _is_a(table, "polars", "LazyFrame"):
        frames = table.collect_batches()
        yield from _at_least_one(chain.from_iterable(map(_parts, frames)), table.clear().collect().to_arrow().schema)
    elif isinstance(table, str | bytes | os.PathLike):
        raise TypeError(f"{table!r} is no table; entiflow.read(path) reads a file")
    elif isinstance(table, Mapping):
        raise TypeError(
            "a dict is no table; give [scene] for one scene, or pyarrow.table(columns). "
            'A Hugging Face dataset needs its split, and with_format("arrow") before map(..., batched=True)'
        )
    elif isinstance(table, Iterable):
        yield from _parts_of_iterable(table)
    else:
        raise TypeError(f"a {type(table).__name__} is no table; give one with __arrow_c_stream__, or a list of dicts")


def _as_reader(stream: ArrowStream) -> pa.RecordBatchReader:
    try:
        return pa.RecordBatchReader.from_stream(stream)
    except pa.ArrowInvalid as cause:
        raise TypeError(f"a {type(stream).__name__} is no table that pyarrow can read: {cause}") from None


def _is_from_read(schema: pa.Schema) -> bool:
    return any(b"entiflow.provenance" in (field.metadata or {}) for field in schema)


def _at_least_one(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, if_none: str | None = None
) -> Iterator[pa.RecordBatch]:
    batches = iter(batches)
    first = next(batches, None)
    if first is None and if_none is not None:
        warn([if_none])
    yield empty_batch(schema) if first is None else first
    del first
    yield from batches


def _parts_of_pandas(frame: Any) -> Iterator[pa.RecordBatch | list[Any]]:
    # pyarrow would drop an index whose values are evenly spaced, even if they are the images' ids.
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(level=named)
    try:
        table = pa.Table.from_pandas(frame)
    except (pa.ArrowException, OverflowError, UnicodeError):
        # A column of objects has values of unlike kinds. As dicts, the odd rows can be named.
        yield frame.to_dict("records")
    except ValueError as cause:
        raise InputError(f"the table: {cause}") from None
    else:
        yield from _parts(table)


def _parts_of_dataset(dataset: Any) -> Iterator[pa.RecordBatch]:
    # The names of its classes are in the metadata.
    schema = dataset.features.arrow_schema if dataset.features else pa.schema([])
    tables = dataset.with_format("arrow").iter(BATCH_ROWS)
    # A shuffled dataset's table has a batch for each row.
    merged = (table if table.column(0).num_chunks < 4 else table.combine_chunks() for table in tables)
    batches = (batch for table in merged for batch in table.replace_schema_metadata(schema.metadata).to_batches())
    return _at_least_one(batches, schema)


def _parts_of_iterable(items: Iterable[Any]) -> Iterator[pa.RecordBatch | list[Any]]:
    items = iter(items)
    for first in items:
        if isinstance(first, Mapping) or first is None:
            yield [first, *islice(items, BATCH_ROWS - 1)]
        elif hasattr(first, "__arrow_c_stream__") or isinstance(first, list) or _is_a(first, "datasets", "Dataset"):
            yield from _parts(first)
        else:
            raise TypeError(f'a {type(first).__name__} is no scene; a scene is a dict such as {{"captions": [...]}}')
