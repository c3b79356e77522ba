"""Turns image captions and boxes into entity annotations: mentions, coreference chains, subsets and their boxes.

    scenes = entiflow.read("captions.json", "instances.json")
    table = entiflow.annotate(scenes)
    entiflow.show(table, "139", images="val2017")
    print(entiflow.audit(table))

`stream` is `annotate` in flat memory, and an `Annotator` does the same in Ray, Spark or a DataLoader.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from entiflow._errors import Error, InputError, InputNote, InputWarning, SceneError, SkippedRowWarning
from entiflow._native import VERSION

__version__ = VERSION
__all__ = [
    "Annotator",
    "Audit",
    "Drawing",
    "Error",
    "InputError",
    "InputNote",
    "InputWarning",
    "SceneError",
    "SkippedRowWarning",
    "annotate",
    "audit",
    "read",
    "show",
    "stream",
]

if TYPE_CHECKING:
    from entiflow._annotate import annotate, stream
    from entiflow._annotator import Annotator
    from entiflow._audit import Audit, audit
    from entiflow._read import read
    from entiflow._show import Drawing, show
else:
    # These are loaded on first use, so that the `entiflow` command starts without pyarrow.
    _HOMES = {
        "annotate": "_annotate",
        "stream": "_annotate",
        "Annotator": "_annotator",
        "Audit": "_audit",
        "audit": "_audit",
        "read": "_read",
        "Drawing": "_show",
        "show": "_show",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'entiflow' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(f"entiflow.{_HOMES[name]}"), name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
