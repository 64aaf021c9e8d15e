# Apache Spark, for the example that scores a Parquet file. No test needs it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - numpy=2.5.4
  - pandas=3.0.6
  - pyarrow=25.0.0
  - pyspark=4.1.2
  - python=3.12.15
