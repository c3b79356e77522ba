"""The `Annotator`, which cuts a table into pieces for the engine and puts the other columns back beside its own."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from entiflow import _native
from entiflow._errors import InputError, OnError, reject, tell, warn
from entiflow._options import InputOptions, PathName, check_on_error, resolve
from entiflow._read import held, open_scenes
from entiflow._tables import BATCH_ROWS, Rows, Table, compact, empty_batch, passed_metadata, rows_of, runs_of_one_schema
from entiflow._workers import map_in_order

if TYPE_CHECKING:
    from typing_extensions import Unpack

# About a tenth of a second's work, beside which Python's part is nothing.
LARGEST_PIECE = 256
# Less than this is not worth a thread.
SMALLEST_PIECE = 8
# The first rows are held until they are checked, and may carry pictures.
LARGEST_SAMPLE_BYTES = 64 << 20
MOST_WORKERS = 1024


@lru_cache(maxsize=4)
def _engine(settings: str, model: tuple[str, bytes] | None) -> _native.Engine:
    return _native.Engine(settings, model)


class Annotator:
    """Annotates batch after batch, in Ray, Spark, a DataLoader or a loop of your own.

        ray_dataset.map_batches(entiflow.Annotator, batch_format="pyarrow")
        spark_frame.mapInArrow(annotator.batches, annotator.spark_schema(spark_frame))

    It takes the options of `annotate`, but has one worker unless told otherwise, as those frameworks give it one core.
    Threads may share it, and it works after a fork. Its pickle holds its pipeline, categories and model, so no file
    has to be on the other machine.

    A batch may hold only some of an image's rows, so each row here has to be a whole image.
    """

    def __init__(
        self,
        pipeline: PathName = "coco",
        *,
        model: PathName | None = None,
        workers: int | None = 1,
        on_error: OnError = "raise",
        **options: Unpack[InputOptions],
    ) -> None:
        check_on_error(on_error)
        if workers is not None and workers not in range(1, MOST_WORKERS + 1):
            raise InputError(f"workers is {workers!r}, and must be from 1 to {MOST_WORKERS}, or None for one a core")
        self._settings, own_model = resolve(pipeline, options)
        self._model = _read_model(own_model if model is None else model)
        self._workers = None if workers is None else int(workers)
        self._on_error = on_error
        self._engine = _engine(self._settings, self._model)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_engine"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._engine = _engine(self._settings, self._model)

    def __call__(self, scenes: Table) -> pa.Table:
        """The scene table of a batch, which is anything that `annotate` takes."""
        return as_table(self._annotate(scenes))

    def batches(self, scenes: Table) -> Iterator[pa.RecordBatch]:
        """The scene table a batch at a time, in flat memory. `scenes` may also be an iterator of batches."""
        return (batch for batch in self._annotate(scenes) if batch.num_rows > 0)

    def spark_schema(self, frame: Any) -> Any:
        """The `StructType` of what `batches` makes of a Spark DataFrame."""
        from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
        from pyspark.sql.types import StructField, StructType

        schema = to_arrow_schema(frame.schema)
        passed = _native.TableAnnotator(self._engine, schema).passed_columns()
        output = self(empty_batch(schema)).schema
        own = from_arrow_schema(pa.schema(list(output)[: len(output) - len(passed)])).fields
        given = [(name, frame.schema[source]) for source, name in passed]
        return StructType(own + [StructField(name, old.dataType, old.nullable, old.metadata) for name, old in given])

    def _annotate(self, scenes: Table, *, is_whole: bool = False, unit: str = "row") -> Iterator[pa.RecordBatch]:
        """If `scenes` `is_whole`, and no batch of something larger, its captions can be grouped by image.

        `unit` is what messages call a row.
        """
        runs = runs_of_one_schema(rows_of(scenes, self._on_error))
        for schema, run in runs:
            table = _native.TableAnnotator(self._engine, schema)
            if is_whole and table.has_row_per_caption():
                rest = held(chain(run, (rows for _, later in runs for rows in later)))
                yield from self._annotate(open_scenes([], rest, self._settings, None, self._on_error), unit="scene")
            else:
                yield from self._annotate_table(table, schema, run, unit)

    def _annotate_table(
        self, table: _native.TableAnnotator, schema: pa.Schema, rows: Iterator[Rows], unit: str
    ) -> Iterator[pa.RecordBatch]:
        read_columns = table.read_columns()
        passed_columns = table.passed_columns()
        metadata = passed_metadata(schema, passed_columns)

        def imported(batches: Iterable[pa.RecordBatch]) -> _native.Batch:
            return _native.Batch(compact([batch.select(read_columns) for batch in batches]))

        first, is_all = _first_rows(rows)
        sample = imported(part.batch.slice(0, BATCH_ROWS) for part in first)
        tell(table.check(sample))
        only_part = first[0] if is_all and len(first) == 1 else None
        size, workers = self._share_out(sum(len(part.numbers) for part in first) if is_all else None)
        pieces = (piece for part in chain(iter(first), rows) for piece in part.cut(size))
        del first

        def annotate(piece: Rows, stop: Event | None) -> tuple[pa.RecordBatch, list[tuple[int, str | None, str]]]:
            return table.annotate(sample if piece is only_part else imported([piece.batch]), piece.numbers, stop)

        with closing(map_in_order(annotate, pieces, workers)) as results:
            for piece, (own, bad_rows) in results:
                for index, image_id, cause in bad_rows:
                    reject(f"{unit} {piece.numbers[index]}", image_id, cause, self._on_error)
                others = _without(piece.batch, [index for index, _, _ in bad_rows])
                for source, name in passed_columns:
                    own = own.append_column(schema.field(source).with_name(name), others.column(source))
                yield own if metadata is None else own.replace_schema_metadata(metadata)
        warn(table.warnings())

    def _share_out(self, row_count: int | None) -> tuple[int, int]:
        """The size of a piece and the number of threads, for so many rows or for a stream."""
        if row_count is not None and row_count <= SMALLEST_PIECE:
            return SMALLEST_PIECE, 1
        workers = self._workers or _native.cores()
        if row_count is None:
            return LARGEST_PIECE, workers
        return min(max(SMALLEST_PIECE, -(-row_count // workers)), LARGEST_PIECE), workers


def as_table(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    """Of batches whose other columns may differ."""
    tables = [pa.Table.from_batches([batch]) for batch in batches]
    try:
        return tables[0] if len(tables) == 1 else pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as cause:
        raise InputError(f"the batches differ in a column that passes through: {cause}") from None


def _read_model(path: PathName | None) -> tuple[str, bytes] | None:
    try:
        return None if path is None else (os.fspath(path), Path(path).read_bytes())
    except OSError as cause:
        raise InputError(f"{path}: {cause.strerror}") from cause


def _first_rows(rows: Iterator[Rows]) -> tuple[list[Rows], bool]:
    """Enough of them to check, and whether they are all."""
    first = []
    row_count = 0
    byte_count = 0
    for part in rows:
        first.append(part)
        row_count += len(part.numbers)
        byte_count += part.batch.nbytes if len(first) > 1 else 0
        if row_count >= BATCH_ROWS or byte_count >= LARGEST_SAMPLE_BYTES:
            return first, False
    return first, True


def _without(batch: pa.RecordBatch, indices: list[int]) -> pa.RecordBatch:
    if not indices:
        return batch
    # pyarrow cannot filter every type that it can slice.
    starts = [0, *(index + 1 for index in indices)]
    return compact([batch[start:end] for start, end in zip(starts, [*indices, batch.num_rows], strict=True)])
