# The engines that Rondel is checked and timed against. No test needs them.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - huggingface_hub=1.32.0
  - jax=0.10.2
  - jaxlib=0.10.2=cpu*
  - numpy=2.5.4
  - onnx=1.21.0
  - pip=26.2.1
  - python=3.12.15
  - pytorch-cpu=2.10.0
  - tokenizers=0.23.3
  - transformers=5.17.0
  - pip:
      - onnxruntime==1.32.0
      - onnxscript==0.7.2
      - tinygrad==0.14.0
