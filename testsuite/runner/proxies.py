"""Stand-ins for the values that live in the adapter. Using one builds a larger form."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from jit.ops import table
from testsuite.runner import dtypes, forms
from testsuite.runner.forms import Form
from testsuite.runner.script import current

OPS = {op.name: op for op in table.load()}


class Proxy:
    """A value that the adapter gets by evaluating `form`."""

    __array_ufunc__ = None  # NumPy then defers to the proxy's reflected operators.

    def __init__(self, form: Form) -> None:
        self.form = form

    def with_form(self, form: Form) -> Self:
        other = copy.copy(self)
        other.form = form
        return other

    def __bool__(self) -> NoReturn:
        raise TypeError("only an `if` statement can test a value of the adapter")

    def __iter__(self) -> NoReturn:
        raise TypeError("only an assignment can unpack a value of the adapter")


class Effect(Proxy):
    """A form with no result."""


class Host(Proxy):
    """A number, a boolean, a string or a dim."""


class Items(Proxy):
    """A list of tensors or of host values."""

    def __init__(self, form: Form, kind: type[Proxy]) -> None:
        super().__init__(form)
        self.kind = kind

    def __getitem__(self, index: int) -> Proxy:
        return self.kind(("item", self.form, index))


class Tensor(Proxy):
    @property
    def shape(self) -> Items:
        return Items(("shape", self.form), Host)

    @property
    def dtype(self) -> Host:
        return Host(("dtype-of", self.form))

    @property
    def device(self) -> Host:
        return Host(("device-of", self.form))

    @property
    def T(self) -> Proxy:
        return call_op("matrix_transpose", self)

    def item(self) -> Host:
        return Host(("number", self.form))

    def __getitem__(self, index: Any) -> Proxy:
        return call_op("getitem", self, index)

    def __getattr__(self, name: str) -> Callable[..., Proxy]:
        if name not in OPS:
            raise AttributeError(f"no op is named {name}")
        return functools.partial(call_op, name, self)


class Callee(Proxy):
    """A function, a jit or a program."""

    def __init__(self, form: Form, gives_one: bool) -> None:
        super().__init__(form)
        self.gives_one = gives_one

    def __call__(self, *arguments: Any) -> Proxy:
        results = Items(("call", self.form, *map(_operand, arguments)), Tensor)
        return results[0] if self.gives_one else results


class Jit(Callee):
    def stat(self, name: str) -> Host:
        return Host(("stat", self.form, name))

    def explain(self) -> Items:
        return Items(("explain", self.form), Host)

    @property
    def program(self) -> "Program":
        return Program(("program-of", self.form), self.gives_one)


class Program(Callee):
    @property
    def batches(self) -> Items:
        return Items(("batches", self.form), Host)

    @property
    def target(self) -> Host:
        return Host(("target", self.form))

    @property
    def kernel_count(self) -> Host:
        return Host(("kernel-count", self.form))

    def run(self, *arrays: Any) -> Proxy:
        if current().device != "cpu":  # Its inputs are not in host memory.
            return self(*(Tensor(("tensor", to_form(array), device_form())) for array in arrays))
        return self.run_on_host(*arrays)

    def run_on_host(self, *arrays: Any) -> Proxy:
        """For a program whose inputs stay on the CPU wherever it runs, as a model's do."""
        results = Items(("run", self.form, *map(to_form, arrays)), Proxy)
        return results[0] if self.gives_one else results

    def run_into(self, outputs: Sequence[Proxy], /, *positional: Any, **named: Any) -> Effect:
        """The outputs are host arrays, and the arguments arrays or numbers."""
        arguments = to_form(positional), to_form(list(named.items()))
        return Effect(("run-into", self.form, to_form(outputs), *arguments))

    def invoke(self, /, *positional: Any, **named: Any) -> Proxy:
        """The arguments are tensors, numbers or dims. Gives the one tensor, or else a nest."""
        form = ("invoke", self.form, _operand(positional), _operand(list(named.items())))
        return Tensor(form) if self.gives_one else Proxy(form)

    def names(self, part: str) -> Items:
        """Of the "inputs", the "outputs" or the "weights"."""
        return Items(("names", self.form, forms.string(part)), Host)

    def memory(self, /, **dims: int) -> Items:
        """The bytes of the weights, the arena and the outputs."""
        return Items(("memory", self.form, to_form(list(dims.items()))), Host)

    def output_shapes(self, /, **dims: int) -> Items:
        return Items(("output-shapes", self.form, to_form(list(dims.items()))), Host)

    def free_intermediates(self) -> Effect:
        return Effect(("free-intermediates", self.form))

    def replace_weights(self, /, **arrays: Any) -> Effect:
        return Effect(("replace-weights", self.form, to_form(list(arrays.items()))))

    def close(self) -> Effect:
        return Effect(("close", self.form))

    def sent(self) -> "Program":
        """A copy, by way of the language's own serial form."""
        return Program(("send", self.form), self.gives_one)

    def manual_seed(self, seed: int) -> Effect:
        return Effect(("seed-program", self.form, seed))

    def specialize(self, *arrays: Any) -> "Program":
        return Program(("specialize", self.form, *map(to_form, arrays)), self.gives_one)

    def save(self, path: str, *targets: Any) -> Effect:
        return Effect(("save", self.form, forms.string(path), *map(to_form, targets)))

    def profile(self, *arguments: Any, runs: int = 1) -> Items:
        """For `expect_profile`."""
        return Items(("profile", self.form, runs, *map(to_form, arguments)), Proxy)

    def draw_graph(self) -> Proxy:
        """This and `draw_memory` give the bytes of their text."""
        return Proxy(("draw-graph", self.form))

    def draw_memory(self, /, **dims: int) -> Proxy:
        return Proxy(("draw-memory", self.form, to_form(list(dims.items()))))


@dataclass(frozen=True)
class Function:
    """A case's `def` or `lambda`. Each use makes a closure in the adapter."""

    callee: Callee
    parameters: tuple[str, ...]
    python: Callable[..., Any]  # The same source, for running on NumPy.

    def __call__(self, *arguments: Any) -> Proxy:
        return self.callee(*arguments)


class Ops:
    """The `rd` of a case."""

    def __getattr__(self, name: str) -> Callable[..., Proxy]:
        if name not in OPS:
            raise AttributeError(f"no op is named {name}")
        return functools.partial(call_op, name)


def to_form(value: Any) -> Form:
    match value:
        case Proxy():
            return value.form
        case None:
            return "none"
        case np.generic():
            return to_form(value.item())
        case bool() | int() | float():
            return forms.number(value)
        case str():
            return forms.string(value)
        case list() | tuple():
            return ("list", *map(to_form, value))
        case slice():
            return ("slice", to_form(value.start), to_form(value.stop), to_form(value.step))
        case np.dtype():
            return ("dtype", dtypes.name_of(value))
        case np.ndarray():
            return forms.array(value)
    if value is Ellipsis:
        return "ellipsis"
    raise TypeError(f"an adapter cannot be given {value!r}")


def device_form(name: str | None = None) -> Form:
    """By default, the device that the suite runs on."""
    return ("device", forms.string(current().device if name is None else name))


def _operand(value: Any) -> Form:
    """Like to_form, but an array stands for a tensor."""
    if isinstance(value, np.ndarray):
        return ("tensor", forms.array(value), device_form())
    if isinstance(value, list | tuple):
        return ("list", *map(_operand, value))
    return to_form(value)


def _argument(parameter: table.Parameter, value: Any) -> Form:
    if parameter.type is table.Type.CHOICE:
        return ("choice", forms.string(value), parameter.choices.index(value))
    if parameter.type is table.Type.DEVICE and value is not None:
        return device_form(value)
    if parameter.type is table.Type.INDEX and not isinstance(value, tuple):
        return _operand((value,))
    return _operand(value)


def _creates_on_the_cpu(op: table.Op) -> bool:
    """Whether it takes a device, and has no tensor whose device could be the default."""
    types = {parameter.type for parameter in op.parameters}
    return table.Type.DEVICE in types and table.Type.TENSOR not in types


def call_op(name: str, /, *positional: Any, **named: Any) -> Proxy:
    op = OPS[name]
    if current().device != "cpu" and _creates_on_the_cpu(op):
        named.setdefault("device", current().device)
    waiting = list(positional)
    arguments: list[Form] = []
    for parameter in op.parameters:
        mark: tuple[str, ...] = ()
        value: Any
        if parameter.passing is table.Passing.VARIADIC:
            value, waiting = waiting, []
        elif waiting and parameter.passing is not table.Passing.KEYWORD:
            value = waiting.pop(0)
        elif parameter.name in named:
            value = named.pop(parameter.name)
        elif parameter.has_default:
            value, mark = parameter.default, ("default",)
        else:
            raise TypeError(f"{name} needs its {parameter.name}")
        arguments.append((parameter.name, _argument(parameter, value), *mark))
    if waiting or named:
        raise TypeError(f"{name} has no parameter for {[*waiting, *named]}")
    form = ("op", name, *arguments)
    if op.result.kind is table.ResultKind.NONE:
        return Effect(form)
    return Tensor(form) if op.result.kind is table.ResultKind.TENSOR else Items(form, Tensor)


def results_of(value: Any) -> tuple[Form, bool]:
    """The list that a function gives for what it returns, and whether that is one bare tensor."""
    if isinstance(value, Tensor):
        return ("list", value.form), True
    if isinstance(value, Items):
        return value.form, False
    if value is None or isinstance(value, Effect):
        return ("do", to_form(value), ("list",)), False
    if isinstance(value, list | tuple) and all(isinstance(item, Tensor) for item in value):
        return to_form(value), False
    raise TypeError(f"a function returns tensors, not {value!r}")


def as_function(function: Callable[..., Any], arity: int | None = None) -> Function:
    """Traces a lambda. `arity` is for one that takes `*arguments`."""
    if isinstance(function, Function):
        return function
    code = function.__code__
    names: Sequence[str] = code.co_varnames[: code.co_argcount]
    names = [*names, *(f"input{i}" for i in range(len(names), arity or 0))]
    variables = tuple(current().unique(name) for name in names)
    body, gives_one = results_of(function(*map(Tensor, variables)))
    return Function(Callee(("function", variables, body), gives_one), tuple(names), function)


def _arithmetic(name: str, a: Any, b: Any) -> Proxy:
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return call_op(name, a, b)
    return Host(("arithmetic", name, to_form(a), to_form(b)))


def _define_operators() -> None:
    def define(kind: type[Proxy], apply: Callable[..., Proxy], operator: str, op: str) -> None:
        setattr(kind, f"__{operator}__", lambda *operands: apply(op, *operands))
        setattr(kind, f"__r{operator}__", lambda b, a: apply(op, a, b))

    shared = {"add": "add", "sub": "subtract", "mul": "multiply", "floordiv": "floor_divide"}
    shared |= {"mod": "remainder", "eq": "equal", "lt": "less"}
    tensors = {"truediv": "divide", "pow": "pow", "matmul": "matmul", "neg": "negative"}
    tensors |= {"and": "bitwise_and", "or": "bitwise_or", "invert": "bitwise_invert"}
    tensors |= {"ne": "not_equal", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
    for operator, op in shared.items():
        define(Host, _arithmetic, operator, op)
    for operator, op in (shared | tensors).items():
        define(Tensor, call_op, operator, op)


_define_operators()
