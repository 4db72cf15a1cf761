"""How well Planner learns, on seeds that no tuning used.

    python bench/planner/learning.py [--seeds 10] [--tasks NAME...] [few] [noise] [far] [long] [ablation]

few: the five tasks, at their steps. noise: at five times those, with noise of 1% of each sensor's spread.
far: tasks whose horizon is too short. long: the five at 100,000 steps. ablation: the parts of the value.
With no part named, it runs all. A score is the mean return of the greedy policy.
"""

import argparse
import contextlib
from unittest import mock

import numpy as np
import tasks

from oaktd_fast import Planner, evaluate, train
from oaktd_fast.core import planner_settings
from oaktd_fast.kernels.agent.features import attentive_features
from oaktd_fast.kernels.planner.value import find_features
from oaktd_fast.machine.kernel import State, kernel
from oaktd_fast.machine.parts import Part, Rule
from oaktd_fast.rules.planning import RULE

PLAIN = Part()


@PLAIN.on(find_features)
@kernel
def gaussian_features(s: State, slot: int) -> None:
    """With a sharpness of 0, attention is 1 / n everywhere. This takes it out."""
    attentive_features(s, slot)
    for i in range(s.n):
        s.phi[slot][i] *= s.n


PLAIN_RULE = Rule("planning-plain", [*RULE.parts, PLAIN])
FIXED = {"attention_rate": 0.0}
# Each has a rule, what differs in the settings of the value, and what differs in the constants.
VARIANTS = {
    "no value": (RULE, {"beta": 0.0}, {"backup_rate": 0.0, "curiosity": 0.0, "blind_curiosity": 0.0, "handover": 0.0}),
    "curiosity alone": (RULE, {"beta": 0.0}, {"backup_rate": 0.0}),
    "plain kernels": (PLAIN_RULE, FIXED | {"sharpness": 0.0, "width": 0.6}, {}),
    "no imagined steps": (RULE, {}, {"backup_rate": 0.0}),
    "fixed attention": (RULE, FIXED, {}),
    "Planner": (RULE, {}, {}),
}
ABLATED = "Pendulum-v1", "MountainCarContinuous-v0", "SwingUp", "Goal", "MountainCarContinuous-v0+2"


@contextlib.contextmanager
def variant(name):
    rule, settings, constants = VARIANTS[name]
    with (
        mock.patch.object(planner_settings, "RULE", rule),
        mock.patch.dict(planner_settings.VALUE_SETTINGS, settings),
        mock.patch.dict(rule.constants, constants),
    ):
        yield


def report(label, name, steps, seeds, noise=0.0) -> None:
    _, target, episodes = tasks.protocol(name)
    scores = []
    for seed in seeds:
        env = tasks.make(name, noise, seed)
        planner = Planner(env.observation_space, env.action_space, seed)
        train(planner, env, steps, seed)
        scores.append(evaluate(planner, env, episodes, tasks.TEST_SEED).mean())
    passed = f"{np.sum(np.array(scores) >= target)}/{len(scores)}"
    print(f"{label:18}{name:28}{steps:8,}{target:8}{min(scores):10.2f}{np.median(scores):10.2f}{passed:>8}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["few", "noise", "far", "long", "ablation"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--tasks", nargs="+")
    given = parser.parse_args()
    seeds = range(tasks.FIRST_SEED, tasks.FIRST_SEED + given.seeds)
    print(f"{'':46}{'steps':>8}{'target':>8}{'worst':>10}{'median':>10}{'pass':>8}")
    for part in given.parts:
        for name in given.tasks or {"far": tasks.FAR_SIGHTED, "ablation": ABLATED}.get(part, tasks.FIVE):
            steps = tasks.protocol(name)[0]
            if part == "ablation":
                for label in VARIANTS:
                    with variant(label):
                        report(label, name, steps, seeds)
            else:
                steps = {"few": steps, "far": steps, "noise": 5 * steps, "long": 100_000}[part]
                report(part, name, steps, seeds, 0.01 * (part == "noise"))


if __name__ == "__main__":
    main()
