"""The state, from the model's prediction and the reading: x = predicted + gain (measured - predicted).

Each sensor's gain moves until its innovations are about uncorrelated, as those of a Kalman filter are. The model is
fitted from this estimate: noise in its inputs would bias it, the more so the better the plant is held still.
"""

from oaktd_fast.kernels.agent.scaling import widened
from oaktd_fast.kernels.planner.model import predict, probe_at
from oaktd_fast.kernels.planner.readings import STATES
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, scratch, state
from oaktd_fast.machine.simd import SIXTEEN, clip, magnitude, maximum, minimum

LEAST_GAIN = 0.2
GAIN_RISE, GAIN_FALL = 0.014, 0.01  # so the gain stays at 1 unless innovations alternate 58% of the time
NOISE_RATE = 0.02
NOISE_BAND = 3.0  # median innovations; one far beyond this is the model's error, and passes whole
MAX_INNOVATION = 2.0

PART = Part(
    here=state("short", SIXTEEN, limits=STATES),  # the last state, and the action that was taken there
    filter_gain=state("short", "sensors", start=1, limits=(0, 1)),
    innovation=state("short", "sensors", limits=STATES),
    noise=state("short", "sensors", limits=(0, 4)),  # the median size of an innovation
    predicted_reward=scratch("wide"),
    reward_at_mean=scratch("wide"),  # that of the same action at the mean state
)


@PART.on(widened)
@kernel
def shrink_estimate(s: State, k: int, factor: float, shift: float) -> None:
    s.here[k] *= factor
    s.innovation[k] *= factor
    s.noise[k] *= factor


@kernel
def foresee(s: State) -> None:
    """Predict the outcome of `here`."""
    probe_at(s, s.here)
    for k in range(s.sensors):
        s.probe[k][1] = s.mean_state[k]
    predict(s, 1.0)
    for k in range(s.sensors):
        s.predicted[k] = clip(s.here[k] + s.outcome[k][0], 2.0)
    s.predicted_reward, s.reward_at_mean = s.outcome[s.sensors][0], s.outcome[s.sensors][1]


@kernel
def tune_filter(s: State, k: int, innovation: float) -> None:
    """Innovations that alternate show noise, and those that persist show a model that lags."""
    drift = GAIN_RISE if innovation * s.innovation[k] >= 0.0 else -GAIN_FALL
    s.filter_gain[k] = minimum(maximum(s.filter_gain[k] + drift, LEAST_GAIN), 1.0)
    s.innovation[k] = innovation
    size = magnitude(innovation)
    s.noise[k] = s.noise[k] * (1.0 + (NOISE_RATE if size > s.noise[k] else -NOISE_RATE)) if s.noise[k] > 1e-9 else size


@kernel
def filter_state(s: State, foreseen: bool, learns: bool) -> None:
    """Move `here` to the new state."""
    for k in range(s.sensors):
        innovation = clip(s.measured[k] - s.predicted[k], MAX_INNOVATION) if foreseen else 0.0
        band = NOISE_BAND * s.noise[k]
        withheld = (1.0 - s.filter_gain[k]) * band * band / (band * band + innovation * innovation + 1e-30)
        s.here[k] = s.measured[k] - withheld * innovation
        if s.learning and learns and foreseen:
            tune_filter(s, k, innovation)
