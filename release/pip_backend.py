"""The build backend (PEP 517) through which `pip install` builds the wheel with ./bazelw."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

_WHEEL = "//bindings/python:wheel"


class UnsupportedOperation(Exception):
    """What PEP 517 has a backend raise for a source distribution that it does not make."""


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's clone is deleted afterwards, so this leaves no server, outputs or links behind.
    with tempfile.TemporaryDirectory(prefix="rondel-build-") as folder:
        bazel = ["./bazelw", "--batch", f"--output_base={folder}/base"]
        build = ["build", "--experimental_convenience_symlinks=ignore", _WHEEL]
        # pip hides installed packages through these, and the toolchain has its own Python.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        subprocess.run([*bazel, *build], env=environment, check=True)
        (wheel,) = Path(folder).glob("base/execroot/*/bazel-out/*/bin/bindings/python/*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("the repository is Rondel's source distribution: build a wheel")
