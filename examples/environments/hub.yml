# What it takes to download a model from the Hugging Face Hub and to tokenize its input.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - huggingface_hub=1.32.0
  - numpy=2.5.4
  - python=3.12.15
  - tokenizers=0.23.3
