"""The C for some kernels of a rule, with all that they call and the constants that they use."""

import ast
import inspect
import math
import pickle
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from oaktd_fast.export.members import Member
from oaktd_fast.export.names import is_reserved
from oaktd_fast.export.text import dimensions, initialiser, literal
from oaktd_fast.export.translator import terms as T
from oaktd_fast.export.translator.calls import Signature
from oaktd_fast.export.translator.comments import Comments, comment, source_of
from oaktd_fast.export.translator.expressions import Variable
from oaktd_fast.export.translator.simplify import Simplifier
from oaktd_fast.export.translator.statements import Body
from oaktd_fast.export.translator.terms import BOOL, INT, LONG, REAL, Pointer, Refusal, Term, Untranslatable
from oaktd_fast.machine.buffer import Plan
from oaktd_fast.machine.kernel import Hook, Kernel
from oaktd_fast.machine.parts import ByPrecision

ENDLESS = 1e30  # stands for infinity, which a build with -ffast-math may mishandle
_ANNOTATIONS: dict[str, T.Type] = {"int": INT, "float": REAL, "bool": BOOL, "Long": LONG, "Bits": T.BITS}
_ENTRY_TYPES: dict[str, T.Type] = {**_ANNOTATIONS, "State": T.STATE, "Row": Pointer(REAL)}
_WIDTHS = ("LANES", "NARROW")  # the C chooses its own


def _safe(name: str) -> str:
    return f"{name}_" if is_reserved(name) else name


class Program:
    """`settings` are the values of the fields that are fixed, and `constants` replace modules' own."""

    def __init__(
        self,
        plan: Plan,
        member: Callable[[str], Member],
        settings: Mapping[str, Any],
        constants: Mapping[str, Any] | None = None,
    ) -> None:
        self._plan, self._member, self._settings, self._replaced = plan, member, settings, constants or {}
        self._fixed = SimpleNamespace(**{n: np.asarray(v).item() for n, v in settings.items() if not np.ndim(v)})
        self.suffix = "f" if plan.dtype == "float32" else ""
        self.fields: set[str] = set()  # those that the code uses
        self.written: set[str] = set()
        self.table_bytes = 0
        self._macros: dict[str, tuple[Any, str]] = {}
        self._tables: dict[str, str] = {}
        self._signatures: dict[tuple[Any, ...], Signature] = {}
        self._functions: list[tuple[Any, Signature, set[str], str]] = []  # module, signature, callees, code
        self._callees: list[set[str]] = [set()]

    def add(self, kernel: Any) -> str | None:
        """Translate a kernel that hand-written C calls. Return its name there; None for a hook that none answers."""
        annotations = [ast.unparse(a.annotation) for a in self._tree(kernel.function).args.args if a.annotation]
        signature = self.signature(kernel, [_ENTRY_TYPES[annotation] for annotation in annotations], ())
        return signature.name if signature else None

    def definitions(self) -> str:
        """The macros and tables."""
        return "\n".join([line for _, (_, line) in sorted(self._macros.items())] + list(self._tables.values()))

    def code(self) -> str:
        """The functions, each after those that it calls, and with those of its own file where that allows."""
        pieces, left, module = [], list(self._functions), None
        homes = {signature.name: home for home, signature, _, _ in left}
        done: set[str] = set()
        while left:
            ready = [function for function in left if function[2] <= done]
            if not (chosen := next((f for f in ready if f[0] is module), None)):
                waiting = {f[0] for f in left if any(homes[name] is not f[0] for name in f[2] - done)}
                chosen = next((f for f in ready if f[0] not in waiting), ready[0])
                module = chosen[0]
                idea = re.split(r"[.:](?:\s|$)", module.__doc__ or "")[0]
                title = f"{module.__name__.rpartition('.')[2]}: {idea[:1].lower()}{idea[1:]}"
                pieces.append(comment(f"---- {title} ----")[0])
            pieces.append(chosen[3])
            done.add(chosen[1].name)
            left.remove(chosen)
        return "\n\n".join(pieces)

    def literal(self, value: Any) -> Term:
        if isinstance(value, bool):
            return Term(str(value).lower(), BOOL, value=value, natural=True)
        if isinstance(value, int):
            type_ = INT if abs(value) < 2**31 else LONG
            return Term(str(value), type_, T.UNARY if value < 0 else T.ATOM, value, natural=value >= 0)
        if value == math.inf:
            return self._macro("ENDLESS", ENDLESS, " /* stands for infinity */")
        value = value.single if isinstance(value, ByPrecision) and self.suffix else float(value)
        limits = np.finfo(self._plan.dtype)
        if value and not float(limits.tiny) <= abs(value) <= float(limits.max):
            raise Refusal(f"{self._plan.dtype} cannot hold {value}; use a ByPrecision")
        return Term(literal(np.array(value, self._plan.dtype)[()]), REAL, T.UNARY if value < 0 else T.ATOM, value)

    def _macro(self, name: str, value: Any, remark: str) -> Term:
        term, name = self.literal(value), _safe(name)
        while self._macros.setdefault(name, (value, f"#define {name} {term.within(T.ATOM)}{remark}"))[0] != value:
            name += "_"  # two files give it different values
        return Term(name, term.type, value=term.value, natural=term.natural)

    def constant(self, name: str, value: Any, module: Any) -> Term:
        if name in _WIDTHS:
            return Term("LANES", INT, natural=True)
        homes = [part.home for part in self._plan.rule.parts] + [inspect.getfile(module)]
        remark = "".join(source_of(home).remark(name) for home in homes[::-1])
        return self._macro(name.upper().lstrip("_"), self._replaced.get(name, value), remark[: remark.find("*/") + 2])

    def remark(self, name: str) -> str:
        """The comment beside a field's declaration."""
        return next(source_of(part.home).remark(name) for part in self._plan.rule.parts if name in part.fields)

    def field(self, name: str) -> Term:
        if name not in self._plan.rule.fields:
            raise Refusal(f"the {self._plan.rule.name} rule has no field {name}")
        if name in self._settings:
            return self._setting(name, np.asarray(self._settings[name]))
        member, limits = self._member(name), self._plan.limits(name)
        self.fields.add(name)
        element, place = REAL if member.is_real else member.ctype, frozenset({f"s.{name}"})
        if member.shape:
            stride = member.shape[1] if len(member.shape) > 1 else 0
            return Term(f"s->{name}", Pointer(element, stride, member.in_flash and stride > 0), roots=place)
        return Term(f"s->{name}", element, natural=bool(limits and limits[0] >= 0), roots=place, reads=place)

    def _setting(self, name: str, value: Any) -> Term:
        is_real, limits = value.dtype.kind == "f", np.finfo(self._plan.dtype)
        if is_real:  # what is too large or too small for this precision acts as the nearest that is not
            value = np.clip(value, limits.min, limits.max) * (np.abs(value) >= limits.tiny)
        if not value.ndim:
            is_flag = self._plan.rule.fields[name].kind == "flag"
            return self._macro(name.upper(), bool(value) if is_flag else value.item(), self.remark(name))
        table, element = value.astype(self._plan.dtype if is_real else "int32"), REAL if is_real else INT
        if self._plan.rule.fields[name].kind == "real" and table.shape[-1] != 16:
            table = np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, self._member(name).shape[-1] - table.shape[-1])])
        if name not in self._tables:
            self.table_bytes += table.nbytes
            self._tables[name] = f"static const {element} {name}_table{dimensions(table.shape)} = {initialiser(table)};"
        return Term(f"{name}_table", Pointer(element, table.shape[1], True) if table.ndim > 1 else Pointer(element))

    def _tree(self, function: Any) -> ast.FunctionDef:
        return source_of(function.__code__.co_filename).function(function.__name__, function.__code__.co_firstlineno)

    def signature(self, callee: Any, given: Sequence[T.Type], results: Sequence[str]) -> Signature | None:
        handlers = self._plan.rule.handlers(callee) if isinstance(callee, Hook) else None
        if handlers is not None and len(handlers) < 2:
            return self.signature(handlers[0], given, results) if handlers else None
        tree = self._tree(callee.function)
        if len(given) != len(tree.args.args):
            raise Refusal(f"{tree.name} takes {len(tree.args.args)} arguments")
        pairs = zip(tree.args.args, given, strict=True)
        types = {a.arg: _ANNOTATIONS.get(ast.unparse(a.annotation) if a.annotation else "", t) for a, t in pairs}
        if (key := (callee, *types.values())) not in self._signatures:
            self._signatures[key] = self._translate(callee.function, tree, types, results, handlers)
        self._callees[-1].add(self._signatures[key].name)
        return self._signatures[key]

    def row(self, callee: Any, given: Sequence[Term]) -> Term | None:
        """A kernel that names a row is written out where it is called, since C has no one type for its result."""
        tree, body = self._tree(callee.function), Body(self, callee.function, {}, _safe)
        if not tree.returns or ast.unparse(tree.returns) != "Row":
            return None

        def bind(name: str, term: Term) -> None:
            if term.writes:
                raise Refusal(f"{tree.name} returns a row, so it and its arguments must change nothing")
            body.scope[name], body.types[name] = Variable(term.within(T.ATOM), natural=term.natural), term.type
            terms.append(term)

        terms: list[Term] = []
        for argument, term in zip(tree.args.args, given, strict=True):
            bind(argument.arg, term)
        *before, last = tree.body[bool(ast.get_docstring(tree)) :]
        for statement in before:
            if not (isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)):
                raise Refusal(f"{tree.name} returns a row, so it may only name values before its `return`")
            bind(statement.targets[0].id, body.term(statement.value))
        assert isinstance(last, ast.Return) and last.value
        found = body.pointer(last.value)[0]
        roots = frozenset(root for root in found.roots if "." in root).union(*(term.roots for term in given))
        return replace(found, roots=roots, reads=found.reads.union(*(term.reads for term in terms)))

    def _translate(
        self, function: Any, tree: ast.FunctionDef, types: dict[str, T.Type], results: Sequence[str], handlers: Any
    ) -> Signature:
        path, module = function.__code__.co_filename, sys.modules[function.__module__]
        tree = pickle.loads(pickle.dumps(tree))  # the simplifier changes it; this is far quicker than deepcopy
        comments, block = Comments(source_of(path).alone, source_of(path).trailing), tree.body
        if handlers:  # the body of a hook is a call of each
            names = {f"handler_{i}": handler for i, handler in enumerate(handlers)}
            function = type(function)(function.__code__, names, function.__name__)
            block = ast.parse("\n".join(f"{name}({', '.join(types)})" for name in names)).body
            comments = Comments({}, {})
        self._callees.append(set())
        try:
            body, lines = self._body(function, tree, block, types, results, comments)
        except Refusal as refusal:
            raise Untranslatable(f"{path}:{getattr(refusal.node, 'lineno', tree.lineno)}: {refusal}") from None
        name = _safe(tree.name)
        while any(name == other.name for other in self._signatures.values()):
            name += "_"
        outside = (frozenset(n for n in names if n in types or "." in n) for names in (body.reads, body.writes))
        signature = Signature(name, types, body.returns or T.VOID, *outside)
        self.written |= {field[2:] for field in signature.writes if field.startswith("s.")}
        docstring = ast.get_docstring(tree)
        text = [*(comment(docstring) if docstring else []), f"{_head(signature, body.results)} {{", *lines, "}"]
        self._functions.append((module, signature, self._callees.pop(), "\n".join(text)))
        return signature

    def _body(
        self, function: Any, tree: Any, block: Any, types: dict[str, T.Type], results: Sequence[str], comments: Comments
    ) -> tuple[Body, list[str]]:
        if any(type_ == T.STATE and name != "s" for name, type_ in types.items()):
            raise Refusal("the state is called s")
        numbers = {n: v for n, v in function.__globals__.items() if isinstance(v, int | float) and n not in _WIDTHS}
        known = {n: v for n, v in (numbers | dict(self._replaced)).items() if n not in function.__code__.co_varnames}
        known["s"] = self._fixed
        simplifier = Simplifier(known, tree, lambda node: isinstance(body.resolve(node), Kernel | Hook))
        body = Body(self, function, simplifier.vectors, _safe)
        body.types, body.results = (
            dict(types),
            [f"{name.strip('_') or 'spare'}_out" for name in results],
        )
        body.returns = _ANNOTATIONS.get(ast.unparse(tree.returns) if tree.returns else "")
        lines = body.translate(simplifier.block(block), list(types), comments)
        if changed := [name for name, type_ in types.items() if body.types[name] != type_]:
            raise Refusal(f"the parameter {changed[0]} is given a value of another type")
        return body, lines


def _head(signature: Signature, results: Sequence[str]) -> str:
    parameters = []
    for name, type_ in signature.parameters.items():
        if type_ == T.STATE:
            parameters.append(f"{'const ' * (not any('.' in field for field in signature.writes))}state *s")
        elif isinstance(type_, Pointer):
            parameters.append(type_.declare(_safe(name), name in signature.writes))
        else:
            parameters.append(f"{type_} {_safe(name)}")
    returns = signature.returns
    if isinstance(returns, tuple):
        parameters += [f"{type_} *{name}" for type_, name in zip(returns, results, strict=True)]
        returns = T.VOID
    inline = "inline " * (T.STATE not in signature.parameters.values())
    return f"static {inline}{returns} {signature.name}({', '.join(parameters)})"
