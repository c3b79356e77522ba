"""Exceptions and warnings, and the engine's messages in Python's terms."""

import re
import sys
import warnings
from types import FrameType
from typing import Literal

OnError = Literal["raise", "skip"]


class Error(Exception):
    """Anything that stops entiflow's work."""


class InputError(Error, ValueError):
    """A file, a table or an option that cannot be used."""


class SceneError(InputError):
    """A row that is malformed or past a limit. `image_id` is None if not even that could be read."""

    def __init__(self, message: str, image_id: str | None = None) -> None:
        super().__init__(message)
        self.image_id = image_id


class InputWarning(UserWarning):
    """Something that may be wrong with the input."""


class InputNote(InputWarning):
    """How the input was read, where that is certain but not plain."""


class SkippedRowWarning(InputWarning):
    """A row that `on_error="skip"` has left out. `image_id` is None if not even that could be read."""

    def __init__(self, message: str, image_id: str | None = None) -> None:
        super().__init__(message)
        self.image_id = image_id


# The engine's messages name the command's flags. A space need not end a column's name, but their next word does.
_FLAGS_AS_KEYWORDS = [
    (r"--column (\w+)=(.*?)(?= (?:names|reads|joins|does|or|four)\b|[,;]|$)", r'columns={"\1": "\2"}'),
    (r"--boxes (xywh|xyxy|cxcywh)\b", r'boxes="\1"'),
    (r"--box-units (pixels|fraction|percent)\b", r'box_units="\1"'),
    (r"--categories (coco)\b", r'categories="\1"'),
    (r"--categories FILE", "categories="),
    (r"--(boxes|categories)\b", r"\1="),
    (r"--box-units", "box_units="),
    (r"--min-score", "min_score="),
    (r"with --images", "with entiflow.read(..., images=)"),
]


def _in_python_terms(message: str) -> str:
    for flag, keyword in _FLAGS_AS_KEYWORDS if "--" in message else []:
        message = re.sub(flag, keyword, message)
    return message


def from_engine(message: str, is_of_input: bool) -> Error:
    """The native module makes its exceptions with this."""
    return (InputError if is_of_input else Error)(_in_python_terms(message))


def _caller() -> tuple[FrameType, int]:
    """The nearest frame outside this package, and its `stacklevel`."""
    frame = sys._getframe(1)
    level = 1
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level += 1
    return frame, level


def warn(messages: list[str], category: type[InputWarning] = InputWarning) -> None:
    for message in messages:
        warnings.warn(_in_python_terms(message), category, stacklevel=_caller()[1])


def tell(remarks: tuple[list[str], list[str]]) -> None:
    notes, doubts = remarks
    warn(notes, InputNote)
    warn(doubts)


def reject(place: str, image_id: str | None, cause: str, on_error: OnError) -> None:
    """Raises for a bad row, or warns that it is left out."""
    image = "" if image_id is None else f", image {image_id}"
    message = f"{place}{image}: {_in_python_terms(cause)}"
    if on_error == "raise":
        raise SceneError(message, image_id)
    # With no registry of earlier warnings, a row that is lost again is told again.
    frame, _ = _caller()
    warning = SkippedRowWarning(f"skipped {message}", image_id)
    module = frame.f_globals.get("__name__")
    warnings.warn_explicit(warning, SkippedRowWarning, frame.f_code.co_filename, frame.f_lineno, module)
