"""Files and tables, read as the command reads them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from entiflow import _native
from entiflow._errors import OnError, reject, tell
from entiflow._options import InputOptions, PathName, check_on_error, resolve
from entiflow._tables import BATCH_ROWS, Rows, Table, compact, passed_metadata, rows_of, runs_of_one_schema

if TYPE_CHECKING:
    from typing_extensions import Unpack

HeldTable = tuple[pa.Schema, list[Rows]]


def read(
    *sources: PathName | Table,
    pipeline: PathName = "coco",
    images: PathName | None = None,
    on_error: OnError = "raise",
    **options: Unpack[InputOptions],
) -> pa.RecordBatchReader:
    """Scenes for `annotate`: a row for each image, with its captions and with its boxes in pixels.

    The sources are checked and joined by image at once, and their rows are read as they are asked for. The reader can
    be gone through once; its `read_all()` gives a table.

    Args:
        *sources: Whatever the `entiflow` command reads: COCO's files, Parquet, JSON, CSV and more, as files, folders,
            globs or at s3://. Also any table that `annotate` takes, which is then held whole.
        pipeline: A built-in pipeline or a TOML file, for its keys that say how to read an input.
        images: The folder of the pictures, for the sizes that rows lack.
        on_error: "raise" stops at the first bad row. "skip" leaves each out, with a `SkippedRowWarning`.
        boxes: What a box's four numbers are: "xywh", which is the default, "xyxy" or "cxcywh".
        box_units: What they are measured in: "pixels", which is the default, "fraction" or "percent".
        min_score: Boxes that score less are left out.
        categories: The names of category ids: a list from 0, a dict by id, a file, "coco" or "coco80". They are also
            the categories that boxes were drawn for, which `support` and `audit` go by.
        columns: From our name for a column or field to the input's, as in {"captions": "answer"}.

    Raises:
        InputError: A source cannot be read, the sources do not join, or an option is needed.
        SceneError: The reader has come to a bad row.
    """
    check_on_error(on_error)
    if not sources:
        raise TypeError("read needs a file, a folder, a glob or a table")
    settings, _ = resolve(pipeline, options)
    names, tables = sorted_sources(sources, on_error)
    return open_scenes(names, tables, settings, images, on_error)


def sorted_sources(sources: Iterable[PathName | Table], on_error: OnError) -> tuple[list[str], list[HeldTable]]:
    """The names among them, and the tables."""
    names = []
    tables = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            names.append(os.fspath(source))
        elif isinstance(source, list | tuple) and source and all(isinstance(own, str | os.PathLike) for own in source):
            names += map(os.fspath, source)
        else:
            tables += held(rows_of(source, on_error))
    return names, tables


def held(rows: Iterable[Rows]) -> list[HeldTable]:
    """A table for each schema, in batches of the size that the engine samples."""
    return [(schema, list(_evened(run))) for schema, run in runs_of_one_schema(rows)]


def _evened(rows: Iterable[Rows]) -> Iterator[Rows]:
    batches = []
    numbers: list[int] = []
    for piece in (piece for part in rows for piece in part.cut(BATCH_ROWS)):
        batches.append(piece.batch)
        numbers += piece.numbers
        if len(numbers) >= BATCH_ROWS:
            yield Rows(compact(batches), numbers)
            batches = []
            numbers = []
    if numbers:
        yield Rows(compact(batches), numbers)


def open_scenes(
    names: list[str], tables: list[HeldTable], settings: str, images: PathName | None, on_error: OnError
) -> pa.RecordBatchReader:
    reader = _native.SceneReader(names, tables, settings, None if images is None else os.fspath(images))
    tell(reader.remarks())
    schema = reader.schema()
    passed = [(name, name) for name in schema.names[schema.names.index("extra") + 1 :]]
    metadata = next(filter(None, (passed_metadata(own, passed) for own, _ in tables)), None)

    def batches() -> Iterator[pa.RecordBatch]:
        for batch, bad_rows in iter(reader.next_batch, None):
            for place, image_id, cause in bad_rows:
                reject(place, image_id, cause, on_error)
            yield batch.replace_schema_metadata(metadata)

    return pa.RecordBatchReader.from_batches(schema.with_metadata(metadata or {}), batches())
