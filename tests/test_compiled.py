import numpy as np
import pytest
from driving import OBS, state, trained
from numba import njit

from oaktd_fast import compiled


@njit
def run(handle, path, masks):
    actions = [compiled.start(handle, path[0])]
    for t in range(1, len(path)):
        if t % 20 == 0:
            compiled.end(handle, path[t], 1.0, t % 40 == 0)
            actions.append(compiled.start(handle, -path[t]))
        elif t % 2:
            actions.append(compiled.step(handle, path[t], path[t, actions[-1]]))
        else:
            actions.append(compiled.step(handle, path[t], -1.0, masks[t], t % 3))
    return actions, compiled.act(handle, path[0], masks[0])


def test_a_compiled_loop_learns_what_the_python_loop_does(agent):
    rng, twin = np.random.default_rng(0), trained()
    path, masks = rng.uniform(-1, 1, (500, 3)), 1 - np.eye(3)[rng.integers(3, size=500)]
    actions = [twin.start(path[0])]
    for t in range(1, len(path)):
        if t % 20 == 0:
            twin.end(path[t], 1.0, t % 40 == 0)
            actions.append(twin.start(-path[t]))
        elif t % 2:
            actions.append(twin.step(path[t], path[t, actions[-1]]))
        else:
            actions.append(twin.step(path[t], -1.0, mask=masks[t], applied=t % 3))
    assert run(compiled.handle(agent), path, masks) == (actions, twin.act(path[0], mask=masks[0]))
    assert state(agent) == state(twin)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"obs": np.zeros(2)}, "observation has the wrong length"),
        ({"obs": np.full(3, np.nan)}, "observation must be finite"),
        ({"reward": np.inf}, "reward"),
        ({"mask": np.ones(4)}, "mask has the wrong length"),
        ({"mask": np.zeros(3)}, "at least one"),
        ({"applied": 3}, "applied"),
    ],
)
def test_bad_input_is_refused(agent, bad, message):
    before, arguments = state(agent), {"obs": OBS, "reward": 0.0, "mask": np.ones(3), "applied": 0} | bad
    with pytest.raises(ValueError, match=message):
        compiled.step(compiled.handle(agent), *arguments.values())
    assert state(agent) == before
