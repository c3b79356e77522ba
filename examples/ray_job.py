"""Annotates Parquet scenes, a row for each image, with Ray Data. Ray runs a batch again if its worker dies.

    python examples/ray_job.py SCENES OUT [--workers N]

RAY_ADDRESS names a cluster, whose machines have entiflow installed. Without it, Ray is started on this machine.
"""

import argparse
import os
import site
import tempfile
from pathlib import Path
from unittest.mock import patch

import entiflow

# Ray reads these when it is imported. The second keeps its listeners on loopback, on any system.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
if "RAY_ADDRESS" not in os.environ:
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import ray  # noqa: E402


def annotate(scenes: str, output: str, workers: int) -> None:
    dataset = ray.data.read_parquet(scenes)
    pool = ray.data.ActorPoolStrategy(size=workers)
    dataset.map_batches(entiflow.Annotator, batch_format="pyarrow", compute=pool).write_parquet(output)


def start_local_ray(workers: int) -> None:
    # Even with its reports off, Ray asks the clouds' metadata servers where it runs, unless its home has this file.
    home = Path(tempfile.mkdtemp(prefix="ray-home-"))
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with patch.dict(os.environ, HOME=str(home), PYTHONUSERBASE=site.getuserbase()):
        # The annotators keep their CPUs, so reading and writing need others.
        ray.init(address="local", num_cpus=workers + 2, include_dashboard=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes")
    parser.add_argument("output")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    if "RAY_ADDRESS" not in os.environ:
        start_local_ray(arguments.workers)
    annotate(arguments.scenes, arguments.output, arguments.workers)
