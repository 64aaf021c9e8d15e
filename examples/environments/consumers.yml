# What users build against the packages with. Python, Java and Go are the oldest that Rondel supports.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake=4.4.4
  - go-nocgo=1.24.13
  - maven=3.9.16
  - ninja=1.13.2
  - openjdk=17.0.18
  - pip=26.2.1
  - pkgconf=2.5.1
  - python=3.11.17
