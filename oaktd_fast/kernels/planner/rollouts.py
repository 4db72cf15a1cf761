"""Imagined steps, in 16 lanes at once: for the plan, and for value iteration on the centres."""

from oaktd_fast.kernels.planner.endings import goal_metric, hazard
from oaktd_fast.kernels.planner.model import predict, probe_at
from oaktd_fast.kernels.planner.pace import discount_over
from oaktd_fast.kernels.planner.value import MAX_VALUE, value_in_lane
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, constant, scratch, state
from oaktd_fast.machine.simd import LOG2_E, SIXTEEN, clip, exp2, load_sixteen, maximum, minimum, store

MARGIN = 0.1  # of a range, by which a rollout may leave it
BACKUP_STEPS = 16  # of half the lanes in value iteration; the rest take half as many

PART = Part(
    backup_rate=constant(0.5, limits=(0, 1)),
    next_backup=state("int", limits=(0, "capacity")),  # counts down through the centres
    earned=scratch("short", SIXTEEN),  # the discounted rewards so far, from their mean, by lane
    alive=scratch("short", SIXTEEN),  # the chance that a lane has not ended
    departure=scratch("short", SIXTEEN),
)


@kernel
def random_level(s: State) -> float:
    """An action, which is at a limit a third of the time."""
    return clip(3.0 * uniform(s) - 1.5, 1.0)


@kernel
def start_lanes(s: State, point: Row) -> None:
    probe_at(s, point)
    store(s.earned, 0, load_sixteen(s.zeros, 0))
    store(s.alive, 0, load_sixteen(s.zeros, 0) + 1.0)


@kernel
def reach_goal(s: State, ticks: int, discount: float) -> None:
    """Each lane ends well with the chance that its state gives."""
    exponent = load_sixteen(s.zeros, 0)
    for k in range(s.sensors):
        metric = LOG2_E * goal_metric(s, k)
        away = load_sixteen(s.probe[k], 0) - s.goal[k]
        exponent -= away * away * metric
    ending = load_sixteen(s.alive, 0) * minimum(exp2(exponent) * (ticks * s.goal_chance), 1.0)
    store(s.earned, 0, load_sixteen(s.earned, 0) + ending * (discount * s.ending_gain / (1.0 - s.gamma)))
    store(s.alive, 0, load_sixteen(s.alive, 0) - ending)


@kernel
def advance_lanes(s: State, ticks: int, discount: float) -> None:
    """One step of the model. It is not believed far outside the ranges, or above the best reward, that it has seen."""
    predict(s, float(ticks))
    if s.good_endings:
        reach_goal(s, ticks, discount)
    risk, cost = hazard(s), load_sixteen(s.zeros, 0)
    for k in range(s.sensors):
        x = load_sixteen(s.probe[k], 0)
        cost += (x - s.mean_state[k]) * (x - s.mean_state[k]) * risk
        x = maximum(x + load_sixteen(s.outcome[k], 0), s.lowest[k] - MARGIN)
        store(s.probe[k], 0, minimum(x, s.highest[k] + MARGIN))
    reward = minimum(load_sixteen(s.outcome[s.sensors], 0), ticks * s.best_reward)
    reward += ((s.first_reward - s.reward_mean) - cost) * float(ticks)
    store(s.earned, 0, load_sixteen(s.earned, 0) + discount * reward * load_sixteen(s.alive, 0))


@kernel
def return_of(s: State, lane: int, weights: Row, discount: float) -> float:
    """What a lane has earned, and the value of where it is."""
    value = value_in_lane(s, weights, lane)
    return s.earned[lane] + s.alive[lane] * discount * value


@kernel
def back_up_centre(s: State) -> None:
    """theta_j moves towards the best return of 16 held actions from centre j.

    Real steps alone would spread the news of a rare goal too slowly. The newest centres, which lie nearest to it,
    go first.
    """
    s.next_backup = (s.next_backup if 0 < s.next_backup <= s.n else s.n) - 1
    for k in range(s.sensors):
        s.departure[k] = s.centers[k][s.next_backup]
    start_lanes(s, s.departure)
    for lane in range(SIXTEEN):
        for a in range(s.actuators):
            level = random_level(s)
            s.probe[s.sensors + a][lane] = level
    discount, best = 1.0, -MAX_VALUE
    for half in range(2):
        for _ in range(BACKUP_STEPS // 2):
            advance_lanes(s, s.pace, discount)
            discount *= discount_over(s, s.pace)
        for lane in range(half, SIXTEEN, 2):
            found = return_of(s, lane, s.theta[0], discount)
            best = maximum(found, best)
    s.theta[0][s.next_backup] += s.backup_rate * (minimum(best, MAX_VALUE) - s.theta[0][s.next_backup])
