"""Adds a column of scores to a Parquet file, on Spark, with a broadcast Program.

Usage: spark-submit score.py MODEL INPUT OUTPUT
"""

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import SparkSession

import rondel as rd


def main(model: str, source: str, destination: str) -> None:
    spark = SparkSession.builder.appName("score").getOrCreate()
    # Only the driver reads the file. Spark already has a task on each core, so a call takes one.
    program = spark.sparkContext.broadcast(rd.load(model, threads=1))

    def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            if not (rows := batch.num_rows):
                continue
            (width,) = program.value.inputs["features"].shape[1:]
            lists = batch["features"].cast(pa.list_(pa.float32(), width))
            scores = program.value(lists.flatten().to_numpy().reshape(rows, width))
            yield pa.record_batch({"id": batch["id"], "score": scores.numpy()})

    rows = spark.read.parquet(source).select("id", "features")
    rows.mapInArrow(score, "id long, score float").write.parquet(destination)
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
