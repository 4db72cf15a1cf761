"""The compiled loops that studies use for ValueAgent, against the Python loops that users call."""

import numpy as np
import pytest

from oaktd_fast import envs, evaluate, train
from oaktd_fast.envs.tasks import TASKS
from oaktd_fast.study import lookahead


@pytest.mark.parametrize(
    "task, settings",
    [
        ("PaperMountainCar-v0", {"features": "tiles"}),
        ("PaperAcrobot-v0", {}),
        ("PaperCartPole-v0", {"rule": "adaptive"}),
        ("PuddleWorld-v0", {"features": "dropout", "epsilon_decay": 0.99}),
    ],
)
def test_compiled_loops_equal_the_python_ones(task, settings):
    (slow, env), (fast, test_env) = (envs.paper_learner(task, 3, **settings) for _ in range(2))
    expected, found = [], []

    def in_python(agent, step):
        expected.append((step, list(evaluate(agent, test_env, 2, seed=9))))

    def compiled(agent, step):
        found.append((step, list(lookahead.evaluate(agent, TASKS[task], 2, 9))))

    history = train(slow, env, 2500, seed=5, callback=in_python, every=1000)
    lookahead.train(fast, TASKS[task], 2500, 5, compiled, 1000)
    assert len(history.returns) >= 2 and np.any(slow.theta)
    assert found == expected
    assert fast._encode() == slow._encode()
