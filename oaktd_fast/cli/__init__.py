"""The `oaktd` command. Each subcommand is the `run` function of the module with its name."""

import importlib
import sys

from oaktd_fast.support.extras import MissingExtra

COMMANDS = {
    "train": "learn to control a Gymnasium environment",
    "eval": "score a checkpoint",
    "info": "describe a checkpoint",
    "warmup": "fill the cache of compiled code",
    "bench": "time this machine, and find the capacity that fits a period",
    "study": "compare methods over tasks and seeds",
    "tune": "search for settings",
    "plot": "draw a study, a learning curve or a checkpoint",
    "export": "write a checkpoint as C that goes on learning",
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
    if name not in COMMANDS:
        print(f"oaktd: unknown command {name!r}; the commands are {', '.join(COMMANDS)}", file=sys.stderr)
        return 2
    import tyro

    try:
        module = importlib.import_module(f"{__name__}.{name}{'_' if name == 'import' else ''}")
        return tyro.cli(module.run, args=arguments, prog=f"oaktd {name}") or 0
    except (ValueError, OSError, MissingExtra) as error:
        print(f"oaktd {name}: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
