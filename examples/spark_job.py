"""Annotates Parquet scenes, a row for each image, with PySpark. Spark runs a partition again if its worker dies.

python examples/spark_job.py SCENES OUT --local-workers 2
spark-submit examples/spark_job.py SCENES OUT          # on a cluster whose machines have entiflow installed
"""

import argparse
import os
import sys

from pyspark.sql import SparkSession

import entiflow


def annotate(spark: SparkSession, scenes: str, output: str) -> None:
    frame = spark.read.parquet(scenes)
    annotator = entiflow.Annotator(pipeline="coco")
    frame.mapInArrow(annotator.batches, annotator.spark_schema(frame)).write.parquet(output)


def start_local_spark(workers: int) -> SparkSession:
    """It listens on loopback only."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
    # A local Spark tries a task only once, unless its master says otherwise.
    return SparkSession.builder.master(f"local[{workers},4]").config(map={**settings}).getOrCreate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes")
    parser.add_argument("output")
    parser.add_argument("--local-workers", type=int, metavar="N", help="start Spark on this machine")
    arguments = parser.parse_args()
    workers = arguments.local_workers
    session = start_local_spark(workers) if workers else SparkSession.builder.getOrCreate()
    annotate(session, arguments.scenes, arguments.output)
    session.stop()
