"""Which captions invent things."""

import json
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from entiflow import _native
from entiflow._errors import InputError, tell, warn
from entiflow._options import Categories, PathName, resolve
from entiflow._read import sorted_sources
from entiflow._tables import Table


@dataclass(frozen=True, repr=False)
class Audit:
    """What `audit` found. It prints as `entiflow audit` does.

    Attributes:
        figures: Those of `entiflow audit --json`, such as "chair_s" and "chair_i".
        captions: A row for each caption, with its `support` and its `hallucinated` categories.
    """

    figures: dict[str, Any]
    captions: pa.Table
    _text: str

    def __repr__(self) -> str:
        return self._text


def audit(table: Table | PathName, *, categories: Categories | None = None, top: int = 20) -> Audit:
    """How many captions invent things, which do, and which boxes seem to be missing.

    Args:
        table: What `annotate` gave, in any library's form, which is held whole; or the command's output folder.
        categories: For CHAIR: those that boxes were drawn for. The default is the table's own list, or else COCO's.
        top: How long each list is.
    """
    if top < 0:
        raise InputError(f"top is {top}, and cannot be negative")
    settings, _ = resolve("coco", {"categories": categories})
    scenes = _native.LabelledScenes(*sorted_sources([table], "raise"))
    tell(scenes.remarks())
    text, figures, captions, blind_spots = scenes.audit(settings, top)
    warn(blind_spots)
    return Audit(json.loads(figures), pa.Table.from_batches(captions), text)
