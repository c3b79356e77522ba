"""Other libraries' tables as Arrow batches. None of those libraries is imported here."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from entiflow._dicts import batch_of_dicts
from entiflow._errors import InputError, OnError

# The size of the batches that are made here.
BATCH_ROWS = 1024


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
        yield from _at_least_one(table, table.schema)
    elif isinstance(table, list) and table and isinstance(table[0], Mapping):
        yield table
    elif _is_a(table, "pandas", "DataFrame"):
        yield from _parts_of_pandas(table)
    elif hasattr(table, "__arrow_c_stream__"):
        yield from _parts(pa.RecordBatchReader.from_stream(table))
    elif _is_a(table, "datasets", "Dataset", "IterableDataset"):
        yield from _parts_of_dataset(table)
    elif _is_a(table, "polars", "LazyFrame"):
        frames = table.collect_batches()
        yield from _at_least_one(chain.from_iterable(map(_parts, frames)), table.clear().collect().to_arrow().schema)
    elif isinstance(table, str | bytes | os.PathLike):
        raise TypeError(f"{table!r} is no table; entiflow.read(path) reads a file")
    elif isinstance(table, Mapping):
        raise TypeError("a dict is no table; give [scene] for one scene, pyarrow.table(columns), or a dataset's split")
    elif isinstance(table, Iterable):
        yield from _parts_of_iterable(table)
    else:
        raise TypeError(f"a {type(table).__name__} is no table; give one with __arrow_c_stream__, or a list of dicts")


def _at_least_one(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    batches = iter(batches)
    first = next(batches, None)
    yield empty_batch(schema) if first is None else first
    del first
    yield from batches


def _parts_of_pandas(frame: Any) -> Iterator[pa.RecordBatch | list[Any]]:
    try:
        table = pa.Table.from_pandas(frame)
    except (pa.ArrowException, OverflowError, UnicodeError):
        # A column of objects has values of unlike kinds. As dicts, the odd rows can be named.
        yield (frame.reset_index() if frame.index.name else frame).to_dict("records")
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
