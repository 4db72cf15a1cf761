"""The body of one kernel as C statements, each variable declared in the narrowest block that it can be."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from oaktd_fast.export.translator import flow
from oaktd_fast.export.translator import terms as T
from oaktd_fast.export.translator.calls import Calls, Linker
from oaktd_fast.export.translator.comments import Comments
from oaktd_fast.export.translator.expressions import Variable, arithmetic
from oaktd_fast.export.translator.terms import INT, REAL, Pointer, Refusal, Term, convert
from oaktd_fast.machine import simd

_INDENT = "    "
_WIDTH = 120
_SHORT = 8  # turns of an inner loop that is worth writing out
_COMPOUND = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}


class Body(Calls):
    """`translate` is repeated until it learns nothing new of the variables' types, or of what is written."""

    def __init__(self, linker: Linker, function: Any, vectors: dict[str, str], rename: Callable[[str], str]) -> None:
        super().__init__(linker, function)
        self._vectors, self._rename = vectors, rename
        self.reads: frozenset[str] = frozenset()
        self.writes: frozenset[str] = frozenset()
        self.returns: Any = None
        self.results: list[str] = []  # the parameters through which several results go back
        self._effects: list[Term] = []
        self._undeclared: set[str] = set()  # in scope, and to be declared by their first assignment
        self._constant: set[str] = set()

    def translate(self, block: list[ast.stmt], parameters: Sequence[str], comments: Comments) -> list[str]:
        while True:
            before = dict(self.types), dict(self.origins), self.writes, self.returns
            self.scope, self._effects = {name: Variable(self._rename(name)) for name in parameters}, []
            self._comments = comments.again()
            lines = self._block(block, 1)
            self.reads = frozenset().union(*(term.reads for term in self._effects))
            self.writes = frozenset().union(*(term.writes for term in self._effects))
            if before == (self.types, self.origins, self.writes, self.returns):
                return [f"{_INDENT}(void){v.name};" for v in self.scope.values() if not v.read] + lines

    def _used(self, term: Term) -> str:
        self._effects.append(term)
        return term.code

    def _declaration(self, name: str) -> str:
        variable, type_ = self.scope[name], self.types.get(name, INT)
        if isinstance(type_, Pointer):
            return type_.declare(variable.name, name in self.writes)
        lanes = f"[{self._vectors[name]}]" if variable.is_array else ""
        return f"{'const ' * (name in self._constant)}{type_} {variable.name}{lanes}"

    def _declare(self, statement: ast.stmt, rest: Sequence[ast.stmt]) -> list[str]:
        """Bring into scope what `statement` is the first to assign. Return those that it cannot declare itself."""
        new = [name for name in dict.fromkeys(flow.assignments([statement])) if name not in self.scope]
        apart = []
        for name in (name for name in new if flow.belongs_here(name, rest)):
            self.scope[name] = Variable(self._rename(name), is_array=name in self._vectors and not self.in_lanes)
            self._constant.discard(name)
            if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
                self._undeclared.add(name)
                if flow.assignments(rest).count(name) == 1:
                    self._constant.add(name)
            else:
                apart.append(name)
        return apart

    def _block(self, block: Sequence[ast.stmt], depth: int) -> list[str]:
        outer, lines, indent = set(self.scope), [], _INDENT * depth
        for i, statement in enumerate(block):
            try:
                lines += [indent + line for line in self._comments.above(statement.lineno)]
                apart = self._declare(statement, block[i:])
                code: Any = getattr(self, f"_{type(statement).__name__}", self._unknown)(statement, depth)
            except Refusal as refusal:
                refusal.node = refusal.node if hasattr(refusal.node, "lineno") else statement
                raise
            for name in apart:
                is_set = self.scope[name].is_array or isinstance(statement, ast.Assign)
                lines.append(f"{indent}{self._declaration(name)}{'' if is_set else ' = 0'};")
            if isinstance(code, str):
                code = [f"{indent}{code};{self._comments.beside(statement)}"] if code else []
            lines += code
        own = [self.scope.pop(name) for name in list(self.scope) if name not in outer]
        unused = [f"{indent}(void){variable.name};" for variable in own if not variable.read]
        last = len(lines) - bool(block and isinstance(block[-1], ast.Return | ast.Break | ast.Continue))
        return lines[:last] + unused + lines[last:]

    def _unknown(self, node: Any, depth: int = 0) -> Term:
        raise Refusal(f"`{ast.unparse(node).splitlines()[0]}` has no translation")

    def _nested(self, head: str, body: Sequence[ast.stmt], depth: int, remark: str = "") -> list[str]:
        indent, lines = _INDENT * depth, self._block(body, depth + 1)
        if len(lines) == 1 and not remark and not lines[0].lstrip().startswith(("if ", "const ", "/*")):
            joined = f"{indent}{head} {lines[0].lstrip()}"
            return [joined] if len(joined) <= _WIDTH else [indent + head, *lines]
        return [f"{indent}{head} {{{remark}", *lines, f"{indent}}}"]

    def _target(self, node: ast.expr, value: Term) -> Term:
        """Where an assignment goes. A variable's type widens to hold `value`."""
        if isinstance(node, ast.Name):
            if self.scope[node.id].is_counter:
                raise Refusal(f"{node.id} counts a loop, and cannot be assigned")
            self.types[node.id] = T.wider(self.types.get(node.id, value.type), value.type)
            if isinstance(value.type, Pointer):
                self.origins[node.id] = self.origins.get(node.id, frozenset()) | value.roots
            return self.term(node)
        place = self.term(node)
        if not place.roots or isinstance(place.type, Pointer) or self.in_lanes:
            raise Refusal(f"{ast.unparse(node)} cannot be assigned here")
        self._effects += [place, Term("", T.VOID, writes=place.roots)]
        return place

    def _Assign(self, node: ast.Assign, depth: int) -> str:
        target = node.targets[0]
        if isinstance(target, ast.Tuple):
            return self._unpack(target, node.value)
        value = self.term(node.value)
        if value.type == T.VOID or isinstance(value.type, tuple):
            raise Refusal(f"{value.code} does not give one value")
        place = self._target(target, value)
        code = self._used(convert(value, place.type))
        if isinstance(target, ast.Name) and target.id in self._undeclared:
            self._undeclared.remove(target.id)
            self.scope[target.id].natural = value.natural and target.id in self._constant
            return f"{self._declaration(target.id)} = {code}"
        return f"{place.code} = {code}"

    def _unpack(self, targets: ast.Tuple, value: ast.expr) -> str:
        names = [target.id for target in targets.elts if isinstance(target, ast.Name)]
        if not isinstance(value, ast.Call) or len(set(names)) != len(targets.elts):
            raise Refusal("a kernel's several results go to as many plain variables")
        call = self._Call(value, names)
        for name, type_ in zip(names, call.type if isinstance(call.type, tuple) else (), strict=True):
            if self.types.setdefault(name, type_) != type_:
                raise Refusal(f"{name} is both {self.types[name]} and {type_}")
        return self._used(call)

    def _AugAssign(self, node: ast.AugAssign, depth: int) -> str:
        value = self.term(node.value)
        result = arithmetic(type(node.op), self.term(node.target), value)
        place = self._target(node.target, result)
        self._used(result)
        if type(node.op) in _COMPOUND and result.type == place.type:
            return f"{place.code} {_COMPOUND[type(node.op)]}= {convert(value, place.type).code}"
        return f"{place.code} = {convert(result, place.type).code}"

    def _Expr(self, node: ast.Expr, depth: int) -> str:
        if not isinstance(node.value, ast.Call):
            return "" if isinstance(node.value, ast.Constant) else self._unknown(node).code
        if self.resolve(node.value.func) is not simd.store:
            return self._used(self.term(node.value))
        place, value = self.lane(*node.value.args[:2]), self.term(node.value.args[2])
        self._effects += [place, Term("", T.VOID, writes=place.roots)]
        return f"{place.code} = {self._used(convert(value, REAL))}"

    def _Lanes(self, node: flow.Lanes, depth: int) -> list[str]:
        stored: set[str] = set()
        starts: dict[str, set[str]] = {}
        for call in (part for part in ast.walk(node) if isinstance(part, ast.Call)):
            if (callee := self.resolve(call.func)) in (simd.load, simd.load_narrow, simd.load_sixteen, simd.store):
                row, start = map(ast.unparse, call.args[:2])
                stored |= {row} if callee is simd.store else set()
                starts[row] = starts.get(row, set()) | {start}
        if shifted := [row for row in stored if len(starts[row]) > 1]:
            raise Refusal(f"{shifted[0]} is stored and used at two places, so its lanes are not independent")
        self.in_lanes = True
        lines = self._nested("EACH_LANE(l)" if node.width == "LANES" else f"EACH_OF(l, {node.width})", node.body, depth)
        self.in_lanes = False
        return lines

    def _If(self, node: ast.If, depth: int) -> list[str]:
        head, remark = f"if ({self._used(self.condition(node.test))})", self._comments.beside(node.test)
        if not node.orelse:
            return self._nested(head, node.body, depth, remark)
        indent = _INDENT * depth
        lines = [f"{indent}{head} {{{remark}", *self._block(node.body, depth + 1)]
        other = self._block(node.orelse, depth + 1)
        if len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If) and other[0].lstrip().startswith("if "):
            first, *rest = (line.removeprefix(_INDENT) for line in other)
            if not first.endswith("{") and "{ /*" not in first:  # an `else if` has braces, as its `if` has
                return [*lines, f"{indent}}} else {{", *other, f"{indent}}}"]
            return [*lines, f"{indent}}} else {first.lstrip()}", *rest]
        return [*lines, f"{indent}}} else {{", *other, f"{indent}}}"]

    def _While(self, node: ast.While, depth: int) -> list[str]:
        head = f"while ({self._used(self.condition(node.test))})"
        return self._nested(head, node.body, depth, self._comments.beside(node.test))

    def _For(self, node: ast.For, depth: int) -> list[str]:
        name, call = ast.unparse(node.target), node.iter
        if not (isinstance(node.target, ast.Name) and isinstance(call, ast.Call) and self.resolve(call.func) is range):
            raise Refusal("a loop counts one variable over a `range`")
        if name in self.scope:
            raise Refusal(f"{name} counts a loop, and is used outside it too")
        given = [self.index(argument) for argument in call.args]
        zero, one = map(self.surroundings.literal, (0, 1))
        start, stop, step = (zero, *given, one) if len(given) == 1 else (*given, one)[:3]
        rising = step.natural
        if not rising and (step.value or 0) >= 0 and step.code != "-LANES":
            raise Refusal("the sign of a loop's step must be fixed")
        self._effects += given
        self.types[name] = T.wider(T.wider(start.type, stop.type), INT)
        counter = self.scope[name] = Variable(self._rename(name), natural=rising and start.natural, is_counter=True)
        first, comments, i = len(self._effects), self._comments.again(), counter.name
        advance = {"1": f"{i}++", "-1": f"{i}--"}.get(step.code, f"{i} += {step.code}")

        last = node.body[-1]
        has_few_turns = (stop.value or _SHORT + 1) <= _SHORT
        is_tight = step.code == "LANES" and len(node.body) == 1 == len(getattr(last, "body", ()))
        is_short = depth > 1 and isinstance(last, flow.Lanes) and (has_few_turns or is_tight)

        def loop(more: str, limit: str) -> list[str]:
            head = f"for ({self.types[name]} {i} = {start.code}{more}; {i} {'<' if rising else '>'} {limit}; {advance})"
            return self._nested("UNROLLED " * is_short + head, node.body, depth, self._comments.beside(call))

        lines = loop("", stop.within(T.SHIFT))
        # Python finds the limit once, so C must too if the loop could change it.
        changed = set(flow.assignments(node.body)).union(*(term.writes for term in self._effects[first:]))
        mentioned = {
            part.id for limit in call.args[len(given) > 1 :] for part in ast.walk(limit) if isinstance(part, ast.Name)
        }
        if stop.writes or changed & (stop.reads | mentioned):
            if step.value is None and "LANES" not in step.code:
                raise Refusal("the loop may change its own step")
            self._comments = comments
            lines = loop(f", {i}_limit = {stop.code}", f"{i}_limit")
        del self.scope[name]
        return lines

    def _Return(self, node: ast.Return, depth: int) -> str | list[str]:
        if node.value is None:
            return "return"
        if not isinstance(node.value, ast.Tuple):
            value = T.number(self.term(node.value))
            self.returns = T.wider(self.returns or value.type, value.type)
            return f"return {self._used(convert(value, self.returns))}"
        values = [T.number(self.term(part)) for part in node.value.elts]
        self.returns = tuple(map(T.wider, self.returns or [v.type for v in values], [v.type for v in values]))
        outs = zip(self.results, values, self.returns, strict=True)
        lines = [f"*{name} = {self._used(convert(value, type_))};" for name, value, type_ in outs]
        return [_INDENT * depth + line for line in lines + ["return;"] * (depth > 1)]

    def _Break(self, node: ast.Break, depth: int) -> str:
        return "break"

    def _Continue(self, node: ast.Continue, depth: int) -> str:
        return "continue"

    def _Pass(self, node: ast.Pass, depth: int) -> str:
        return ""
