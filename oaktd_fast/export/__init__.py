"""A Regulator or an Agent as C99 that goes on learning, and the way back."""

from oaktd_fast.export.dump import load_dump
from oaktd_fast.export.project import Footprint, export_c, fit_ram

__all__ = ["Footprint", "export_c", "fit_ram", "load_dump"]
