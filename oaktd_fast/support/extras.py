"""Importing what an optional extra installs."""

import importlib
from typing import Any


class MissingExtra(ImportError):
    """A feature needs a library that is not installed. The message says what to install."""


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        raise MissingExtra(f'this needs {library}; in a clone of oaktd-fast, run: pip install ".[{extra}]"') from error
