"""Analytical redundancy: whether the sensors still answer each other and the actions as they did.

A linear model predicts each sensor's change from all readings x and the action a:

    x'[k] - x[k] = response[k] . (x, one_hot(a)) + residual

It is fitted by normalised LMS with Huber's clipping, and the restore point has a copy. A fault whose readings stay
plausible, such as a reversed sign, shows in the copy's residuals. It has ended once those are small again, or clearly
smaller than those of the model that has followed the fault. Nothing but recovery reads the model.

Sizes are in the model's units, in which each sensor's range is about 1.
"""

from oaktd_fast.kernels.agent.glitches import HUGE, TINY
from oaktd_fast.kernels.agent.habits import WINDOW
from oaktd_fast.kernels.agent.rows import copy
from oaktd_fast.machine.kernel import Row, State, kernel
from oaktd_fast.machine.parts import Part, scratch, setting, state
from oaktd_fast.machine.simd import clip, magnitude, maximum, minimum

MOST_RELATED = 32  # sensors. With more there is no model, whose cost grows with their square
CHECK_PERIOD = 8  # updates
FRAME_SLACK = 2.0  # the factor by which a range may differ from the model's unit before that is renewed
FRAME_REACH = 8.0  # at which a reading is clipped
MODEL_RATE = 0.05
LEAST_POWER = 0.01  # of the readings, in the step's divisor
MAX_RESPONSE = 1e3
OUTLIER = 3.0  # times the usual size, from which one is unusual
FIRST_SIZE, LEAST_SIZE = 0.1, 1e-5
PREDICTABLE = 0.5  # of a sensor's usual change, which its usual residual must be under. A setpoint's is not
MODEL_SLACK = 0.1  # of its mean change in its quickest window, which a residual may have besides
SHORT_MEMORY, LONG_MEMORY = 16.0, 64.0  # checks

_SIZES = (0, 2 * FRAME_REACH)
_MODEL = {
    "response": state("wide", "related", "terms", limits=(-MAX_RESPONSE, MAX_RESPONSE)),
    "usual_change": state("wide", "related", limits=_SIZES),
    "usual_residual": state("wide", "related", limits=_SIZES),
    "operating_point": state("wide", "related", limits=(-2 * FRAME_REACH, 2 * FRAME_REACH)),  # the mean reading
    "scatter": state("wide", "related", limits=_SIZES),  # the usual distance from it
}
PART = Part(
    related=setting("int", value=lambda plan: plan.sensors * (plan.restores and plan.sensors <= MOST_RELATED)),
    terms=setting("int", value=lambda plan: plan.related + plan.actions),
    frame_low=state("wide", "related"),
    frame_scale=state("wide", "related", limits=(0, 2 / TINY)),  # 1 over the unit; 0 until there is a range
    **_MODEL,
    **{f"kept_{name}": field for name, field in _MODEL.items()},
    # Since the copy was made, it has been refuted, a sensor that it predicts has jumped, or an episode has terminated.
    suspected=state("flag"),
    failed=state("flag"),  # the copy has failed a check in this window
    misfit=state("wide", "related", limits=(0, 1)),  # the share of recent checks that the copy failed
    lead=state("wide", limits=(-MOST_RELATED, MOST_RELATED)),  # the sensors that it predicts better, less those worse
    regressors=scratch("wide", "related"),
)


@kernel
def in_frame(s: State, k: int, reading: float) -> float:
    scale = s.frame_scale[k]
    return clip((clip(reading, HUGE) - s.frame_low[k]) * scale - 0.5, FRAME_REACH) if scale > 0.0 else 0.0


@kernel
def follow_size(usual: float, size: float) -> float:
    """A running mean that one knock hardly moves."""
    return usual + (minimum(size, minimum(OUTLIER * usual + LEAST_SIZE, FRAME_REACH)) - usual) / LONG_MEMORY


@kernel
def is_predicted(s: State, k: int) -> bool:
    return s.kept_usual_residual[k] < PREDICTABLE * s.kept_usual_change[k]


@kernel
def vote(s: State, k: int, residual: float, kept_residual: float) -> float:
    """Count a check by the residuals' sizes. Return 1 if the copy did clearly better, and -1 if clearly worse."""
    quickest = minimum(s.kept_most_jitter[k] / WINDOW * s.frame_scale[k], FRAME_REACH)
    tolerance = OUTLIER * s.kept_usual_residual[k] + MODEL_SLACK * quickest
    if kept_residual > tolerance:
        s.failed = 1
    s.misfit[k] += (1.0 * (kept_residual > tolerance) - s.misfit[k]) / SHORT_MEMORY
    better = residual > maximum(OUTLIER * kept_residual, tolerance)
    return 1.0 * better - 1.0 * (kept_residual > maximum(OUTLIER * residual, tolerance))


@kernel
def take_regressors(s: State) -> tuple[float, bool]:
    """Put the last reading in the model's units. Return its power, and whether the copy was fitted near it."""
    power, familiar = LEAST_POWER, True
    for k in range(s.related):
        x = s.regressors[k] = in_frame(s, k, s.last_reading[k])
        power += x * x
        familiar &= magnitude(x - s.kept_operating_point[k]) <= OUTLIER * s.kept_scatter[k] + LEAST_SIZE
        s.scatter[k] = follow_size(s.scatter[k], magnitude(x - s.operating_point[k]))
        s.operating_point[k] += (x - s.operating_point[k]) / SHORT_MEMORY
    return power, familiar


@kernel
def check_consistency(s: State, reading: Row, action: int) -> None:
    """Test both models on the step from the last reading to this one, and then fit the live one to it.

    At another operating point a sound plant fails the copy too, so a check there counts only under suspicion.
    """
    power, familiar = take_regressors(s)
    x, rate, votes, column = s.regressors, MODEL_RATE / power, 0.0, s.related + action
    for k in range(s.related):
        model, kept, change = s.response[k], s.kept_response[k], in_frame(s, k, reading[k]) - x[k]
        residual, kept_residual = change - model[column], change - kept[column]
        for j in range(s.related):
            residual -= model[j] * x[j]
            kept_residual -= kept[j] * x[j]
        if (familiar or s.suspected) and is_predicted(s, k):
            votes += vote(s, k, magnitude(residual), magnitude(kept_residual))
        else:
            s.misfit[k] -= s.misfit[k] / LONG_MEMORY
        s.usual_change[k] = follow_size(s.usual_change[k], magnitude(change))
        s.usual_residual[k] = follow_size(s.usual_residual[k], magnitude(residual))
        error = clip(residual, OUTLIER * s.usual_residual[k])
        model[column] = clip(model[column] + MODEL_RATE * error, MAX_RESPONSE)
        for j in range(s.related):
            model[j] = clip(model[j] + rate * error * x[j], MAX_RESPONSE)
    s.lead += (votes - s.lead) / SHORT_MEMORY


@kernel
def close_window(s: State) -> None:
    s.failed = 0
    for k in range(s.related):
        if is_predicted(s, k) and s.jump[k] > OUTLIER * s.kept_most_jitter[k] / WINDOW:
            s.suspected = 1


@kernel
def reframe(s: State) -> None:
    """Give a sensor whose range has changed much a new unit. No prediction is trusted until it has been right again."""
    for k in range(s.related):
        if s.inverse_span[k] > 0.0 and not 1.0 / FRAME_SLACK < s.frame_scale[k] / s.inverse_span[k] < FRAME_SLACK:
            s.frame_low[k], s.frame_scale[k], s.usual_change[k] = s.low[k], s.inverse_span[k], FIRST_SIZE
            for j in range(s.related):
                s.response[j][k], s.usual_residual[j] = 0.0, maximum(s.usual_residual[j], s.usual_change[j])
            for j in range(s.terms):
                s.response[k][j] = 0.0


@kernel
def keep_model(s: State) -> None:
    reframe(s)
    for k in range(s.related):
        copy(s.kept_response[k], s.response[k], s.terms)
        s.kept_usual_change[k], s.kept_usual_residual[k] = s.usual_change[k], s.usual_residual[k]
        s.kept_operating_point[k], s.kept_scatter[k], s.misfit[k] = s.operating_point[k], s.scatter[k], 0.0
    s.lead, s.suspected = 0.0, 0


@kernel
def revert_model(s: State) -> None:
    """The misfit stays, so that no restore point is made if the fault goes on."""
    for k in range(s.related):
        copy(s.response[k], s.kept_response[k], s.terms)
        s.usual_change[k], s.usual_residual[k] = s.kept_usual_change[k], s.kept_usual_residual[k]
        s.operating_point[k], s.scatter[k] = s.kept_operating_point[k], s.kept_scatter[k]
    s.lead = 0.0
