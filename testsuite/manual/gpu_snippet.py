"""Runs the snippet that needs a GPU."""

import numpy as np

import rondel as rd
from testsuite.manual.pages import code_of

names = {"rd": rd}
exec(code_of("docs/cuda.md", "python"), names)
expected = np.maximum(names["weight"].numpy().sum(axis=0), 0)
np.testing.assert_allclose(names["y"], np.tile(expected, (8, 1)), atol=1e-3)
