"""A Regulator's margins in words, for the commands that show them."""

from oaktd_fast.regulator import Regulator


def duration(ticks: float, period: float | None) -> str:
    return f"{ticks * period:.3g} s" if period else f"{ticks:.3g} ticks"


def margins_text(regulator: Regulator) -> str:
    try:
        sensitivity, gain, delay = regulator.margins()
    except ValueError:  # it has no control law
        return "none yet"
    return f"Ms {sensitivity:.2f}, gain x{gain:.2g}, dead time +{duration(delay, regulator.period)}"
