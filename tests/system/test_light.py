"""The binary of `make light`, beside the full one."""

import os
import subprocess

import pytest


@pytest.fixture
def light(entiflow):
    return type(entiflow)(entiflow.folder, os.environ["ENTIFLOW_LIGHT"])


def test_it_needs_neither_libtorch_nor_a_cpp_library(light):
    libraries = subprocess.run(["ldd", light.binary], check=True, stdout=subprocess.PIPE, text=True).stdout
    assert "libc.so" in libraries
    assert "torch" not in libraries and "stdc++" not in libraries


@pytest.mark.parametrize("pipeline", ["coco", "flickr30k"])
def test_it_writes_the_full_builds_table_and_updates_it(entiflow, light, tmp_path, pipeline):
    entiflow.write_scenes("in.jsonl", 300)
    entiflow.write_scenes("more.jsonl", 320)
    for binary, output in [(entiflow, "full"), (light, "light")]:
        binary("annotate", "in.jsonl", "-o", output, "--pipeline", pipeline)
    light("update", "full", "more.jsonl")
    entiflow("update", "light", "more.jsonl")
    assert len(light.rows("light")) == 320 and light.rows("light") == light.rows("full")
    light("export", "light", "--format", "jsonl", "-o", "gold.jsonl")
    assert light.json("eval", "gold.jsonl", "--pipeline", pipeline, "--raw")["grounding_f1"] == 100


def test_it_says_what_to_install_for_the_other_jobs(entiflow, light, tmp_path):
    entiflow.write_scenes("in.jsonl", 20)
    light("annotate", "in.jsonl", "-o", "gold")
    entiflow("train", "gold", "-o", "logistic.model", "--pipeline", "logistic")
    jobs = {
        "training": ["train", "gold"],
        "--images": ["annotate", "in.jsonl", "--images", tmp_path],
        "a GPU": ["annotate", "in.jsonl", "--device", "cuda"],
        "the thesis's scorers": ["annotate", "in.jsonl", "--model", "logistic.model"],
    }
    for job, command in jobs.items():
        told = light(*command, "-o", "result", code=1)
        assert f"{job} needs libtorch" in told and "make install" in told
        assert not (tmp_path / "result").exists()
