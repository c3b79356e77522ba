"""What editors and type checkers see of the installed package."""

import inspect
import subprocess
import sys

import entiflow

PROGRAM = """
import entiflow
table = entiflow.annotate(entiflow.read("captions.json", boxes="xyxy"), workers=2)
chair: float = entiflow.audit(table).figures["chair_s"]
entiflow.annotate(table, on_error="ignore")
entiflow.Annotator(box_units="inches")
"""


def test_the_stub_matches_the_native_module(tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    stubtest = [sys.executable, "-m", "mypy.stubtest", "entiflow._native", "--mypy-config-file", "mypy.ini"]
    subprocess.run(stubtest, cwd=tmp_path, check=True)


def test_mypy_finds_a_users_wrong_options(tmp_path):
    found = subprocess.run([sys.executable, "-m", "mypy", "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert [line.split(":")[1] for line in found.stdout.splitlines() if ": error:" in line] == ["5", "6"], found.stdout


def test_every_public_name_has_a_docstring():
    for value in (getattr(entiflow, name) for name in entiflow.__all__):
        methods = [own for name, own in vars(value).items() if inspect.isfunction(own) and not name.startswith("_")]
        assert all(own.__doc__ for own in [value, *methods]), value
