"""One scene, for a notebook or a terminal."""

import os
import sys
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from entiflow import _native
from entiflow._errors import InputError, tell, warn
from entiflow._html import scene_as_html
from entiflow._options import PathName
from entiflow._read import sorted_sources
from entiflow._tables import Table, rows_of


class Drawing:
    """A scene as `show` draws it. It prints as `entiflow show` does, and `html` is the drawing, which needs no file."""

    def __init__(self, text: str, html: str) -> None:
        self._text = text
        self.html = html
        self._drawn_in_cell: int | None = None

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self.html

    def _ipython_display_(self) -> None:
        """Once a cell, though `show` has drawn it and it is the cell's value too."""
        cell = _ipython().execution_count
        if cell != self._drawn_in_cell:
            self._drawn_in_cell = cell
            sys.modules["IPython.display"].display({"text/html": self.html, "text/plain": self._text}, raw=True)


def _ipython() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None


def show(table: Table | PathName, image_id: str | int | None = None, *, images: PathName | None = None) -> Drawing:
    """Draws a scene in a notebook, with each entity's mentions and boxes in one colour. Elsewhere, print the result.

    Args:
        table: What `annotate` gave, in any library's form; or the command's output folder.
        image_id: Which scene. For a table, the default is its first.
        images: The folder of the pictures that rows name by `file_name`. Without it, boxes are on a blank canvas.
    """
    if isinstance(table, str | os.PathLike):
        if image_id is None:
            raise TypeError("show needs the image_id of one of the folder's scenes")
    else:
        found = _row(table, None if image_id is None else str(image_id))
        image_id = found["image_id"][0].as_py()
        table = found
    scenes = _native.LabelledScenes(*sorted_sources([table], "raise"))
    tell(scenes.remarks())
    row, text, picture, fault = scenes.find(str(image_id), None if images is None else os.fspath(images))
    if fault is not None:
        warn([f"drew image {image_id} without its picture: {fault}"])
    drawing = Drawing(text, scene_as_html(row.to_pylist()[0], picture))
    if hasattr(_ipython(), "kernel"):
        drawing._ipython_display_()
    return drawing


def _row(table: Table, image_id: str | None) -> pa.RecordBatch:
    for batch, numbers in rows_of(table, "raise"):
        if "image_id" not in batch.schema.names:
            raise InputError("the table: it has no image_id; entiflow.annotate makes the table")
        index = 0 if image_id is None else pc.index(batch["image_id"].cast(pa.string()), image_id).as_py()
        if 0 <= index < len(numbers):
            return batch.slice(index, 1)
    raise InputError(
        "the table: it has no rows" if image_id is None else f"the table: no row has the image_id {image_id}"
    )
