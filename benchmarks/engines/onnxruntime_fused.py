"""ONNX Runtime, after its offline optimizer for transformers has rewritten the exported file."""

import logging

from benchmarks.engine import Run
from benchmarks.engines import onnxruntime
from benchmarks.job import Job, writing


def prepare(job: Job) -> None:
    options = job.workload.transformer_options(job.folder)
    if options is None:
        raise NotImplementedError("it is for transformers alone")
    if (job.folder / "fused.onnx").exists():
        return
    from onnxruntime.transformers import fusion_options, optimizer

    fusions = fusion_options.FusionOptions(options["model_type"])
    fusions.enable_shape_inference = False  # It fails here, and loading makes up for it.
    logging.getLogger("fusion_skiplayernorm").setLevel(logging.ERROR)  # It only says so.
    model = optimizer.optimize_model(str(job.onnx), optimization_options=fusions, **options)
    with writing(job.folder / "fused.onnx") as path:
        model.save_model_to_file(str(path))


def load(job: Job) -> Run:
    return onnxruntime.load_file(job.folder / "fused.onnx", job)
