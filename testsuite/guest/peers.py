"""Checks that Rondel shares a process with PyTorch and JAX, whichever is imported first."""

import importlib
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from testsuite.guest import host_state

_X = np.linspace(-1, 1, 256 * 256, dtype=np.float32).reshape(256, 256)
# The C++ runtime refers to these weakly, and Rondel never calls them.
_HOOKS = ("_ITM_", "_ZGTt", "__cxa_pure_virtual")
_ORDERS = ("rondel,torch,jax", "torch,jax,rondel", "jax,rondel,torch")


def _in_rondel(size: int) -> Any:
    import rondel as rd

    x = rd.asarray(_X[:size])
    return rd.jit(lambda x: rd.tanh(x @ x.T / 64))(x).numpy()


def _in_torch(size: int) -> Any:
    torch = importlib.import_module("torch")
    x = torch.from_numpy(_X[:size])
    return torch.tanh(x @ x.T / 64).numpy()


def _in_jax(size: int) -> Any:
    jax = importlib.import_module("jax")
    return jax.jit(lambda x: jax.numpy.tanh(x @ x.T / 64))(_X[:size])


_LIBRARIES: dict[str, Callable[[int], Any]] = {
    "rondel": _in_rondel,
    "torch": _in_torch,
    "jax": _in_jax,
}


def _use(name: str, size: int) -> None:
    before = host_state.read()
    if name == "rondel" and name not in sys.modules:
        flags = sys.getdlopenflags()
        sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)  # The most that it can show.
        importlib.import_module(name)
        sys.setdlopenflags(flags)
    result = _LIBRARIES[name](size)
    assert name != "rondel" or host_state.read() == before, "Rondel changed the host's settings"
    np.testing.assert_allclose(result, np.tanh(_X[:size] @ _X[:size].T / 64), atol=1e-4)


def _check_bindings(log: str) -> int:
    """Returns how many symbols the dynamic linker bound to or from Rondel."""
    bound = re.findall(r"binding file (\S+) .*? to (\S+) .*? symbol `(\w+)'(.*)", log)
    ours = [(Path(a).name, Path(b).name, *rest) for a, b, *rest in bound if "librondel.so" in a + b]
    for user, owner, symbol, version in ours:
        if owner == "librondel.so":
            assert symbol.startswith("rd_"), f"{user} uses Rondel's {symbol}"
        else:
            assert "GLIBC_" in version or symbol.startswith(_HOOKS), f"it uses {owner}'s {symbol}"
    assert ours
    return len(ours)


def main() -> None:
    if len(sys.argv) > 1:
        for size in (256, 200):  # Each compiles again, now beside the others.
            for name in sys.argv[1].split(","):
                _use(name, size)
        return
    for order in _ORDERS:
        child = subprocess.run(
            [sys.executable, "-BPsm", "testsuite.guest.peers", order],
            env=os.environ | {"LD_DEBUG": "bindings", "RONDEL_CACHE_MB": "0"},
            capture_output=True,
            text=True,
            check=False,
        )
        if child.returncode != 0:
            sys.exit(re.sub(r"(?m)^ *\d+:\t.*\n", "", child.stderr) or f"status {child.returncode}")
        lines = "\n".join(line for line in child.stderr.splitlines() if "librondel.so" in line)
        count = _check_bindings(lines)
        print(f"{order}: right results, settings untouched, {count} symbols bound, none foreign")


if __name__ == "__main__":
    main()
