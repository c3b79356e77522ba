"""The keywords that several functions share."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict

from entiflow import _native
from entiflow._errors import InputError, OnError

PathName = str | os.PathLike[str]
Categories = PathName | Sequence[str] | Mapping[int, str] | Mapping[str, str]


class InputOptions(TypedDict, total=False):
    """How to read an input. `read` describes each."""

    boxes: Literal["xywh", "xyxy", "cxcywh"] | None
    box_units: Literal["pixels", "fraction", "percent"] | None
    min_score: float | None
    categories: Categories | None
    columns: Mapping[str, str] | None


def resolve(pipeline: PathName, options: InputOptions) -> tuple[str, Path | None]:
    """The pipeline with these options in it, as text that names no file; and the model file that it names."""
    known = InputOptions.__annotations__
    for keyword in options.keys() - known:
        raise TypeError(f"unexpected keyword {keyword!r}; those for reading the input are {', '.join(known)}")
    if isinstance(categories := options.get("categories"), Mapping):
        options = options | {"categories": {str(number): name for number, name in categories.items()}}
    try:
        text = json.dumps(options, default=_as_plain, allow_nan=False) if options else "{}"
    except (TypeError, ValueError) as cause:
        raise InputError(f"cannot use the options {options}: {cause}") from None
    return _native.resolve_settings(os.fspath(pipeline), text)


def _as_plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is no path, number, list or dict")


def check_on_error(on_error: OnError) -> None:
    if on_error not in ("raise", "skip"):
        raise InputError(f'on_error is {on_error!r}, and must be "raise" or "skip"')
