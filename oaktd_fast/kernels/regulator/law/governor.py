"""A reference governor: of a large error, the plan removes only as much as the limits let it.

    plan = the plan that stays here + share (the plan that goes to the goals - the plan that stays here)

with the largest share that passes no limit by more than SLACK. Hildreth's method then has little left to correct.
From far outside it does not converge in a few sweeps, and its first move may even go the wrong way.
Garone, Di Cairano and Kolmanovsky, Automatica 75, 2017.
"""

from oaktd_fast.kernels.regulator.law.policies import HORIZON
from oaktd_fast.kernels.regulator.vectors import bounded
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch

SLACK = 0.1  # spans

PART = Part(
    eager_path=scratch("wide", "moves"),  # the plan that goes to the goals
    eager_forecast=scratch("wide", "measurements", HORIZON),
)


@kernel
def allowed_change(s: State, i: int, change: float) -> float:
    return bounded(change, s.down[i] - SLACK, s.up[i] + SLACK)


@kernel
def is_too_eager(s: State) -> bool:
    """Keep the plan, and return whether it passes a limit by more than the slack."""
    passes = False
    for move in range(s.moves):
        s.eager_path[move] = s.path[move]
    for i in range(s.measurements):
        for step in range(HORIZON):
            s.eager_forecast[i][step] = s.forecast[i][step]
            passes |= allowed_change(s, i, s.forecast[i][step]) != s.forecast[i][step]
    return passes


@kernel
def govern(s: State) -> None:
    """`path` and `forecast` hold the plan that stays here, and get the governed one."""
    share = 1.0
    for i in range(s.measurements):
        for step in range(HORIZON):
            eager, way = s.eager_forecast[i][step], s.eager_forecast[i][step] - s.forecast[i][step]
            excess = eager - allowed_change(s, i, eager)
            if excess * way > 0.0:
                share = bounded(1.0 - excess / way, 0.0, share)
    for move in range(s.moves):
        s.path[move] += share * (s.eager_path[move] - s.path[move])
    for i in range(s.measurements):
        for step in range(HORIZON):
            s.forecast[i][step] += share * (s.eager_forecast[i][step] - s.forecast[i][step])
