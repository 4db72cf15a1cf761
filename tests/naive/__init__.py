"""Slow, obvious twins of the kernels, in NumPy. This imports nothing from the package.

The equations are short functions, one file an idea. `paper`, `default` and `baselines` put them in order.
"""

from naive.baselines import Baseline
from naive.default import DefaultRule
from naive.features import attention, attentive_value, kernel
from naive.learner import Learner
from naive.paper import PaperRule
from naive.slow import jacobian_gradient

__all__ = [
    "Baseline",
    "DefaultRule",
    "Learner",
    "PaperRule",
    "attention",
    "attentive_value",
    "jacobian_gradient",
    "kernel",
]
