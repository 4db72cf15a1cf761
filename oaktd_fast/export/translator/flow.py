"""Where variables are read and written, which decides where C declares them."""

import ast
from collections.abc import Sequence


class Lanes(ast.stmt):
    """Vector statements in a row, which become one loop over the lanes."""

    _fields = ("body",)
    body: list[ast.stmt]
    width: str


def bodies(statement: ast.stmt) -> list[list[ast.stmt]]:
    return [body for part in ("body", "orelse") if (body := getattr(statement, part, None))]


def _names(statement: ast.stmt) -> list[ast.Name]:
    """Every name of a statement that is not in one of its bodies. They are found once, and kept on the statement."""
    if not hasattr(statement, "names"):
        own = [child for child in ast.iter_child_nodes(statement) if not isinstance(child, ast.stmt)]
        own = [child for child in own if not (isinstance(statement, ast.For) and child is statement.target)]
        vars(statement)["names"] = [node for child in own for node in ast.walk(child) if isinstance(node, ast.Name)]
    return vars(statement)["names"]


def _own(statement: ast.stmt, context: type) -> set[str]:
    return {node.id for node in _names(statement) if isinstance(node.ctx, context)}


def _own_reads(statement: ast.stmt) -> set[str]:
    return _own(statement, ast.Load) | (_own(statement, ast.Store) if isinstance(statement, ast.AugAssign) else set())


def assignments(block: Sequence[ast.stmt]) -> list[str]:
    """The variables that a block assigns, once for each statement that does. Loop counters are left out."""
    names = []
    for statement in block:
        names += _in_order(statement)
        for body in bodies(statement):
            names += assignments(body)
    return names


def _in_order(statement: ast.stmt) -> list[str]:
    return [node.id for node in _names(statement) if isinstance(node.ctx, ast.Store)]


def _trace(block: Sequence[ast.stmt]) -> tuple[set[str], set[str]]:
    """The variables whose earlier value a block may read, and those that it is sure to set."""
    needed: set[str] = set()
    sure: set[str] = set()
    for statement in block:
        inner = [_trace(body) for body in bodies(statement)]
        counter = {ast.unparse(statement.target)} if isinstance(statement, ast.For) else set()
        needed |= _own_reads(statement).union(*(reads - counter for reads, _ in inner)) - sure
        sure |= _own(statement, ast.Store)
        if isinstance(statement, Lanes) or (isinstance(statement, ast.If) and statement.orelse):
            sure |= set.intersection(*(sets for _, sets in inner))
    return needed, sure


def belongs_here(name: str, block: Sequence[ast.stmt]) -> bool:
    """Whether a variable must be declared in this block, and not separately in each inner one that uses it."""
    for statement in block:
        if name in _own_reads(statement) | _own(statement, ast.Store):
            return True
        is_counter = isinstance(statement, ast.For) and ast.unparse(statement.target) == name
        if not is_counter and any(name in _trace(body)[0] for body in bodies(statement)):
            return True
    return False
