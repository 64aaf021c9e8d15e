"""Lowers the statements of a case to one form. Python itself evaluates their expressions."""

import ast
import contextlib
from collections.abc import Iterator
from typing import Any

from testsuite.runner import proxies
from testsuite.runner.expectations import Attempt
from testsuite.runner.forms import Form
from testsuite.runner.proxies import Callee, Function, Host, Items, Proxy, Tensor, to_form
from testsuite.runner.script import current
from testsuite.runner.vocabulary import Repeat

_OPERATORS = {ast.Add: "__add__", ast.Sub: "__sub__", ast.Mult: "__mul__", ast.Div: "__truediv__"}


def lower(body: list[ast.stmt], names: dict[str, Any], path: str) -> Form:
    """Lowers the body of a case, which sees `names`."""
    return _Frame(dict(names), path, {}, []).block(body)


def _holds_proxy(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_proxy, value))
    return isinstance(value, Proxy)


class _Frame:
    """The body of a case or of a function in it."""

    def __init__(
        self, names: dict[str, Any], path: str, outer: dict[str, str], loops: list[str]
    ) -> None:
        self._names = names
        self._path = path
        self._outer = outer  # The adapter's variable for each name of the enclosing frames.
        self._variables: dict[str, str] = {}  # And for each name that this frame assigns.
        self._loops = loops  # The round that each unrolled loop is in.
        self._gives_one = False

    def block(self, body: list[ast.stmt], is_last: bool = False) -> Form:
        """If `is_last`, the block ends a function, and gives its results."""
        steps: list[Form] = []
        for node in body:
            current().where = ", ".join([f"{self._path}:{node.lineno}", *self._loops])
            if is_last and node is body[-1] and isinstance(node, ast.Return | ast.If):
                return ("do", *steps, self._ending(node))
            steps += self._statement(node)
        return ("do", *steps, ("list",)) if is_last else ("do", *steps)

    def _ending(self, node: ast.Return | ast.If) -> Form:
        if isinstance(node, ast.If):
            return self._branch(node, is_last=True)
        results, self._gives_one = proxies.results_of(node.value and self._evaluate(node.value))
        return results

    def _statement(self, node: ast.stmt) -> list[Form]:
        match node:
            case ast.Expr(value):
                result = self._evaluate(value)
                return [to_form(result)] if _holds_proxy(result) else []
            case ast.Assign([target], value):
                return self._assign(target, self._evaluate(value))
            case ast.AugAssign(target, op, value) if type(op) in _OPERATORS:
                old = self._evaluate(ast.parse(ast.unparse(target), mode="eval").body)
                new = getattr(old, _OPERATORS[type(op)])(self._evaluate(value))
                if isinstance(old, Tensor) and isinstance(target, ast.Name):
                    return [old.assign(new).form]
                return self._assign(target, new)
            case ast.If():
                return [self._branch(node, is_last=False)]
            case ast.For(orelse=[]):
                return self._loop(node)
            case ast.With([ast.withitem(subject, alias)], body):
                attempt = self._evaluate(subject)
                if isinstance(attempt, Attempt):
                    steps = self._assign(alias, attempt) if alias else []
                    return [*steps, attempt.around(self.block(body))]
            case ast.FunctionDef():
                return self._bind(node.name, self._function(node))
            case ast.Nonlocal(names):
                self._variables |= {name: self._outer[name] for name in names}
                return []
            case ast.Raise(None):
                return [("throw",)]
        raise SyntaxError(f"a case cannot hold `{ast.unparse(node).splitlines()[0]}` here")

    def _evaluate(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), self._path, "eval"), self._names)

    def _assign(self, target: ast.expr, value: Any) -> list[Form]:
        match target:
            case ast.Name(name):
                return self._bind(name, value)
            case ast.Subscript(base, index):
                destination, key = self._evaluate(base), self._evaluate(index)
                if isinstance(destination, Tensor):
                    return [destination.setitem(key, value).form]
                destination[key] = value
                return []
            case ast.Tuple(targets):
                steps: list[Form] = []
                value = self._store(current().unique("unpacked"), value, steps)
                if isinstance(value, Items):
                    value = [value[index] for index in range(len(targets))]
                for pair in zip(targets, value, strict=True):
                    steps += self._assign(*pair)
                return steps
        raise SyntaxError(f"a case cannot assign to `{ast.unparse(target)}`")

    def _variable(self, name: str) -> str:
        if name not in self._variables:
            self._variables[name] = current().unique(name)
        return self._variables[name]

    def _bind(self, name: str, value: Any) -> list[Form]:
        is_host = name in self._variables and isinstance(self._names.get(name), Host)
        if is_host and isinstance(value, bool | int | float):
            value = Host(to_form(value))
        steps: list[Form] = []
        if _holds_proxy(value):
            value = self._store(self._variable(name), value, steps)
        self._names[name] = value
        return steps

    def _store(self, variable: str, value: Any, steps: list[Form]) -> Any:
        """Evaluates each proxy in the value now, and puts a variable in its place."""
        if isinstance(value, Proxy):
            steps.append(("set", variable, value.form))
            return value.with_form(variable)
        if not _holds_proxy(value):
            return value
        items = [self._store(current().unique(variable), item, steps) for item in value]
        return type(value)(items)

    def _branch(self, node: ast.If, is_last: bool) -> Form:
        test = self._evaluate(node.test)
        if not isinstance(test, Host):
            return self.block(node.body if test else node.orelse, is_last)
        return ("if", test.form, self.block(node.body, is_last), self.block(node.orelse, is_last))

    def _loop(self, node: ast.For) -> list[Form]:
        rounds = self._evaluate(node.iter)
        label = ast.unparse(node.target)
        if isinstance(rounds, Repeat):
            variable = self._variable(label)
            self._names[label] = Host(variable)
            return [("repeat", variable, to_form(rounds.count), self.block(node.body))]
        steps: list[Form] = []
        for index, item in enumerate(rounds):
            text = str(item)
            with self._in_round(f"{label} = {text if len(text) < 50 else f'item {index}'}"):
                steps += [*self._assign(node.target, item), self.block(node.body)]
        return steps

    @contextlib.contextmanager
    def _in_round(self, label: str) -> Iterator[None]:
        self._loops.append(label)
        yield
        self._loops.pop()

    def _function(self, node: ast.FunctionDef) -> Any:
        inner = _Frame(dict(self._names), self._path, self._outer | self._variables, self._loops)
        parameters = tuple(parameter.arg for parameter in node.args.args)
        variables = tuple(map(inner._variable, parameters))
        inner._names |= zip(parameters, map(Tensor, variables), strict=True)
        body = inner.block(node.body, is_last=True)
        callee = Callee(("function", variables, body), inner._gives_one)
        function: Any = Function(callee, parameters, self._as_python(node))
        for decorator in reversed(node.decorator_list):
            function = self._evaluate(decorator)(function)
        return function

    def _as_python(self, node: ast.FunctionDef) -> Any:
        body = [step for step in node.body if not isinstance(step, ast.Nonlocal)]
        bare = ast.copy_location(
            ast.FunctionDef(node.name, node.args, body, [], None, None, []), node
        )
        names = dict(self._names)
        exec(compile(ast.Module([bare], []), self._path, "exec"), names)
        return names[node.name]
