"""`oaktd study` and `oaktd tune`, run as a user runs them."""

import csv
import dataclasses
import json
import shutil
import sys
import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor

from oaktd_fast import Agent, Config, ValueAgent, envs, evaluate, train
from oaktd_fast.cli import main
from oaktd_fast.study import fingerprint, plan, runner, store, summary, workers
from oaktd_fast.study.crosstalk import crosstalk

ROOT = Path(__file__).parents[2]
SMALL = 'steps = 400\nseeds = 3\nevaluations = 2\nepisodes = 2\ntasks = ["CartPole-v1"]\n'
METHODS = "[methods.plain]\n[methods.small]\ncapacity = 8\n"


@pytest.fixture
def oaktd(tmp_path, capsys):
    """Runs a command on a study given as text. Returns its status, output and errors."""

    def call(text, *flags, command="study", out="out"):
        (tmp_path / "s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main([command, str(tmp_path / "s.toml"), "--out", str(tmp_path / out), *(flags or ("--jobs", "1"))])
        return status, *capsys.readouterr()

    return call


def curves(folder):
    return {(g.method, g.task): [result.curves for result in g.results] for g in store.load_groups(folder)}


def test_a_run_is_what_the_python_interface_gives(oaktd, tmp_path):
    assert oaktd(SMALL + METHODS)[0] == 0
    env = gymnasium.make("CartPole-v1")
    agent = Agent(env.observation_space, env.action_space, Config(capacity=8), seed=2)
    train(agent, env, 400, seed=2)
    found = curves(tmp_path / "out")["small", "CartPole-v1"][2]
    assert found["step"] == [200, 400] and found["centers"][-1] == len(agent.centers)
    assert found["return"][-1] == evaluate(agent, env, 2, seed=2 + 2**31).mean()


def test_a_value_agent_runs_with_its_tasks_settings_and_measuring_leaves_it_alone(oaktd, tmp_path):
    text = SMALL.replace("CartPole-v1", "PaperCartPole-v0") + "interference = true\n"
    status, out, _ = oaktd(text + '[methods.a]\nagent = "ValueAgent"\nbeta = 0.5\non.PaperCartPole-v0.beta = 2')
    agent, env = envs.paper_learner("PaperCartPole-v0", 1, beta=2)
    train(agent, env, 400, seed=1)
    found = curves(tmp_path / "out")["a", "PaperCartPole-v0"][1]
    assert status == 0 and "Harm share" in out
    assert found["return"][-1] == evaluate(agent, env, 2, seed=1 + 2**31).mean()
    assert found["benefit"][-1] == crosstalk(agent, env, 1 + 2**31 + 1)["benefit"] > 0


def test_crosstalk_by_hand():
    class TwoSteps(gymnasium.Env):
        def reset(self, *, seed=None, options=None):
            self.ended = False
            return [1.0, 0.0], {}

        def step(self, action):
            ended, self.ended = self.ended, True
            return [1.0, 1.0], 1.0 if ended else -3.0, ended, False, {}

    config = Config.paper(features="linear", gamma=0.5, beta=0.1)
    agent = ValueAgent(2, config, model=lambda state, action: (state, 0.0, True), action_space=1)
    # The returns are -2.5 and 1. The first update moves the second value to -0.3; the second moves the first to 0.1.
    expected = {"interference": (1.3**2 - 1 + 2.6**2 - 2.5**2) / 2, "benefit": 0, "overlap": 0.5**0.5, "sparsity": 0.25}
    assert crosstalk(agent, TwoSteps(), 0) == pytest.approx(expected)


def test_only_missing_damaged_and_changed_runs_are_repeated(oaktd, tmp_path):
    assert "6 runs to do" in oaktd(SMALL + METHODS)[2]
    first, files = curves(tmp_path / "out"), sorted((tmp_path / "out" / "results").iterdir())
    files[0].unlink()
    files[1].write_bytes(files[1].read_bytes()[:100])
    shutil.copy(files[3], files[2])
    assert "3 runs to do, 3 already" in oaktd(SMALL + METHODS)[2]
    assert curves(tmp_path / "out") == first
    for old, new, count in [
        ("plain", "renamed", 0),
        ("seeds = 3", "seeds = 4", 2),
        ("capacity = 8", "capacity = 8\ngamma = 0.5", 3),
        ("steps = 400", "steps = 402", 6),
        ("episodes = 2", "episodes = 1", 6),
        ("evaluations = 2", "evaluations = 1", 6),
    ]:
        assert oaktd((SMALL + METHODS).replace(old, new))[2].startswith(f"{count} runs to do"), new


def test_a_change_to_code_that_learns_changes_every_key(tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "oaktd_fast", tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(fingerprint, "_PACKAGE", package)
    monkeypatch.setattr(fingerprint, "_package_digest", fingerprint._package_digest.__wrapped__)

    def changes(name):
        before = fingerprint.fingerprint.__wrapped__("CartPole-v1")
        (package / name).write_text((package / name).read_text(encoding="utf-8") + "x = 1\n", encoding="utf-8")
        return fingerprint.fingerprint.__wrapped__("CartPole-v1") != before

    assert all(map(changes, ["kernels/agent/td.py", "rules/default.py", "envs/dynamics.py", "study/runner.py"]))
    assert not any(map(changes, ["plots/curve.py", "cli/study.py"]))
    assert fingerprint.fingerprint.__wrapped__("CartPole-v1") != fingerprint.fingerprint.__wrapped__("Acrobot-v1")


def test_a_worker_with_other_code_refuses_the_run():
    run = plan.Run("CartPole-v1", "Agent", Config(), 0, plan.Protocol(10, 1, 1), fingerprint.fingerprint("CartPole-v1"))
    assert isinstance(runner.perform(run), runner.Result)
    assert "code differs" in runner.perform(dataclasses.replace(run, code="other")).reason
    assert run.key != dataclasses.replace(run, code="other").key


@pytest.mark.parametrize(
    "task, jobs, reason", [("Raises", "1", "RuntimeError: the rig is on fire"), ("Dies", "2", "its process died")]
)
def test_a_failed_run_is_reported_and_loses_no_others(oaktd, tmp_path, task, jobs, reason):
    status, out, err = oaktd(SMALL.replace("CartPole-v1", f"study_plants:{task}-v0") + "[methods.a]", "--jobs", jobs)
    assert status == 1 and "2/3" in out
    assert err.count("failed:") == 1 and f"failed: a on study_plants:{task}-v0, seed 1: {reason}" in err
    assert len(list((tmp_path / "out" / "results").iterdir())) == 2


def test_an_interrupted_study_keeps_what_it_finished(oaktd):
    text = SMALL.replace("CartPole-v1", "study_plants:Interrupts-v0") + METHODS
    assert oaktd(text)[0] == 130
    assert "2 runs to do, 2 already" in oaktd(text.replace("seeds = 3", "seeds = [0, 2]"))[2]


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_and_never_sees_the_folder(oaktd, tmp_path, monkeypatch):
    import distributed

    text = SMALL.replace('"CartPole-v1"', '"CartPole-v1", "study_plants:Raises-v0"') + "interference = true\n" + METHODS
    local = oaktd(text)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path / "dask")}
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, processes=True, **options) as cluster:
        with monkeypatch.context() as patch:
            patch.setattr(workers, "WAIT_SECONDS", 1)
            assert "has no workers" in oaktd(text, "--scheduler", cluster.scheduler_address)[2]
        cluster.scale(2)
        cluster.wait_for_workers(2)
        # The workers stay in another directory, where this relative path means nothing.
        monkeypatch.chdir(tmp_path)
        assert main(["study", "s.toml", "--out", "remote", "--scheduler", cluster.scheduler_address]) == local[0] == 1
    assert curves(tmp_path / "remote") == curves(tmp_path / "out")
    assert (tmp_path / "remote" / "summary.csv").read_text() == (tmp_path / "out" / "summary.csv").read_text()


def test_the_interquartile_mean_and_its_interval():
    assert summary.estimate(np.array([-1e6, 0, 1, 2, 3, 10, 11, 1e9])).iqm == 4
    assert summary.estimate(np.full(5, 500.0)) == (500, 500, 500)
    assert np.isnan(summary.estimate(np.array([3.0]))[1:]).all()
    _, low, high = summary.estimate(np.random.default_rng(0).normal(size=(30, 150)))
    assert 0.85 < np.mean((low < 0) & (high > 0)) < 0.99


def test_names_stay_text(oaktd, tmp_path):
    names = ["=1+1", "../up", 'a, "b" | é']
    status, out, _ = oaktd(SMALL + "".join(f"[methods.{json.dumps(name)}]\n" for name in names))
    with open(tmp_path / "out" / "summary.csv", newline="", encoding="utf-8") as file:
        assert {row["method"] for row in csv.DictReader(file)} == {"'=1+1", *names[1:]}
    assert status == 0 and r"\| é" in out
    assert {path.name for path in tmp_path.iterdir()} == {"s.toml", "out"}


def test_files_from_windows_editors(oaktd):
    text = (SMALL + METHODS).replace("\n", "\r\n")
    assert oaktd(text.encode("utf-8-sig"))[:2] == oaktd(SMALL + METHODS)[:2]
    assert "save it again as UTF-8" in oaktd(text.encode("utf-16"))[2]


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("steps", "step", "did you mean 'steps'"),
        ("capacity", "Capacty", "method 'small': unknown key 'Capacty'; did you mean 'capacity'"),
        ("capacity = 8", "on.CartPole-v0.gamma = 0.5", "did you mean 'CartPole-v1'"),
        ("capacity = 8", "on.CartPole-v1 = 3", "expected a table"),
        ("capacity = 8", "capacity = 0", "capacity must be"),
        ("capacity = 8", 'update = "tdc"', "for ValueAgent only"),
        ("capacity = 8", 'agent = "ValueAgent"', "no model of 'CartPole-v1'"),
        ("capacity = 8", 'agent = "DQN"', "agent must be"),
        ("capacity = 8", "search.gamma = { low = 0.5, high = 2 }", "search of gamma: gamma must be"),
        ("capacity = 8", "search.gamma = { low = 0, high = 1, log = true }", "low above 0"),
        ("capacity = 8", "search.gamma = 0.5", "a list of choices"),
        ("capacity = 8", "[tune]\nseeds = [2, 9]", "seed 2 is also one that the study reports on"),
        ("CartPole-v1", "CartPool-v1", "cannot make the task 'CartPool-v1'"),
        ('["CartPole-v1"]', '"CartPole-v1"', "tasks must list"),
        ("seeds = 3", "seeds = [1, 1]", "different numbers"),
        ("seeds = 3", "seeds = true", "seeds must be a whole number"),
        ("seeds = 3", "seeds = 60000", "over the limit"),
        ("evaluations = 2", "evaluations = 401", "from 1 to 400"),
        ("small", '"a\\nb"', "printable"),
        (METHODS, "", "[methods.NAME]"),
    ],
)
def test_a_bad_study_gets_one_line_and_writes_nothing(oaktd, tmp_path, old, new, cause):
    status, _, err = oaktd((SMALL + METHODS).replace(old, new))
    assert status == 2 and cause in err and err.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "content, cause", [("{}", "not written by"), ('{"format": "oaktd-study", "version": 2}', "upgrade")]
)
def test_a_foreign_or_newer_index_is_left_alone(oaktd, tmp_path, content, cause):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "study.json").write_text(content)
    assert cause in oaktd(SMALL + METHODS)[2]
    assert (tmp_path / "out" / "study.json").read_text() == content


@pytest.mark.parametrize(
    "command, module, extra, flags",
    [
        ("study", "joblib", "study", ()),
        ("tune", "optuna", "tune", ()),
        ("study", "distributed", "cluster", ("--scheduler", "x")),
    ],
)
def test_a_missing_extra_says_what_to_install(oaktd, monkeypatch, command, module, extra, flags):
    monkeypatch.setitem(sys.modules, module, None)
    status, _, err = oaktd(SMALL + METHODS, *flags, command=command)
    assert status == 2 and f'pip install ".[{extra}]"' in err and err.count("\n") == 1


def test_a_folder_of_version_1_is_still_read():
    folder = ROOT / "tests" / "data" / "study-v1"
    assert summary.as_csv(store.load_groups(folder)) == (folder / "summary.csv").read_text(encoding="utf-8")


def test_a_study_goes_on_in_a_folder_of_version_1_and_keeps_its_results(oaktd, tmp_path):
    old = ROOT / "tests" / "data" / "study-v1"
    shutil.copytree(old, tmp_path / "out")
    assert oaktd(SMALL + METHODS)[0] == 0
    assert oaktd(SMALL + METHODS)[2].startswith("0 runs to do")
    for path in (old / "results").iterdir():
        assert (tmp_path / "out" / "results" / path.name).read_bytes() == path.read_bytes()


def test_a_method_can_rehearse(oaktd, tmp_path):
    assert "needs an Agent with a memory" in oaktd(SMALL + "[methods.a]\nrehearse = 2")[2]
    assert oaktd(SMALL + "[methods.a]\nmemory = 99\nrehearse = 2")[0] == 0
    agent, env = Agent(4, 2, Config(memory=99)), gymnasium.make("CartPole-v1")
    train(agent, env, 400, seed=0, rehearse=2)
    curves = store.load_groups(tmp_path / "out")[0].results[0].curves
    assert curves["return"][-1] == evaluate(agent, env, 2, plan.SEED_LIMIT).mean()


@pytest.mark.parametrize("path", sorted([*ROOT.glob("bench/paper/*.toml"), ROOT / "examples" / "study.toml"]), ids=str)
def test_the_shipped_studies_are_valid(path):
    assert plan.read_study(path).cells


SEARCH = """
tasks = ["PaperCartPole-v0"]
steps = 600
seeds = 2
episodes = 3
evaluations = 2
tune = { trials = 6, seeds = [7, 8] }
[methods.'k "é"']
agent = "ValueAgent"
features = "kernel"
search = { beta = { low = 0.01, high = 0.5, log = true }, capacity = { low = 2, high = 50 }, sigma = [0.1, 0.5] }
"""


def test_tuning_picks_the_best_trial_and_reports_on_other_seeds(oaktd, tmp_path):
    status, out, _ = oaktd(SEARCH, command="tune")
    assert status == 0 and "(untuned)" in out
    records = {path.stem: json.loads(path.read_text()) for path in (tmp_path / "out" / "results").iterdir()}
    reported = [
        key for group in json.loads((tmp_path / "out" / "study.json").read_text())["groups"] for key in group["runs"]
    ]
    assert {records[key]["run"]["seed"] for key in reported} == {0, 1}
    scores = {}
    for record in (record for key, record in records.items() if key not in reported):
        assert record["run"]["seed"] in (7, 8)
        beta = record["run"]["config"]["beta"]
        scores[beta] = scores.get(beta, 0) + record["curves"]["return"][-1]
    tuned = (tmp_path / "out" / "tuned.toml").read_text(encoding="utf-8")
    assert len(set(scores.values())) > 2
    assert tomllib.loads(tuned)["methods"]['k "é"']["on"]["PaperCartPole-v0"]["beta"] == max(scores, key=scores.get)
    assert oaktd(SEARCH, command="tune")[1] == out
    assert oaktd(tuned)[2].startswith("0 runs to do")
    assert len(list((tmp_path / "out" / "results").iterdir())) == len(records)


def test_tuning_says_when_there_is_nothing_to_find(oaktd):
    assert "nothing to search" in oaktd(SMALL + METHODS, command="tune")[2]
    status, _, err = oaktd(SEARCH.replace("low = 0.01, high = 0.5", "low = 900, high = 1000"), command="tune")
    assert status == 2 and "every trial" in err and "diverged" in err


OWN_TASK = {
    "own_task.py": """import functools, gymnasium, numpy
def plant(shape, table, names):
    import own_parts.wrapping
    return own_parts.wrapping.Scaled(gymnasium.make("CartPole-v1"))
class Opaque: pass
kwargs = {"shape": [lambda x: x, functools.partial(max, 1), Opaque()], "table": numpy.ones(5000), "names": set("abcde")}
gymnasium.register("Own-v0", plant, kwargs=kwargs)
""",
    "own_parts/wrapping.py": """import gymnasium
from .gains import GAIN
class Scaled(gymnasium.RewardWrapper):
    def reward(self, reward): return GAIN * reward
""",
    "own_parts/gains.py": "GAIN = 2\n",
    "own_parts/notes.py": "",
}


def test_a_task_of_ones_own_runs_on_workers_resumes_and_runs_again_once_edited(oaktd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    get_reusable_executor().shutdown()  # the workers of earlier tests began in another folder
    (tmp_path / "own_parts").mkdir()
    for name, text in OWN_TASK.items():
        (tmp_path / name).write_text(text)
    text = 'steps = 20\nseeds = 2\nepisodes = 1\ntasks = ["own_task:Own-v0"]\n[methods.a]\nagent = "AGENT"'
    digest = fingerprint.fingerprint.__wrapped__
    status, _, err = oaktd(text, "--jobs", "2")  # a worker refuses a run unless its own digest is the same
    assert status == 0, err
    assert oaktd(text)[2].startswith("0 runs to do")
    for name, source in OWN_TASK.items():
        before = digest("own_task:Own-v0")
        (tmp_path / name).write_text(source + "x = 1\n")
        assert (digest("own_task:Own-v0") != before) == ("notes" not in name)
    before = digest("own_task:Own-v0")
    gymnasium.spec("Own-v0").kwargs["table"][2500] = 2  # where repr shows dots
    assert digest("own_task:Own-v0") != before
