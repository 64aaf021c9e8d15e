"""Makes a model and a Parquet file, scores it with each Spark job, and checks every score."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
from numpy.typing import NDArray

import rondel as rd

# Not resolved, since the built files lie beside this file's link.
HERE = Path(__file__).parent
SPARK = Path(pyspark.__file__).parent
ROWS, FEATURES, HIDDEN, FILES = 200_000, 50, 64, 4


def write_inputs(folder: Path) -> NDArray[Any]:
    """Returns the score of each id, from NumPy in float64."""
    random = np.random.default_rng(0)
    hidden = random.standard_normal((FEATURES, HIDDEN), np.float32) * 0.2
    head = random.standard_normal(HIDDEN, np.float32) * 0.2
    weights = rd.asarray(hidden), rd.asarray(head)

    def score(features: rd.Tensor) -> rd.Tensor:
        return rd.nn.sigmoid(rd.nn.relu(features @ weights[0]) @ weights[1])

    rd.compile(score, rd.Spec((rd.Dim("batch", 0, 65_536), FEATURES))).save(folder / "model.rondel")
    x = random.standard_normal((ROWS, FEATURES), np.float32)
    (folder / "input").mkdir()
    for part, ids in enumerate(np.array_split(np.arange(ROWS), FILES)):
        lists = pa.FixedSizeListArray.from_arrays(x[ids].ravel(), FEATURES)
        pq.write_table(pa.table({"id": ids, "features": lists}), folder / f"input/{part}.parquet")
    expected: NDArray[Any] = 1 / (1 + np.exp(-np.maximum(x.astype(float) @ hidden, 0) @ head))
    return expected


def python_job(folder: Path) -> list[str | Path]:
    return [HERE / "score.py"]


def java_job(folder: Path) -> list[str | Path]:
    (rondel,) = HERE.parent.parent.glob("bindings/java/rondel-runtime-*.jar")
    tools, classes, jar = (
        Path(os.environ["JAVA_HOME"], "bin"),
        folder / "classes",
        folder / "job.jar",
    )
    options = ["--release=17", "-proc:none", "-cp", f"{rondel}:{SPARK}/jars/*"]
    subprocess.run([tools / "javac", *options, "-d", classes, HERE / "Score.java"], check=True)
    subprocess.run([tools / "jar", "cf", jar, "-C", classes, "."], check=True)
    return ["--jars", rondel, "--class", "Score", jar]


JOBS = {"python": python_job, "java": java_job}


def submit(language: str, more_options: list[str], folder: Path) -> None:
    settings = {
        "spark.master": "local[2]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.local.dir": folder,
        "spark.log.level": "WARN",
        "spark.ui.enabled": "false",
    }
    command: list[str | Path] = [SPARK / "bin/spark-submit"]
    command += [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
    command += more_options
    command += [*JOBS[language](folder), *(folder / x for x in ("model.rondel", "input", language))]
    environment = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": str(SPARK),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    subprocess.run(command, cwd=folder, env=os.environ | environment, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="spark", description=__doc__, epilog="Other options go to spark-submit."
    )
    parser.add_argument("--language", choices=JOBS, help="by default, both")
    options, for_spark = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = write_inputs(folder)
        for language in [options.language] if options.language else JOBS:
            submit(language, for_spark, folder)
            scored = pq.read_table(folder / language).sort_by("id")
            np.testing.assert_array_equal(scored["id"], np.arange(ROWS))
            np.testing.assert_allclose(scored["score"], expected, rtol=0, atol=1e-5)
            error = np.abs(scored["score"].to_numpy() - expected).max()
            print(f"{language}: {ROWS} rows, each within {error:.1e} of NumPy's score", flush=True)


if __name__ == "__main__":
    main()
