"""The kernels' comments and docstrings, carried over to the C."""

import ast
import functools
import io
import linecache
import re
import tokenize


def comment(text: str) -> list[str]:
    """Lines of a C comment, in ASCII, that nothing in `text` can end early."""
    text = text.encode("ascii", "backslashreplace").decode().replace("*/", "* /").replace("/*", "/ *")
    first, *rest = text.replace("??", "? ?").splitlines()
    lines = [f"/* {first}", *(f" * {line}".rstrip() for line in rest)]
    return [*lines[:-1], f"{lines[-1]} */"]


class Source:
    """A Python file, with its comments by line."""

    def __init__(self, path: str) -> None:
        self.lines = linecache.getlines(path)
        if not self.lines:
            raise ValueError(f"the C export translates {path}, which is missing; install oaktd_fast with its .py files")
        self.tree = ast.parse("".join(self.lines))
        self._functions = [node for node in ast.walk(self.tree) if isinstance(node, ast.FunctionDef)]
        self.alone: dict[int, str] = {}
        self.trailing: dict[int, str] = {}
        for token in tokenize.generate_tokens(io.StringIO("".join(self.lines)).readline):
            if token.type == tokenize.COMMENT and not token.string.startswith(("# noqa", "# type:")):
                kind = self.alone if token.line.lstrip().startswith("#") else self.trailing
                kind[token.start[0]] = token.string.lstrip("# ")
        self._remarks: dict[str, str] = {}
        for line, text in self.trailing.items():
            if defined := re.match(r"\s*(\w+) ?=[^=]", self.lines[line - 1]):
                self._remarks.setdefault(defined[1], text)

    def function(self, name: str, line: int) -> ast.FunctionDef:
        """The function whose decorators start at `line`. Copy it before changing it."""
        found = (node for node in self._functions if node.name == name and node.lineno >= line)
        return min(found, key=lambda node: node.lineno)

    def remark(self, name: str) -> str:
        """The comment beside the definition of a constant or a field, as C."""
        return f" {comment(self._remarks[name])[0]}" if name in self._remarks else ""


source_of = functools.cache(Source)


class Comments:
    """Hands out each comment of a file once."""

    def __init__(self, alone: dict[int, str], trailing: dict[int, str]) -> None:
        self._alone, self._trailing = dict(alone), dict(trailing)

    def again(self) -> "Comments":
        return Comments(self._alone, self._trailing)

    def above(self, line: int) -> list[str]:
        texts: list[str] = []
        while (line := line - 1) in self._alone:
            texts.insert(0, self._alone.pop(line))
        return comment("\n".join(texts)) if texts else []

    def beside(self, node: ast.AST) -> str:
        text = self._trailing.pop(getattr(node, "end_lineno", 0), None)
        return f" {comment(text)[0]}" if text else ""
