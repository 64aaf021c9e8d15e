"""ONNX Runtime, with every graph optimisation, on the model that PyTorch exports."""

import logging
import warnings

import onnxruntime

from benchmarks.engine import Job, Run
from benchmarks.workload import Array

VERSION = onnxruntime.__version__


def prepare(job: Job) -> None:
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            job.workload.in_torch(job.folder),
            tuple(map(torch.from_numpy, job.inputs.values())),
            job.folder / "model.onnx",
            input_names=list(job.inputs),
            dynamic_axes=dict(job.workload.symbolic_axes),
            dynamo=False,
        )


def load(job: Job) -> Run:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(
        job.folder / "model.onnx", options, providers=["CPUExecutionProvider"]
    )
    names = list(job.inputs)
    outputs = [output.name for output in session.get_outputs()]

    def run(*inputs: Array) -> Array:
        output: Array = session.run(outputs, dict(zip(names, inputs, strict=True)))[0]
        return output

    return run
