"""ONNX Runtime, with every graph optimisation, on the model that PyTorch exports."""

import logging
import warnings

import onnxruntime

from benchmarks.engine import Job, Run
from benchmarks.workload import Array

VERSION = onnxruntime.__version__


def prepare(job: Job) -> None:
    import torch
    from onnxruntime.transformers import fusion_options, optimizer

    path = str(job.folder / "model.onnx")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            job.workload.for_export(job.folder),
            tuple(map(torch.from_numpy, job.inputs.values())),
            path,
            input_names=list(job.inputs),
            dynamic_axes=dict(job.workload.symbolic_axes),
            dynamo=False,
        )
    if options := job.workload.transformer_options(job.folder):
        fusions = fusion_options.FusionOptions(options["model_type"])
        fusions.enable_shape_inference = False  # It fails here, and loading makes up for it.
        logging.getLogger("fusion_skiplayernorm").setLevel(logging.ERROR)  # It only says so.
        optimizer.optimize_model(path, optimization_options=fusions, **options).save_model_to_file(
            path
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
