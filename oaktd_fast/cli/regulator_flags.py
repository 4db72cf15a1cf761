"""Regulator's arguments as flags."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import tyro

# A tuple for each use of the flag. Otherwise only the last would count, and the rest would be dropped silently.
Numbers = Annotated[tuple[tuple[float, ...], ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="X...")]
Words = Annotated[tuple[tuple[str, ...], ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="X...")]  # or none
Spread = Callable[[str, tuple[tuple[Any, ...], ...]], Any]  # from a flag's name and its uses to Regulator's argument


def _numbers_of(flag: str, words: Sequence[str], none: float | None = None) -> tuple[float | None, ...]:
    try:
        return tuple(none if word.lower() == "none" else float(word) for word in words)
    except ValueError:
        raise ValueError(f"--{flag} takes numbers or none, not {' '.join(words)}") from None


def _limits_of(ends: Sequence[str]) -> tuple[tuple[float | None, ...], ...] | None:
    """From a lowest and a highest, or such a pair for each measurement."""
    if len(ends) % 2:
        raise ValueError(f"--limits has {len(ends)} values; give a lowest and a highest, with none for no limit")
    return (_numbers_of("limits", ends[::2], -math.inf), _numbers_of("limits", ends[1::2], math.inf)) if ends else None


@dataclasses.dataclass(frozen=True)
class RegulatorFlags:
    """Regulator's optional arguments.

    Args:
        limits: The lowest and highest measurement to allow, such as `none 70`: one pair, or a pair for each.
        direction: 1 if more output raises the measurement, and -1 if it lowers it.
        fallback: The safe output.
        start: The output before the first tick.
        rate: The largest move in a tick.
        relay: Only ever output low or high, and stay on and off for at least these many ticks.
        sensitivity: The largest peak sensitivity, Ms, of the regulator and of any PID that is fitted with it.
        effort: The cost of moving an actuator. By default it is as quick as the margin and the noise allow.
        weights: One for each measurement's error.
        wrap: The turn of each measurement that wraps, such as 360, or none.
        seed: For the regulator's probing.
    """

    limits: Words = ()
    direction: Numbers = ()
    fallback: Numbers = ()
    start: Numbers = ()
    rate: Numbers = ()
    relay: Annotated[tuple[int, int] | None, tyro.conf.arg(metavar="ON OFF")] = None
    sensitivity: float = 2.0
    effort: float | None = None
    weights: Numbers = ()
    wrap: Words = ()
    seed: int = 0

    def arguments(self, per_actuator: Spread, per_measurement: Spread) -> dict[str, Any]:
        """As Regulator takes them."""
        return {
            **{flag: per_actuator(flag, getattr(self, flag)) for flag in ("direction", "fallback", "start", "rate")},
            "weights": per_measurement("weights", self.weights),
            "wrap": per_measurement("wrap", (_numbers_of("wrap", sum(self.wrap, ())),)),
            "limits": _limits_of(sum(self.limits, ())),
            **{flag: getattr(self, flag) for flag in ("relay", "sensitivity", "effort", "seed")},
        }


Options = Annotated[RegulatorFlags, tyro.conf.OmitArgPrefixes]
NO_OPTIONS = RegulatorFlags()
