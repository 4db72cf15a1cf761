"""Pickles name `oaktd_fast.learner._unpickle`, so this path stays."""

from oaktd_fast.core.learner import _unpickle

__all__ = ["_unpickle"]
