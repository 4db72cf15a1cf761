"""A study file, checked in full and turned into runs."""

import contextlib
import dataclasses
import difflib
import hashlib
import json
import math
import os
import reprlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from oaktd_fast.agent import Agent
from oaktd_fast.config import Config, config_from
from oaktd_fast.core.planner_settings import Settings, settings_from
from oaktd_fast.envs.making import make
from oaktd_fast.envs.tasks import task_named
from oaktd_fast.planner import Planner
from oaktd_fast.study.fingerprint import fingerprint
from oaktd_fast.support.settings_file import as_choice, as_setting, read_toml
from oaktd_fast.value_agent import ValueAgent

MAX_RUNS = 100_000
MAX_TRIALS = 10_000
SEED_LIMIT = 1 << 31  # evaluation uses the seeds above this
MAX_REHEARSED = 10_000
SETTINGS = (*(field.name for field in dataclasses.fields(Config)), "rehearse", "horizon")
AGENTS = ("Agent", "Planner", "ValueAgent")

Table = dict[str, Any]


@dataclass(frozen=True)
class Protocol:
    """How every run of a study is trained and measured."""

    steps: int = 100_000
    evaluations: int = 10
    episodes: int = 10
    interference: bool = False


@dataclass(frozen=True)
class Run:
    """All that one result depends on. The method's name is not among it."""

    task: str
    agent: str
    config: Config | Settings
    seed: int
    protocol: Protocol
    code: str
    rehearse: int = 0

    def new_agent(self, env: Any) -> Agent | Planner | ValueAgent:
        if isinstance(self.config, Settings):
            return Planner(env.observation_space, env.action_space, self.seed, **dataclasses.asdict(self.config))
        if self.agent == "Agent":
            return Agent(env.observation_space, env.action_space, self.config, self.seed)
        model = task_named(self.task).model
        return ValueAgent(env.observation_space, self.config, self.seed, model=model, action_space=env.action_space)

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(dataclasses.asdict(self), sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cell:
    """One method on one task."""

    method: str
    task: str
    agent: str
    settings: Table
    search: Table
    trials: int

    def config(self) -> Config | Settings:
        if self.agent == "Planner":
            return settings_from(self.settings)
        settings = {name: value for name, value in self.settings.items() if name != "rehearse"}
        config = task_named(self.task).config(settings) if self.agent == "ValueAgent" else config_from(settings)
        if self.rehearse and not (self.agent == "Agent" and config.memory):
            raise ValueError("rehearse needs an Agent with a memory, such as memory = 10_000")
        return config

    @property
    def rehearse(self) -> int:
        return _count("rehearse", self.settings.get("rehearse", 0), 0, MAX_REHEARSED)

    def with_settings(self, settings: Mapping[str, Any]) -> "Cell":
        typed = {name: as_setting(name, value) for name, value in settings.items()}
        return dataclasses.replace(self, settings=self.settings | typed)

    def runs(self, seeds: Collection[int], protocol: Protocol) -> list[Run]:
        config, code = self.config(), fingerprint(self.task)
        return [Run(self.task, self.agent, config, seed, protocol, code, self.rehearse) for seed in seeds]


@dataclass(frozen=True)
class Study:
    cells: list[Cell]
    seeds: list[int]
    protocol: Protocol
    tuning_seeds: list[int]


@contextlib.contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def _table(value: Any, known: Collection[str], noun: str = "key") -> Table:
    if not isinstance(value, dict):
        raise ValueError(f"expected a table, not {reprlib.repr(value)}")
    for name in value:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1) or difflib.get_close_matches(name.lower(), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"expected one of {', '.join(known)}"
            raise ValueError(f"unknown {noun} {name!r}; {hint}")
    return value


def _count(name: str, value: Any, low: int, high: int) -> int:
    if type(value) is float and value.is_integer():  # 1e5 is a float in TOML
        value = int(value)
    if type(value) is not int or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {reprlib.repr(value)}")
    return value


def _seeds(value: Any, first: int = 0) -> list[int]:
    if not isinstance(value, list):
        return list(range(first, first + _count("seeds", value, 1, MAX_RUNS)))
    seeds = [_count("a seed", seed, 0, SEED_LIMIT - 1) for seed in value]
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be a count, or a list of different numbers, not {reprlib.repr(value)}")
    return seeds


def _protocol(top: Table) -> Protocol:
    steps = _count("steps", top.get("steps", Protocol.steps), 1, 10**10)
    evaluations = top.get("evaluations", min(Protocol.evaluations, steps))
    interference = top.get("interference", Protocol.interference)
    if not isinstance(interference, bool):
        raise ValueError(f"interference must be true or false, not {interference!r}")
    return Protocol(
        steps,
        _count("evaluations", evaluations, 1, min(steps, 1000)),
        _count("episodes", top.get("episodes", Protocol.episodes), 1, 10_000),
        interference,
    )


def _tasks(tasks: Any) -> list[str]:
    names = isinstance(tasks, list) and all(isinstance(task, str) and task.isprintable() for task in tasks)
    if not names or not tasks or len(set(tasks)) < len(tasks):
        raise ValueError(f'tasks must list different Gymnasium ids, as in ["CartPole-v1"], not {reprlib.repr(tasks)}')
    return tasks


def _check_range(cell: Cell, name: str, space: Any) -> None:
    if isinstance(space, list) and space:
        extremes = space
    elif isinstance(space, dict) and {"low", "high"} <= set(_table(space, ("low", "high", "log"))):
        extremes = low, high = [space["low"], space["high"]]
        if not all(type(end) in (int, float) and math.isfinite(end) for end in extremes) or low >= high:
            raise ValueError(f"low and high must be numbers, with low the smaller, not {low!r} and {high!r}")
        if not isinstance(log := space.get("log", False), bool) or (log and low <= 0):
            raise ValueError("log must be true or false, and true needs low above 0")
    else:
        raise ValueError(f"expected a list of choices or {{ low = 0.1, high = 1.0 }}, not {reprlib.repr(space)}")
    for value in extremes:
        cell.with_settings({name: value}).config()


def _cells(method: str, table: Any, tasks: list[str], trials: int) -> Iterator[Cell]:
    if not method.strip() or not method.isprintable() or len(method) > 60:
        raise ValueError("a method's name must be 1 to 60 printable characters")
    common = dict(_table(table, ("agent", "on", "search", "trials", *SETTINGS)))
    agent, on, search = common.pop("agent", "Agent"), common.pop("on", {}), common.pop("search", {})
    if (agent := as_choice(agent, AGENTS)) not in AGENTS:
        raise ValueError(f"agent must be 'Agent', 'Planner' or 'ValueAgent', not {agent!r}")
    trials = _count("trials", common.pop("trials", trials), 1, MAX_TRIALS)
    with _within("on"):
        _table(on, tasks, "task")
    with _within("search"):
        _table(search, SETTINGS)
    for task in tasks:
        with _within(f"on {task}"):
            own = dict(_table(on.get(task, {}), ("search", *SETTINGS)))
            own_search = _table(own.pop("search", {}), SETTINGS)
            cell = Cell(method, task, agent, {}, search | own_search, trials).with_settings(common | own)
            cell.config()
            for name, space in cell.search.items():
                with _within(f"search of {name}"):
                    _check_range(cell, name, space)
        yield cell


def read_study(path: str | os.PathLike[str]) -> Study:
    top = read_toml(path)
    with _within(os.fspath(path)):
        _table(top, ("tasks", "methods", "seeds", "tune", *(field.name for field in dataclasses.fields(Protocol))))
        protocol, seeds, tasks = _protocol(top), _seeds(top.get("seeds", 10)), _tasks(top.get("tasks"))
        methods = top.get("methods")
        if not isinstance(methods, dict) or not methods:
            raise ValueError("there must be a [methods.NAME] table for each method; an empty one means Config()")
        if (count := len(methods) * len(tasks) * len(seeds)) > MAX_RUNS:
            raise ValueError(f"that is {count:,} runs, over the limit of {MAX_RUNS:,}")
        with _within("tune"):
            tune = _table(top.get("tune", {}), ("trials", "seeds"))
            trials = _count("trials", tune.get("trials", 30), 1, MAX_TRIALS)
            tuning_seeds = _seeds(tune.get("seeds", 3), first=max(seeds) + 1)
            if shared := set(seeds) & set(tuning_seeds):
                raise ValueError(f"seed {min(shared)} is also one that the study reports on; tune on others")
        for task in tasks:
            fingerprint(task)
        cells: list[Cell] = []
        for method, table in methods.items():
            with _within(f"method {method!r}"):
                cells += _cells(method, table, tasks, trials)
        # Last, since it may compile. It finds what no seed would survive, and fills the cache before workers start.
        for cell in cells:
            with _within(f"method {cell.method!r} on {cell.task}"), make(cell.task) as env:
                if protocol.interference and cell.agent == "Planner":
                    raise ValueError("interference is measured on an Agent or a ValueAgent; set it to false")
                cell.runs(seeds[:1], protocol)[0].new_agent(env)
    return Study(cells, seeds, protocol, tuning_seeds)
