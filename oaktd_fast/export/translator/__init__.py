"""Kernels' Python source as C99. `Program` is the way in."""

from oaktd_fast.export.translator.program import Program
from oaktd_fast.export.translator.terms import Untranslatable

__all__ = ["Program", "Untranslatable"]
