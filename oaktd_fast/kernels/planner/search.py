"""One improvement of the plan: 16 rollouts through the model, and a Riccati sweep along the best.

Sampling alone cannot balance a pole, and iLQR alone stays in the valley where it starts, so the lanes hold both.
A rollout's merit is a mixture of its n-step returns, sum(gamma^t r_t) + gamma^n V(x_n): at the horizon, and at
looks on the way. The looks are at fixed times, which come nearer. A plan that is judged only a horizon from now
can put off arriving for ever.
"""

from oaktd_fast.kernels.agent.scaling import widened
from oaktd_fast.kernels.planner.pace import discount_over, ticks_in
from oaktd_fast.kernels.planner.readings import STATES
from oaktd_fast.kernels.planner.riccati import MAX_COST, MAX_GAIN, add_hazard_slope, back_up, linearise
from oaktd_fast.kernels.planner.rollouts import advance_lanes, random_level, return_of, start_lanes
from oaktd_fast.kernels.planner.value import trust
from oaktd_fast.kernels.rng import uniform
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, constant, scratch, setting, state
from oaktd_fast.machine.simd import SIXTEEN, clip, exceeds, load_sixteen, store

# Lanes 0 to 5 search along the last Riccati step. Those from FIRST_RANDOM on hold a random action for a while,
# from the start or, from FIRST_LATE on, from a later time.
STEP_SIZES = 1.0, 0.5, 0.2, 0.05, 0.0, 2.0
HOME, IDLE, FIRST_RANDOM, FIRST_LATE = 6, 7, 8, 12
HOME_PERIOD = 48  # backups that make one home policy
LOOK_PERIOD = 16  # steps of the plan
LEAST_SHARE = 0.02  # a look that takes less is not worth its time
GAINS = (-MAX_GAIN, MAX_GAIN)

PART = Part(
    horizon=setting("int"),
    handover=constant(0.5, limits=(0, 1)),  # the share of the remaining merit that a look takes
    gain_rows=setting("int", value=lambda plan: plan.horizon * plan.actuators),
    path_rows=setting("int", value=lambda plan: plan.horizon * plan.inputs),
    step_size=setting("short", SIXTEEN, value=STEP_SIZES + (0.0,) * (SIXTEEN - len(STEP_SIZES))),
    follows_plan=setting("short", SIXTEEN, value=[lane not in (HOME, IDLE, FIRST_RANDOM) for lane in range(SIXTEEN)]),
    goes_home=setting("short", SIXTEEN, value=[lane in (HOME, FIRST_RANDOM) for lane in range(SIXTEEN)]),
    clock=state("int", limits=(0, LOOK_PERIOD - 1)),  # steps of the plan since the last look
    plan=state("short", "horizon", "inputs", limits=STATES),  # (x, u) at each time
    plan_gains=state("short", "gain_rows", SIXTEEN, limits=GAINS),
    # The home policy is an LQR about the mean state. The next one is drafted a backup at a time.
    home_gains=state("short", "actuators", SIXTEEN, limits=GAINS),
    home_cost=state("short", "sensors", SIXTEEN, limits=(-MAX_COST, MAX_COST)),
    draft_gains=scratch("short", "actuators", SIXTEEN),
    cost_to_go=scratch("short", "sensors", SIXTEEN),
    hold_from=scratch("short", SIXTEEN),
    hold_until=scratch("short", SIXTEEN),
    held=scratch("short", "actuators", SIXTEEN),
    paths=scratch("short", "path_rows", SIXTEEN),  # (x, u) at each time, by lane
    merit=scratch("short", SIXTEEN),
)


@PART.on(widened)
@kernel
def shrink_plan(s: State, k: int, factor: float, shift: float) -> None:
    for t in range(s.horizon):
        s.plan[t][k] *= factor


@kernel
def improve_home(s: State) -> None:
    linearise(s, s.mean_state, s.pace)
    store(s.cost_slope, 0, load_sixteen(s.zeros, 0))
    back_up(s, s.mean_state, s.pace, s.home_cost, s.draft_gains, 0)
    if s.steps % HOME_PERIOD == 0:
        for a in range(s.actuators):
            store(s.home_gains[a], 0, load_sixteen(s.draft_gains[a], 0))
        for k in range(s.sensors):
            store(s.home_cost[k], 0, load_sixteen(s.zeros, 0))


@kernel
def short_time(s: State) -> float:
    """A random time within the horizon, more often a short one."""
    share = uniform(s)
    return share * share * s.horizon


@kernel
def draw_holds(s: State) -> None:
    for lane in range(FIRST_RANDOM, SIXTEEN):
        start = short_time(s) if lane >= FIRST_LATE else 0.0
        length = 1.0 + short_time(s)
        s.hold_from[lane], s.hold_until[lane] = start, start + length
        for a in range(s.actuators):
            level = random_level(s)
            s.held[a][lane] = level


@kernel
def steer_lanes(s: State, t: int, planned: int) -> None:
    """Put each lane's action for time t in `probe`. `planned` is that time in the last plan."""
    point, middle = s.plan[planned], t + 0.5
    holding = exceeds(middle, load_sixteen(s.hold_from, 0)) * exceeds(load_sixteen(s.hold_until, 0), middle)
    for a in range(s.actuators):
        gains = s.plan_gains[planned * s.actuators + a]
        action = load_sixteen(s.step_size, 0) * gains[s.inputs] + point[s.sensors + a]
        homing = load_sixteen(s.zeros, 0) + s.mean_state[s.sensors + a]
        for k in range(s.sensors):
            x = load_sixteen(s.probe[k], 0)
            action += (x - point[k]) * gains[k]
            homing += (x - s.mean_state[k]) * s.home_gains[a][k]
        action = clip(action * load_sixteen(s.follows_plan, 0) + homing * load_sixteen(s.goes_home, 0), 1.0)
        store(s.probe[s.sensors + a], 0, action + (load_sixteen(s.held[a], 0) - action) * holding)


@kernel
def share_at(s: State, t: int) -> float:
    """How much of the remaining merit goes to the return that ends at time t."""
    if t == s.horizon:
        return 1.0
    share = s.handover * trust(s) if (t + s.clock) % LOOK_PERIOD == 0 else 0.0
    return share if share > LEAST_SHARE else 0.0


@kernel
def roll_out(s: State, shift: int) -> int:
    """Run all lanes from `here`, which is `shift` steps into the last plan. Return the best."""
    start_lanes(s, s.here)
    store(s.merit, 0, load_sixteen(s.zeros, 0))
    discount, left = 1.0, 1.0
    for t in range(s.horizon):
        steer_lanes(s, t, min(t + shift, s.horizon - 1))
        for i in range(s.inputs):
            store(s.paths[t * s.inputs + i], 0, load_sixteen(s.probe[i], 0))
        advance_lanes(s, ticks_in(s, t), discount)
        discount *= discount_over(s, ticks_in(s, t))
        share = left * share_at(s, t + 1)
        left -= share
        for lane in range(SIXTEEN if share > 0.0 else 0):
            found = return_of(s, lane, s.worth, discount)
            s.merit[lane] += share * found
    best = int(IDLE)
    for lane in range(SIXTEEN):
        if s.merit[lane] > s.merit[best]:
            best = lane
    return best


@kernel
def sweep(s: State, lane: int) -> None:
    """Make a lane's path the plan, with the gains of one backward pass. The value is too rough to give a gradient."""
    for k in range(s.sensors):
        store(s.cost_to_go[k], 0, load_sixteen(s.unit[k], 0) * s.curvature[k])
    for t in range(s.horizon - 1, -1, -1):
        kept = 1.0 - share_at(s, t + 1)
        for k in range(s.sensors):
            s.cost_to_go[k][s.inputs] *= kept  # and not the curvature, which keeps the feedback firm
        for i in range(s.inputs):
            s.plan[t][i] = s.paths[t * s.inputs + i][lane]
        linearise(s, s.plan[t], ticks_in(s, t))
        add_hazard_slope(s, s.plan[t], ticks_in(s, t))
        back_up(s, s.plan[t], ticks_in(s, t), s.cost_to_go, s.plan_gains, t * s.actuators)


@kernel
def improve_plan(s: State, ticks_gone: int) -> None:
    """`ticks_gone` since the last improvement is 0 or 1."""
    s.phase += ticks_gone
    shift = int(s.phase >= s.pace)
    if shift:
        s.phase, s.clock = 0, (s.clock + 1) % LOOK_PERIOD
    draw_holds(s)
    best = roll_out(s, shift)
    sweep(s, best)
