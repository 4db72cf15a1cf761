"""Record sample checkpoints, pickles and dumps from the package on the path, with their answers.

    python tests/data/record.py tests/data/release-N

A released folder is never written again: it proves that users' files still open.
"""

import ctypes
import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import planned
import stored

from oaktd_fast import Agent, Config, Regulator, ValueAgent
from oaktd_fast.export import export_c, load_dump

SMALL = {"capacity": 16, "gamma": 0.9}
PAPER = {**SMALL, "sigma": 0.5, "mu1": 0.3, "beta": 0.2, "beta_decay": 0.9999}
CASES = {
    "default": (Agent, "plain", Config(capacity=24)),
    "float64": (Agent, "plain", Config(**SMALL, dtype="float64", lam=0.5)),
    "dict": (Agent, "dict", Config(**SMALL, memory=50)),
    "tuple": (Agent, "tuple", Config(**SMALL, additive=0, width=4)),
    "paper": (Agent, "bounded", Config.paper(**PAPER)),
    "relu-ald": (Agent, "plain", Config(**SMALL, features="relu", dictionary="ald")),
    "dropout": (Agent, "plain", Config(**SMALL, features="dropout")),
    "tiles": (Agent, "bounded", Config(gamma=0.9, features="tiles", tilings=4, tiles=3, tile_weights=128)),
    "value": (ValueAgent, "plain", Config(**SMALL)),
    "value-paper": (ValueAgent, "bounded", Config.paper(**PAPER, dictionary="ald")),
    "value-selective-etd": (
        ValueAgent,
        "bounded",
        Config.paper(**{**PAPER, "beta": 0.01}, features="selective", update="etd"),
    ),
    "value-kernel-gtd2": (ValueAgent, "dict", Config(**SMALL, features="kernel", update="gtd2", beta=0.1)),
    "value-linear-tdc": (ValueAgent, "tuple", Config(gamma=0.9, features="linear", update="tdc", beta=0.1)),
}
PICKLED = ("default", "value-paper")
DUMPED = {"default": "oaktd", "dict": "pump"}  # with their prefixes
# With the number of tanks, and whether their inflow is metered. The first is also pickled and dumped.
REGULATORS = {
    "regulator": (lambda: Regulator(0, 100, 60, limits=(5, 90), start=30), (1, False)),
    "regulator-2x2": (lambda: Regulator([0, 0], 100, [60, 60], effort=0.05, sensors=1, rate=25, start=30), (2, True)),
}
STEPS = 4010


def flat(space, obs):
    return np.asarray(stored.spaces.flatten(stored.SPACES[space][0], obs))


def compiled(learner, prefix):
    """A function that calls an export of `learner` by name, and one that gives its dump."""
    with tempfile.TemporaryDirectory() as folder:
        needs = export_c(learner, folder, prefix=prefix)
        subprocess.run(["gcc", "-O1", "-shared", "-fPIC", f"{prefix}.c", "-o", "c.so", "-lm"], cwd=folder, check=True)
        library = ctypes.CDLL(f"{folder}/c.so")
    struct, buffer = ctypes.create_string_buffer(needs.ram), ctypes.create_string_buffer(needs.dump)

    def call(name, *arguments):
        status = getattr(library, f"{prefix}_{name}")(struct, *arguments)
        assert name == "init" or status >= 0
        return status

    def dump():
        call("dump", buffer, ctypes.c_size_t(needs.dump))
        return buffer.raw

    call("init")
    return call, dump


def run_device(agent, space, prefix):
    """The dump of `agent`, exported, after it has learnt for a while longer in C."""
    call, dump = compiled(agent, prefix)
    real, cart = np.dtype(agent.config.dtype), stored.Cart(space, 4)
    actions = {"dict": [[-2], [0], [2]], "tuple": [0, 0, 1, 1, 2, 2]}.get(space, [0, 1, 2])
    for step in range(1010):
        if step % 20 == 0:
            action = call("start", flat(space, cart.jump()).astype(real).tobytes(), None)
        obs, reward = cart.step(actions[action])
        reward = np.ctypeslib.as_ctypes_type(real)(reward)
        action = call("step", flat(space, obs).astype(real).tobytes(), reward, None, -1)
    return dump()


def run_regulator(regulator, tanks):
    """Likewise, for a regulator of one tank."""
    (call, dump), output = compiled(regulator, "oaktd"), ctypes.c_float()

    def step(measured, setpoint, _):
        given = (np.float32(numbers).tobytes() for numbers in (measured, setpoint))
        call("step", *given, None, None, None, ctypes.byref(output))
        return output.value

    stored.regulate(step, tanks, 1010)
    return dump()


def record_regulators(folder):
    expected = {}
    for name, (make, plant) in REGULATORS.items():
        regulator, tanks, facts = make(), stored.Tanks(*plant, 0), {"learner": "Regulator", "plant": plant}
        regulator.names = {"measured": [f"niveau {i} (cm³)" for i in range(plant[0])]}
        stored.regulate(regulator.step, tanks, STEPS)
        regulator.save(path := folder / f"{name}.npz")
        expected[path.name] = facts | stored.conduct(lambda path=path: Regulator.load(path), plant)
        if plant[0] == 1:
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(regulator, 4))
            (path := folder / f"{name}.dump").write_bytes(run_regulator(regulator, tanks))
            load_dump(path).save(folder / f"{name}.dump.npz")
            expected[path.name] = facts | stored.conduct(lambda path=path: load_dump(path), plant)
    return expected


def record_planner(folder):
    """As a checkpoint, a pickle and a dump."""
    planner = planned.trained(planned.Mass(), 900, horizon=20, capacity=24)
    planner.names = {"applied": ["poussée"]}
    planner.save(folder / "planner.npz")
    (folder / "planner.pickle").write_bytes(pickle.dumps(planner, 4))
    (call, dump), env, action = compiled(planner, "oaktd"), planned.Mass(), ctypes.c_float()
    call("start", np.float32(env.reset(seed=1)[0]).tobytes(), ctypes.byref(action))
    for _ in range(8):
        obs, reward, *_ = env.step(np.float32([action.value]))
        call("step", np.float32(obs).tobytes(), ctypes.c_float(reward), None, ctypes.byref(action))
    (folder / "planner.dump").write_bytes(dump())
    (back := load_dump(folder / "planner.dump")).save(folder / "planner.dump.npz")
    return {"planner.npz": planned.conduct(planner), "planner.dump": planned.conduct(back)}


def observed(load, space):
    learner = load()
    said = {"learner": type(learner).__name__, "space": space, **stored.answers(learner, space)}
    return said | stored.going_on(load, space)


def record(folder):
    folder.mkdir(parents=True, exist_ok=True)
    expected = record_regulators(folder) | record_planner(folder)
    for name, (kind, space, config) in CASES.items():
        observations, actions = stored.SPACES[space]
        learner = Agent(observations, actions, config) if kind is Agent else ValueAgent(observations, config)
        (stored.control if kind is Agent else stored.watch)(learner, stored.Cart(space, 0), STEPS)
        if config.memory:
            learner.rehearse(205)
            learner.names = {"applied": ["poussée"]}
        learner.save(path := folder / f"{name}.npz")
        expected[path.name] = observed(lambda kind=kind, path=path: kind.load(path), space)
        if name in PICKLED:
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(learner, 4))
        if name in DUMPED:
            (path := folder / f"{name}.dump").write_bytes(run_device(learner, space, DUMPED[name]))
            load_dump(path).save(folder / f"{name}.dump.npz")  # which says what each byte of the dump means
            expected[path.name] = observed(lambda path=path: load_dump(path), space) | {"prefix": DUMPED[name]}
    lines = [f"{json.dumps(name)}: {json.dumps(case)}" for name, case in expected.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
