"""A file with a sound checksum and an absurd field is refused, or does no harm."""

import numpy as np
import pytest
from tampering import LEARNERS, extremes, stays_sound, used

from oaktd_fast.core.view import View


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.slow
def test_no_value_of_any_field_gives_numbers_that_are_not_finite(kind):
    """A failure here means that the field needs `limits`, or its part a `check`."""
    view, harmful, loaded = View(used(kind)), [], 0
    for name, array in view.saved().items():
        allowed = []
        for value in extremes(array.dtype) if array.size else ():
            low, high = view.plan.limits(name) or (-np.inf, np.inf)
            allowed += [value] * bool(low <= float(value) <= high)
        # Trying only the ends of what is allowed, and the number nearest 0, keeps this quick.
        for value in {min(allowed), max(allowed), min(allowed, key=lambda x: abs(float(x)) or 1)} if allowed else ():
            try:
                learner = view.copy(**{name: np.full_like(array, value)})
            except ValueError:
                continue
            loaded += 1
            if not stays_sound(learner):
                harmful.append(f"{name}={value:g}")
    assert not harmful, ", ".join(harmful)
    assert loaded > 50


@pytest.mark.parametrize(
    ("name", "value"),
    [("centers", 1e30), ("theta_mean", 3e38), ("reward_unit", 1e-100), ("additive", -1), ("low", 99), ("line", 1e100)],
)
def test_the_field_is_named(name, value):
    view = View(used("default"))
    with pytest.raises(ValueError, match=f"damaged or altered: .*{name}"):
        view.copy(**{name: np.full_like(view.saved()[name], value)})
