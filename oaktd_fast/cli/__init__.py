"""The `oaktd` command. Each subcommand is the `run` function of the module with its name."""

import importlib
import io
import os
import re
import sys
import warnings

from oaktd_fast.support.extras import MissingExtra
from oaktd_fast.support.progress import say

_COLOURS = re.compile(r"\x1b\[[\d;]*m(WARN: )?")  # which Gymnasium puts in its warnings
COMMANDS = {
    "new": "make a blank regulator from flags",
    "fit": "make a regulator from a CSV log",
    "train": "learn to control a Gymnasium environment",
    "eval": "score a checkpoint",
    "info": "describe a checkpoint",
    "warmup": "fill the cache of compiled code",
    "bench": "time this machine, and find the capacity that fits a period",
    "study": "compare methods over tasks and seeds",
    "tune": "search for settings",
    "plot": "draw a record, a checkpoint, a learning curve or a study",
    "export": "write a checkpoint as C, an ESPHome component or an FMU",
    "import": "turn state dumped by exported C into a checkpoint",
}
USAGE = "\n".join(
    ["usage: oaktd COMMAND [--help]", "", *(f"  {name:8}{purpose}" for name, purpose in COMMANDS.items())]
)


def main(argv: list[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        print(USAGE)
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(version("oaktd-fast"))
        return 0
    if name not in COMMANDS:
        say(f"oaktd: unknown command {name!r}; the commands are {', '.join(COMMANDS)}")
        return 2
    try:
        import tyro

        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has no Greek letters
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: say(f"oaktd {name}: warning: {_COLOURS.sub('', str(text))}")
            module = importlib.import_module(f"{__name__}.{name}{'_' if name == 'import' else ''}")
            status = tyro.cli(module.run, args=arguments, prog=f"oaktd {name}") or 0
        print(end="", flush=True)  # a result that cannot be written is an error, here and not at exit
        return status
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if _follows_ctrl_c(error):
            return 130
        if not isinstance(error, ValueError | OSError | MissingExtra):
            raise
        say(f"oaktd {name}: {' '.join(str(error).split())}")
        return 2
    finally:
        _drop_unwritten()


def _follows_ctrl_c(error: BaseException | None) -> bool:
    """Compiled libraries, and imports of them, turn a KeyboardInterrupt into errors of their own."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _follows_ctrl_c(error.__cause__ or error.__context__)
    )


def _drop_unwritten() -> None:
    """Python would try again at exit, and replace the exit status with its own."""
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
