"""The README and docs/python.md run as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

REPOSITORY = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), re.MULTILINE | re.DOTALL)


def words(text):
    """A probability's last digit may differ, as processors do."""
    return re.sub(r"\d\.\d\d", "P", text).split()


def test_the_readme_prints_what_it_shows():
    (code,) = blocks("README.md", "python")
    run = subprocess.run([sys.executable, "-W", "error", "-c", code], check=True, capture_output=True, text=True)
    assert words(run.stdout) == words(*blocks("README.md", "text"))


def test_the_pages_examples_run(tmp_path):
    subprocess.run([sys.executable, REPOSITORY / "examples/write_inputs.py", tmp_path], check=True)
    code = "\n".join(blocks("docs/python.md", "python")) + "assert 'dog' in entities['label']"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert pq.read_table(tmp_path / "annotated").num_rows == 4
