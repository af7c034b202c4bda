"""Joining branches where they end, for functions with too many paths to follow to the end.

A loop with an `if` in it has exponentially many paths. When its source is at hand, the body is recompiled as a small
function of the variables that it assigns; the paths through that are followed and joined at every turn.
"""

import ast
import linecache
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.logic import FALSE, TRUE
from hatbox.graph.nodes import Node
from hatbox.tracing.numpy_rules.elementwise import where
from hatbox.tracing.symbolic.branches import explore
from hatbox.tracing.symbolic.proxy import Traced, TracedArray, is_native, native, scalar
from hatbox.tracing.symbolic.session import Blocked, Unwritable, current

_UNSET = object()
_ESCAPES = ast.Return, ast.Break, ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal, ast.Delete
_DEFINITIONS = ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom
_MESSAGES = "print", "debug", "info", "warning", "warn", "simplefilter"
_CONSUMING = "next", "pop", "popleft", "setdefault"
_NUMERIC = Traced, np.ndarray, np.generic, int, float, complex


class _Outcome(NamedTuple):
    failed: Node
    error: Exception | None
    values: Any


def merged(unit: Callable[..., Any], scope: dict[str, Any], mutated: Sequence[Any] = ()) -> Any:
    """Call `unit` on its arguments from `scope` once per path, and join both its results and what it mutates."""
    args = [scope.get(name, _UNSET) for name in unit.__code__.co_varnames[: unit.__code__.co_argcount]]
    if not all(isinstance(each, list | TracedArray) for each in mutated):
        raise Unwritable
    shared = [each for each in (*args, *mutated) if isinstance(each, list | TracedArray)]
    before = [each.copy() for each in shared]

    def run() -> _Outcome:
        _restore(shared, before)
        try:
            return _Outcome(FALSE, None, (unit(*args), [each.copy() for each in shared]))
        except Exception as error:
            return _Outcome(TRUE, error, _UNSET)

    failed, error, values = explore(run, _join_outcomes)
    if error and current().path.decide(failed):
        raise error
    _restore(shared, values[1])
    return values[0]


def _restore(containers: list[Any], contents: list[Any]) -> None:
    for container, content in zip(containers, contents, strict=True):
        if isinstance(container, list):
            container[:] = content
        elif not np.array_equal(container.cells, content.cells):
            container[...] = content


def _join_outcomes(condition: Node, a: _Outcome, b: _Outcome) -> _Outcome:
    return _Outcome(op.where(condition, a.failed, b.failed), a.error or b.error, _join(condition, a.values, b.values))


def _join(condition: Node, a: Any, b: Any) -> Any:
    if a is b or a is _UNSET or b is _UNSET:
        return b if a is _UNSET else a
    if isinstance(a, _NUMERIC) and isinstance(b, _NUMERIC) and np.shape(a) == np.shape(b):
        same = not isinstance(a, Traced) and not isinstance(b, Traced) and np.array_equal(a, b)
        joined = a if same else where(scalar(condition, "b"), a, b)
        return native(joined) if is_native(a) and is_native(b) else joined
    if isinstance(a, list | tuple) and type(a) is type(b) and len(a) == len(b):
        items = [_join(condition, *pair) for pair in zip(a, b, strict=True)]
        return items if isinstance(a, list) else getattr(a, "_make", tuple)(items)
    raise Blocked("branches in a loop that differ in more than their numbers")


def code_for(code: CodeType) -> CodeType:
    """The code to run for a function: its own, unless branches are being merged and its source is found."""
    if (files := current().merging) is None:
        return code
    if code.co_filename not in files:
        files[code.co_filename] = _recompiled(code)
    return files[code.co_filename].get(_fingerprint(code), code)


def _recompiled(code: CodeType) -> dict[tuple[Any, ...], CodeType]:
    """The functions in the file of `code` with their branches merged, by the `_fingerprint` of the originals."""
    source = "".join(linecache.getlines(code.co_filename))
    try:
        before = compile(source, code.co_filename, "exec", dont_inherit=True)
        tree = ast.fix_missing_locations(_Outliner().visit(ast.parse(source)))
        after = compile(tree, code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return {}
    candidates: dict[tuple[Any, ...], list[CodeType]] = {}
    for each in _nested(after):
        candidates.setdefault(_address(each), []).append(each)
    return {
        _fingerprint(each): found[0]
        for each in _nested(before)
        if len(found := candidates.get(_address(each), [])) == 1
    }


def _fingerprint(code: CodeType) -> tuple[Any, ...]:
    """Enough of a function to notice that its file has been edited since it was loaded."""
    constants = [_fingerprint(each) if isinstance(each, CodeType) else repr(each) for each in code.co_consts]
    return (*_address(code), code.co_names, code.co_varnames, len(code.co_code), *constants)


def _address(code: CodeType) -> tuple[Any, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_freevars, code.co_varnames[: code.co_argcount]


def _nested(code: CodeType) -> Iterator[CodeType]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield each
            yield from _nested(each)


def _own_nodes(statements: Sequence[ast.AST], stop: Any = ()) -> Iterator[ast.AST]:
    """The nodes of some statements that are in the same scope, without entering those of the types in `stop`."""
    pending = list(statements)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (ast.Lambda, ast.comprehension, *stop)):
            pending += ast.iter_child_nodes(node)


def _mutated(node: ast.AST) -> ast.expr | None:
    """The object that a piece of syntax changes in place."""
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
        return node.value
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
        return node.value.func.value if node.value.func.attr in ("append", "extend") else None
    return None


def _has_hidden_effect(node: ast.AST) -> bool:
    """Whether a piece of syntax may change something that `merged` cannot restore between paths."""
    if (target := _mutated(node)) is not None:
        return not isinstance(target, ast.Name)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):  # it can be there only for its effect
        return _callee(node.value) not in _MESSAGES
    return isinstance(node, ast.Call) and _callee(node) in _CONSUMING


def _callee(call: ast.Call) -> str | None:
    return getattr(call.func, "id", getattr(call.func, "attr", None))


class _Outliner(ast.NodeTransformer):
    """Turns loop bodies, `if` statements and the elements of comprehensions into calls of `merged`."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        if not any(isinstance(each, ast.Global | ast.Nonlocal) for each in ast.walk(node)):
            node.body = self._block(node.body, in_loop=False)
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> ast.AST:
        hidden = any(map(_has_hidden_effect, ast.walk(node.elt)))
        self.generic_visit(node)
        if hidden:
            return node
        call = _placed(ast.parse("__merged__(lambda: 0, {})", mode="eval").body, node)
        call.args[0].body, node.elt = node.elt, call
        return node

    visit_ListComp = visit_GeneratorExp

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """In a sum, a term that is filtered out is a zero."""
        terms = node.args[0] if isinstance(node.func, ast.Name) and node.func.id == "sum" and node.args else None
        if isinstance(terms, ast.GeneratorExp | ast.ListComp):
            while filters := terms.generators[-1].ifs:
                terms.elt = ast.IfExp(filters.pop(), terms.elt, ast.Constant(0))
        return self.generic_visit(node)

    def _block(self, statements: list[ast.stmt], in_loop: bool) -> list[ast.stmt]:
        if in_loop and self._is_self_contained(statements, whole_body=True):
            return self._outlined(statements)
        result = []
        for statement in statements:
            looping = isinstance(statement, ast.For | ast.While)
            if not looping and (in_loop or isinstance(statement, ast.If)) and self._is_self_contained([statement]):
                result += self._outlined([statement])
            else:
                result.append(self._inside(statement))
        return result

    def _inside(self, statement: ast.stmt) -> ast.stmt:
        for part in "body", "orelse":
            if not isinstance(statement, _DEFINITIONS) and (block := getattr(statement, part, None)):
                setattr(
                    statement, part, self._block(block, part == "body" and isinstance(statement, ast.For | ast.While))
                )
        return statement

    def _is_self_contained(self, statements: list[ast.stmt], whole_body: bool = False) -> bool:
        continues = any(isinstance(each, ast.Continue) for each in _own_nodes(statements, (ast.For, ast.While)))
        return (whole_body or not continues) and not any(
            isinstance(each, _ESCAPES + _DEFINITIONS) or _has_hidden_effect(each) for each in _own_nodes(statements)
        )

    def _outlined(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        nodes = list(_own_nodes(statements))
        stored = sorted({each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)})
        mutated = sorted({target.id for each in nodes if isinstance(target := _mutated(each), ast.Name)} - {*stored})
        names = "".join(f"{name}," for name in stored)
        # A loop of one turn gives `continue` its old meaning.
        template = (
            f"def __unit__({names}):\n  for __once__ in (0,): pass\n  return ({names})\n"
            f"({names}) = __merged__(__unit__, locals(), [{','.join(mutated)}])"
        )
        definition, call = (_placed(each, statements[0]) for each in ast.parse(template).body)
        definition.body[0].body = [self._inside(statement) for statement in statements]
        return [definition, call]


def _placed(new: Any, old: Any) -> Any:
    """Give generated syntax the line of what it replaces, for messages."""
    for each in ast.walk(new):
        if hasattr(each, "lineno"):
            ast.copy_location(each, old)
    return new
