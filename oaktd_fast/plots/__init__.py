"""Pictures of learning. Matplotlib is loaded when one is drawn."""

from oaktd_fast.plots.curve import learning_curve

__all__ = ["learning_curve"]
