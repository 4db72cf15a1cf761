"""Baird's counterexample: off-policy linear TD diverges, and TDC and GTD2 do not.

There are seven states and no rewards, so every true value is 0. The policy that acts jumps to any
state with equal chance; the policy being evaluated always jumps to the last. TDC and GTD2 soon
remove the Bellman error. An offset common to all states hardly shows in it, and fades very slowly.
"""

import itertools

import numpy as np

from oaktd_fast import Config, ValueAgent

GAMMA = 0.99
FEATURES = np.column_stack([2 * np.eye(7), np.ones(7)])
FEATURES[6, 6:] = 1, 2


def errors(update: str, steps: int = 10_000) -> tuple[float, float]:
    """The root mean square over the states of the value error, and of the Bellman error."""
    config = Config.paper(features="linear", update=update, gamma=GAMMA, beta=0.005, correction_rate=10)
    agent = ValueAgent(8, config, theta=[1, 1, 1, 1, 1, 1, 10, 1])
    for state, following in itertools.pairwise(np.random.default_rng(0).integers(7, size=steps + 1)):
        agent.update(FEATURES[state], 0.0, FEATURES[following], False, rho=7.0 if following == 6 else 0.0)
    values = FEATURES @ agent.theta
    return np.sqrt(np.mean(values**2)), np.sqrt(np.mean((GAMMA * values[6] - values) ** 2))


if __name__ == "__main__":
    print("       value error  Bellman error")
    for name, (value, bellman) in {"start": errors("td", 0), **{u: errors(u) for u in ("td", "tdc", "gtd2")}}.items():
        print(f"{name:6}{value:12.3g}{bellman:15.3g}")
