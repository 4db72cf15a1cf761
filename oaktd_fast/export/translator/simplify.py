"""A kernel's syntax tree, brought nearer to C: settled branches go, and each statement assigns one thing."""

import ast
import copy
from collections.abc import Callable, Mapping
from typing import Any

from oaktd_fast.export.translator.flow import Lanes, bodies
from oaktd_fast.export.translator.terms import Refusal

# What makes a vector, and its width in C, where narrow vectors are as wide as the rest.
SOURCES = dict.fromkeys(("load", "load_narrow", "splat", "splat_narrow"), "LANES") | {"load_sixteen": "16"}
REDUCTIONS = ("total", "least", "greatest", "any_above")
_JUMPS = ast.Return, ast.Break, ast.Continue


def _called(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _assign(target: ast.expr, value: ast.expr, like: ast.stmt) -> ast.stmt:
    return ast.copy_location(ast.Assign([target], value), like)


def _base(node: ast.expr) -> str:
    return _base(node.value) if isinstance(node, ast.Subscript) else ast.unparse(node)


class Simplifier(ast.NodeTransformer):
    """`known` holds the names whose values are fixed before the C runs. `vectors` collects each vector's width."""

    def __init__(self, known: Mapping[str, Any], function: ast.FunctionDef, is_kernel: Callable[[ast.expr], bool]):
        self._taken = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        self._known, self._is_kernel = {**known, "__builtins__": {"range": range}}, is_kernel
        self.vectors: dict[str, str] = {}

    def _value(self, node: ast.expr) -> Any:
        try:
            return eval(compile(ast.fix_missing_locations(ast.Expression(node)), "", "eval"), self._known)
        except (NameError, AttributeError):  # it depends on the state, or calls something
            return None

    def _truth(self, node: ast.expr) -> bool | None:
        return None if (value := self._value(node)) is None else bool(value)

    def _test(self, node: ast.expr) -> ast.expr:
        """Visit an expression whose truth alone is used."""
        return self.visit_BoolOp(node, True) if isinstance(node, ast.BoolOp) else self.visit(node)

    def visit_BoolOp(self, node: ast.BoolOp, is_test: bool = False) -> ast.expr:
        decisive, kept = isinstance(node.op, ast.Or), []
        for operand in map(self._test if is_test else self.visit, node.values):
            truth = self._truth(operand) if is_test else self._value(operand)
            if not isinstance(truth, bool):
                kept.append(operand)
            elif truth == decisive:
                has_calls = any(isinstance(part, ast.Call) for earlier in kept for part in ast.walk(earlier))
                kept = [*(kept if has_calls else []), ast.Constant(decisive)]
                break
        if len(kept) > 1:
            return ast.copy_location(ast.BoolOp(node.op, kept), node)
        return kept[0] if kept else ast.Constant(not decisive)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        node.test = self._test(node.test)
        self.generic_visit(node)
        truth = self._truth(node.test)
        return node if truth is None else node.body if truth else node.orelse

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _through_variable(self, name: str, value: ast.expr, like: ast.stmt, out: list[ast.stmt]) -> ast.expr:
        name = self._fresh(name)
        out.append(_assign(ast.Name(name, ast.Store()), value, like))
        return ast.Name(name, ast.Load())

    def _overlaps(self, target: ast.expr, later: ast.expr) -> bool:
        """Whether assigning `target` may change what `later` gives."""
        if isinstance(target, ast.Name):
            return any(isinstance(node, ast.Name) and node.id == target.id for node in ast.walk(later))
        for node in ast.walk(later):
            if isinstance(node, ast.Call) and self._is_kernel(node.func):
                return True
            if isinstance(node, ast.Subscript if isinstance(target, ast.Subscript) else ast.Attribute):
                bases = _base(node), _base(target)
                if bases[0] == bases[1] or not all("." in base for base in bases):  # a variable may point any_above
                    return True
        return False

    def _split(self, node: ast.Assign) -> list[ast.stmt]:
        out: list[ast.stmt] = []
        targets, value = node.targets, node.value
        if len(targets) > 1:
            if not isinstance(value, ast.Constant | ast.Name) and _called(value) not in ("splat", "splat_narrow"):
                value = self._through_variable("common", value, node, out)
            return out + [_assign(target, copy.deepcopy(value), node) for target in targets]
        if not (isinstance(targets[0], ast.Tuple) and isinstance(value, ast.Tuple)):
            return [node]
        targets, values = targets[0].elts, list(value.elts)
        clashes = [any(self._overlaps(target, v) for target in targets[:i]) for i, v in enumerate(values)]
        if any(clashes):
            values = [self._through_variable(f"next_{i}", v, node, out) for i, v in enumerate(values, 1)]
        return out + [_assign(target, v, node) for target, v in zip(targets, values, strict=True)]

    def _width(self, node: ast.AST) -> str | None:
        """The width of a vector expression; None for any other."""
        if isinstance(node, ast.Name):
            return self.vectors.get(node.id)
        if (called := _called(node)) in REDUCTIONS:
            return None
        widths = {SOURCES.get(called or ""), *map(self._width, ast.iter_child_nodes(node))} - {None}
        if len(widths) > 1:
            raise Refusal("it mixes vectors of two widths", node)
        return widths.pop() if widths else None

    def _name_reductions(self, node: ast.stmt) -> list[ast.stmt]:
        """C reduces an array, so each reduction gets a variable."""
        out: list[ast.stmt] = []
        for part in ast.walk(node):
            if isinstance(part, ast.Call) and _called(part) in REDUCTIONS and not isinstance(part.args[0], ast.Name):
                part.args[0] = self._through_variable("lanes", part.args[0], node, out)
        return [*out, node]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        if not bodies(node):
            node = self.visit(node)
            pieces = self._split(node) if isinstance(node, ast.Assign) else [node]
            return [named for piece in pieces for named in self._name_reductions(piece)]
        if isinstance(node, ast.If):
            node.test = self._test(node.test)
            if (truth := self._truth(node.test)) is not None:
                return [piece for inner in (node.body if truth else node.orelse) for piece in self._statement(inner)]
            node.orelse = self.block(node.orelse)
        elif isinstance(node, ast.For | ast.While) and not node.orelse:
            part = "iter" if isinstance(node, ast.For) else "test"
            setattr(node, part, self._test(getattr(node, part)))
            if self._truth(getattr(node, part)) is False:
                return []
        elif isinstance(node, Lanes):
            return [node]
        else:
            raise Refusal(f"this form of `{ast.unparse(node).split()[0]}` has no translation", node)
        node.body = self.block(node.body)
        return [node]

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        out: list[ast.stmt] = []
        for statement in statements:
            for node in self._statement(statement):
                simple = isinstance(node, ast.Assign | ast.AugAssign | ast.Expr)
                if not (width := simple and self._width(node)):
                    out.append(node)
                    if isinstance(node, _JUMPS):
                        return out
                    continue
                if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                    self.vectors[node.targets[0].id] = width
                reduces = any(_called(part) in REDUCTIONS for part in ast.walk(node))  # which needs every lane first
                if reduces or not (out and isinstance(out[-1], Lanes) and out[-1].width == width):
                    out.append(lanes := ast.copy_location(Lanes(), node))
                    lanes.body, lanes.width = [], width
                out[-1].body.append(node)  # type: ignore[attr-defined]
        return out
