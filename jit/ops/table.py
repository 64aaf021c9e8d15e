"""Reads the op table, whose own docstring says how arguments travel."""

import ast
import enum
import pathlib
from dataclasses import dataclass


class Type(enum.Enum):
    """The type of a parameter. Each value is its spelling in the table."""

    TENSOR = "Tensor"
    OPERAND = "Operand"
    TENSORS = "Tensors"
    SCALAR = "Scalar"
    INT = "int"
    FLOAT = "float"
    BOOL = "bool"
    DIM = "Dim"
    INTS = "Ints"
    SHAPE = "Shape"
    PAIRS = "Pairs"
    DTYPE = "DType"
    DEVICE = "Device"
    CHOICE = "Literal"
    INDEX = "Index"


class Passing(enum.Enum):
    """How Python passes a parameter."""

    POSITIONAL = enum.auto()
    EITHER = enum.auto()
    VARIADIC = enum.auto()  # Its type is TENSORS.
    KEYWORD = enum.auto()


class ResultKind(enum.Enum):
    NONE = enum.auto()
    TENSOR = enum.auto()
    TUPLE = enum.auto()
    LIST = enum.auto()


Default = bool | int | float | str | None


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    passing: Passing
    nullable: bool  # Its type ends in `| None`.
    has_default: bool
    default: Default  # For a CHOICE, one of the choices.
    choices: tuple[str, ...]


@dataclass(frozen=True)
class Result:
    kind: ResultKind
    name: str = ""  # Of a TUPLE, such as "TopKResult".
    fields: tuple[str, ...] = ()  # Of a TUPLE.


@dataclass(frozen=True)
class Op:
    number: int
    name: str
    doc: str  # One line, maybe followed by a blank line and a paragraph.
    parameters: tuple[Parameter, ...]
    result: Result
    is_method: bool
    is_nn: bool


def load() -> list[Op]:
    """Returns the ops of the table beside this file, in order of number."""
    return parse(pathlib.Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8"))


def parse(source: str) -> list[Op]:
    """Returns the ops of a table. Raises ValueError for what a table may not hold."""
    results = {
        "None": Result(ResultKind.NONE),
        "Tensor": Result(ResultKind.TENSOR),
        "list[Tensor]": Result(ResultKind.LIST),
    }
    ops: dict[str, Op] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef) and node.bases:
            fields = [ast.unparse(f.target) for f in node.body if isinstance(f, ast.AnnAssign)]
            results[node.name] = Result(ResultKind.TUPLE, node.name, tuple(fields))
        elif isinstance(node, ast.FunctionDef) and node.name not in _DECORATORS:
            try:
                if node.name in ops:
                    raise ValueError("it is in the table twice")
                ops[node.name] = _parse_op(node, len(ops), results)
            except ValueError as error:
                raise ValueError(f"op {node.name}, line {node.lineno}: {error}") from None
    return list(ops.values())


def camel_case(name: str) -> str:
    """Turns `take_along_axis` into `TakeAlongAxis`."""
    return "".join(word.capitalize() for word in name.split("_"))


_DECORATORS = {"method", "nn"}


def _parse_op(node: ast.FunctionDef, number: int, results: dict[str, Result]) -> Op:
    doc = ast.get_docstring(node)
    if not doc:
        raise ValueError("it has no docstring")
    decorators = {ast.unparse(decorator) for decorator in node.decorator_list}
    if not decorators <= _DECORATORS:
        raise ValueError(f"its decorators must be among {sorted(_DECORATORS)}")
    result = results.get(ast.unparse(node.returns) if node.returns else "")
    if result is None:
        raise ValueError(f"its result must be one of {sorted(results)}")
    parameters = _parse_parameters(node.args)
    return Op(
        number, node.name, doc, parameters, result, "method" in decorators, "nn" in decorators
    )


def _parse_parameters(args: ast.arguments) -> tuple[Parameter, ...]:
    declared = [(arg, Passing.POSITIONAL) for arg in args.posonlyargs]
    declared += [(arg, Passing.EITHER) for arg in args.args]
    defaults: list[ast.expr | None] = [None] * (len(declared) - len(args.defaults))
    defaults += args.defaults
    if args.vararg:
        declared.append((args.vararg, Passing.VARIADIC))
        defaults.append(None)
    declared += [(arg, Passing.KEYWORD) for arg in args.kwonlyargs]
    defaults += args.kw_defaults
    return tuple(
        _parse_parameter(arg, passing, default)
        for (arg, passing), default in zip(declared, defaults, strict=True)
    )


def _parse_parameter(arg: ast.arg, passing: Passing, default: ast.expr | None) -> Parameter:
    spelling = ast.unparse(arg.annotation) if arg.annotation else ""
    name, bracket, choices = spelling.removesuffix(" | None").partition("[")
    return Parameter(
        name=arg.arg,
        type=Type.TENSORS if passing is Passing.VARIADIC else Type(name),
        passing=passing,
        nullable=spelling.endswith(" | None"),
        has_default=default is not None,
        default=ast.literal_eval(default) if default else None,
        choices=tuple(ast.literal_eval(bracket + choices)) if bracket else (),
    )
