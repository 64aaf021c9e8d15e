"""What a case can make the adapter do, beyond ops and Python's statements.

Tensors also have `shape`, `dtype`, `device`, `T` and `item()`. A jit has `stat(name)`, `explain()`
and `program`, and a program has the members of `proxies.Program`.
"""

import functools
import pathlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from testsuite.runner import dtypes, forms
from testsuite.runner.proxies import (
    Callee,
    Effect,
    Host,
    Items,
    Jit,
    Program,
    Proxy,
    Tensor,
    as_function,
    device_form,
    to_form,
)
from testsuite.runner.script import MissingAbilityError, SkippedError, Stage, current


@dataclass(frozen=True)
class Spec:
    """A program's input. Its shape may hold dims."""

    shape: Sequence[Any]
    dtype: dtypes.DType = dtypes.BY_NAME["float32"]
    device: str | None = None
    writable: bool = False


@dataclass(frozen=True)
class Scalar:
    """A program's input that callers give as a number."""

    dtype: dtypes.DType = dtypes.BY_NAME["float32"]
    default: bool | int | float | None = None


@dataclass(frozen=True)
class DimInput:
    """A program's input that gives a dim its value. The function has no parameter for it."""

    name: str
    dim: Host
    default: int | None = None


@dataclass(frozen=True)
class Result:
    """In a nest, the tensor that the function returns at this place."""

    index: int


@dataclass(frozen=True)
class Repeat:
    count: Any


def repeat(count: Any) -> Repeat:
    """For a `for` loop that the adapter runs."""
    return Repeat(count)


def host(value: Any) -> Host:
    """A number, boolean or array that lives in a variable of the adapter."""
    return Host(to_form(value))


def array(values: Any, dtype: dtypes.DType | None = None) -> dtypes.Array:
    """A NumPy array, with Rondel's default dtypes for Python's numbers."""
    return dtypes.convert(values, dtypes.default_dtype(values) if dtype is None else dtype)


def tensor(values: Any, dtype: dtypes.DType | None = None, device: str | None = None) -> Tensor:
    """A tensor from numbers, a NumPy array or a host array."""
    source = values if isinstance(values, Proxy) else array(values, dtype)
    return Tensor(("tensor", to_form(source), device_form(device)))


def scribble(host_array: Proxy) -> Effect:
    """Sets every element of a host array to zero."""
    return Effect(("scribble", host_array.form))


def same(a: Tensor, b: Tensor) -> Host:
    """Whether the two are one tensor."""
    return Host(("same", a.form, b.form))


def keep(value: Tensor) -> Tensor:
    """Lets a tensor outlive the capture that made it."""
    return Tensor(("keep", value.form))


def dim(name: str, low: int, high: int) -> Host:
    return Host(("dim", forms.string(name), low, high))


def bind(symbol: Host, value: Any) -> Host:
    return Host(("bind", symbol.form, to_form(value)))


def seed(value: int) -> Effect:
    return Effect(("seed", value))


def counter(name: str) -> Host:
    return Host(("counter", name))


def mappings() -> Host:
    """How many mappings of memory the adapter's process has."""
    return Host(("mappings",))


def collect() -> Effect:
    """Runs the language's garbage collector."""
    return Effect(("collect",))


def set_threads(count: int) -> Effect:
    """Holds until the case ends."""
    return Effect(("set-threads", count))


def in_threads(*functions: Callable[..., Any], stack: int = 0) -> Effect:
    """Calls each function on a thread of its own, and waits for all."""
    return Effect(("threads", stack, *(as_function(f).callee.form for f in functions)))


def jit(
    function: Callable[..., Any],
    fullgraph: bool = False,
    max_captures: int = 0,
    dynamic: Sequence[tuple[int, int, str]] = (),
) -> Jit:
    """Each of `dynamic` is the place of an argument, one of its axes, and a name."""
    callee = as_function(function).callee
    form = ("jit", callee.form, to_form(fullgraph), max_captures, *map(to_form, dynamic))
    return Jit(form, callee.gives_one)


def warnings() -> Items:
    """The text of each warning so far."""
    return Items(("warnings",), Host)


def compile(
    function: Callable[..., Any],
    *specs: Any,
    interpret: bool = False,
    target: str | None = None,
    switches: Sequence[str] = (),
    weights: Mapping[str, Tensor] | None = None,
    nest: Any = None,
) -> Program:
    """A program, whose inputs are named after the function's parameters.

    Args:
      specs: Each is a Spec, a Scalar, a DimInput or an example array.
      switches: Any of "no_fusion", "no_planning", "poison" and "verify".
      weights: Names for captured tensors.
      nest: The structure of the result: tuples, lists and dicts of Results and constants.
    """
    if interpret or target:
        needs("compile_options")
    if target:
        cpu_only(f"it compiles for {target}")
    tensors = [spec for spec in specs if not isinstance(spec, DimInput)]
    traced = as_function(function, len(tensors))
    if len(traced.parameters) != len(tensors):
        raise TypeError(f"{len(tensors)} specs cannot be those of {traced.parameters}")
    names = iter(traced.parameters)
    inputs = [
        _input(spec.name if isinstance(spec, DimInput) else next(names), spec) for spec in specs
    ]
    options = (interpret, target, switches, list((weights or {}).items()), _tagged(nest))
    form = ("compile", traced.callee.form, *map(to_form, options), *inputs)
    return Program(form, traced.callee.gives_one and nest is None)


def _input(name: str, spec: Any) -> forms.Form:
    text = forms.string(name)
    match spec:
        case DimInput():
            return ("dim-input", text, spec.dim.form, to_form(spec.default))
        case Scalar():
            return ("scalar-input", text, to_form(spec.dtype), device_form(), to_form(spec.default))
        case Spec():
            form = (
                "spec",
                text,
                to_form(spec.dtype),
                to_form(spec.shape),
                device_form(spec.device),
            )
            return ("writable", form) if spec.writable else form
    return _input(name, Spec(spec.shape, spec.dtype))


def _tagged(nest: Any) -> Any:
    match nest:
        case Result(index):
            return ["result", index]
        case tuple() | list():
            return [type(nest).__name__, *map(_tagged, nest)]
        case dict():
            return ["map", *(part for key in nest for part in (key, _tagged(nest[key])))]
    return nest


def load(
    path: str,
    *,
    gives_one: bool = True,
    device: str = "cpu",
    threads: int = 0,
    max_concurrency: int = 0,
    memory_limit: int = 0,
    max_target: str | None = None,
    copy_weights: bool = False,
    fresh_seed: bool = False,
) -> Program:
    """A saved program. `gives_one` says whether its function returned one bare tensor."""
    options = (threads, max_concurrency, memory_limit, max_target, copy_weights, fresh_seed)
    return Program(
        ("load", forms.string(path), device_form(device), *map(to_form, options)), gives_one
    )


def onnx_model(name: str) -> str:
    """The path of the file that is made from models/NAME.onnxtxt."""
    return str(pathlib.Path(__file__).absolute().parent.parent / "models" / f"{name}.onnx")


def load_onnx(
    source: Any,
    *,
    dims: Mapping[str, tuple[int, int]] | None = None,
    threads: int = 0,
    max_concurrency: int = 0,
    memory_limit: int = 0,
    max_target: str | None = None,
) -> Program:
    """A model, from its path or from an array of its bytes."""
    bounds = [[name, *pair] for name, pair in (dims or {}).items()]
    options = map(to_form, (threads, max_concurrency, memory_limit, max_target))
    return Program(("load-onnx", to_form(source), to_form(bounds), device_form(), *options), False)


def stage(
    action: Callable[..., object] = lambda: None,
    *arguments: Any,
    cache: str | None = None,
    runtime_only: bool = False,
    processes: int = 1,
) -> Effect:
    """Ends what the adapter holds, as the end of a case does. Then the runner calls `action`.

    With `cache`, the folder of a disk cache, or with `runtime_only`, the statements up to the next
    stage run in that many new processes at once.
    """
    if runtime_only:
        needs("runtime_only")
    act = functools.partial(action, *arguments)
    current().stages.append(Stage(act, cache, runtime_only, processes))
    return Effect(("stage",))


def modes() -> list[str]:
    """The ways in which this adapter can run a function."""
    # The interpreter computes on the CPU wherever the tensors are.
    interprets = "compile_options" in current().abilities and current().device == "cpu"
    return ["plain", "jitted", "compiled", *(["interpreted"] if interprets else [])]


def staged(mode: str, function: Callable[..., Any], *specs: Any) -> Callee:
    """The function, ready to be called in one of `modes()`."""
    traced = as_function(function, len(specs))
    if mode == "plain":
        return traced.callee
    if mode == "jitted":
        return jit(traced)
    return compile(traced, *specs, interpret={"compiled": False, "interpreted": True}[mode])


def needs(ability: str) -> None:
    """Skips the case if the adapter lacks an ability."""
    if ability not in current().abilities:
        raise MissingAbilityError(f"the adapter lacks {ability}")


def cpu_only(reason: str) -> None:
    """Skips the case when the suite runs on another device."""
    if current().device != "cpu":
        raise SkippedError(f"for the CPU only: {reason}")


def file(content: bytes) -> str:
    """Writes a file for the length of the case, and gives its path."""
    path = current().folder / current().unique("file")
    path.write_bytes(content)
    return str(path)


def new_path() -> str:
    """A path with nothing at it yet, in a folder that lasts as long as the case."""
    return str(current().folder / current().unique("path"))


def load_safetensors(path: str) -> Items:
    """Pairs of a name and a tensor, sorted by name."""
    return Items(("load-safetensors", forms.string(path)), _Pair)


class _Pair(Proxy):
    @property
    def tensor(self) -> Tensor:
        return Tensor(("item", self.form, 1))


def dlpack_export(value: Tensor) -> Proxy:
    if current().device.startswith("cuda"):
        needs("gpu_dlpack")
    return Proxy(("dlpack-export", value.form))


def dlpack_import(export: Proxy) -> Tensor:
    return Tensor(("dlpack-import", export.form))


def dlpack_address(export: Proxy) -> Host:
    return Host(("dlpack-address", export.form))


def dlpack_read_only(export: Proxy) -> Host:
    return Host(("dlpack-read-only", export.form))


def dlpack_wrap(flat: Proxy, shape: Sequence[int], strides: Sequence[int], offset: int) -> Proxy:
    """An export that the host makes over its own array."""
    needs("foreign_dlpack")
    return Proxy(("dlpack-wrap", flat.form, to_form(shape), to_form(strides), offset))


def from_nested(lists: Any) -> Tensor:
    needs("nested_lists")
    return Tensor(("from-nested", to_form(lists)))


def cyclic_list() -> Proxy:
    needs("nested_lists")
    return Proxy(("cyclic-list",))
