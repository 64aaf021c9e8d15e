"""Finds a model's files."""

from pathlib import Path

import huggingface_hub

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def model_folder(model: str = DEFAULT_MODEL) -> Path:
    """Takes a folder, or a name on the Hugging Face Hub, which it downloads on first use."""
    if Path(model).is_dir():
        return Path(model)
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    paths = [huggingface_hub.hf_hub_download(model, file) for file in files]
    return Path(paths[0]).parent
