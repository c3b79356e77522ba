"""Annotating a whole table in one call."""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import TYPE_CHECKING

import pyarrow as pa

from entiflow._annotator import Annotator, as_table
from entiflow._errors import InputError, OnError, warn
from entiflow._options import InputOptions, PathName
from entiflow._tables import Table, empty_batch

if TYPE_CHECKING:
    from typing_extensions import Unpack


def annotate(
    scenes: Table,
    *,
    pipeline: PathName = "coco",
    model: PathName | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    **options: Unpack[InputOptions],
) -> pa.Table:
    """The scene table: a row for each image, in the input's order, followed by the input's other columns.

    Args:
        scenes: What `read` gives; a table of pyarrow, Polars, pandas, DuckDB or Hugging Face `datasets`; anything else
            with `__arrow_c_stream__`; or a list of dicts. A row is an image, or one caption of an image.
            Captions and boxes that are apart go through `read` first.
        pipeline: A built-in pipeline, such as "flickr30k", or a TOML file.
        model: A model file, in place of the pipeline's or the built-in one.
        workers: How many threads work, without the GIL. The default is one a core.
        on_error: "raise" stops at the first bad row. "skip" leaves each out, with a `SkippedRowWarning`.
        **options: `boxes`, `box_units`, `min_score`, `categories` and `columns`, as in `read`.

    Raises:
        SceneError: A row is malformed or past a limit. The message names its image and the cause.
        InputError: The table as a whole cannot be read, or its first rows show that an option is needed.
    """
    annotator = Annotator(pipeline, model=model, workers=workers, on_error=on_error, **options)
    table = as_table(annotator._annotate(scenes, is_whole=True))
    _warn_of_repeated_ids(table)
    return table


def stream(
    scenes: Table,
    *,
    pipeline: PathName = "coco",
    model: PathName | None = None,
    workers: int | None = None,
    on_error: OnError = "raise",
    **options: Unpack[InputOptions],
) -> pa.RecordBatchReader:
    """The same as `annotate`, but rows are annotated as they are asked for, so memory stays flat.

    The exception is a table with a row per caption, which is held whole. `read` streams such files.
    """
    annotator = Annotator(pipeline, model=model, workers=workers, on_error=on_error, **options)
    batches = annotator._annotate(scenes, is_whole=True)
    first = next(batches)
    schema = first.schema
    return pa.RecordBatchReader.from_batches(schema, chain([first], (_fitted(batch, schema) for batch in batches)))


def _warn_of_repeated_ids(table: pa.Table) -> None:
    counts = Counter(table["image_id"].to_pylist() if len(table) > 1 else [])
    if repeated := counts.total() - len(counts):
        ((example, _),) = counts.most_common(1)
        rows = "1 row" if repeated == 1 else f"{repeated:,} rows"
        warn([f"kept {rows} with an earlier row's image_id, such as {example}"])


def _fitted(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema == schema:
        return batch
    joined = as_table([empty_batch(schema), batch])
    if joined.schema != schema:
        changed = next(field for field in joined.schema if field not in list(schema))
        raise InputError(f"a stream has its first rows' types, and in later ones `{changed.name}` is {changed.type}")
    return pa.concat_batches([empty_batch(schema), *joined.to_batches()])
