"""`oaktd train`, `eval` and `info`, and settings files."""

import dataclasses
import errno
import os
import re
import signal
import subprocess
import sys
import tomllib

import gymnasium
import numpy as np
import pytest
from driving import Scripted, environment, state

from oaktd_fast import Agent, Config, Regulator, ValueAgent, evaluate, plots, train
from oaktd_fast.cli import main, run_directory
from oaktd_fast.support.extras import MissingExtra
from oaktd_fast.support.settings_file import read_toml

TRAIN = "train CartPole-v1 --steps 300 --episodes 2"
learning_curve = plots.learning_curve


@pytest.fixture
def register(monkeypatch):
    def add(limit=None, **options):
        spec = gymnasium.envs.registration.EnvSpec("Toy-v0", lambda: Scripted(**options), max_episode_steps=limit)
        monkeypatch.setitem(gymnasium.registry, "Toy-v0", spec)

    return add


def curve():
    return np.loadtxt("run/curve.csv", delimiter=",", skiprows=1, ndmin=2)


def after_150_steps():
    """The state of an agent that has been through 15 episodes, and has begun the next."""
    agent, env = Agent(3, 3), gymnasium.wrappers.TimeLimit(Scripted(), 10)
    train(agent, env, 150, seed=0)
    agent.start(env.reset()[0])
    return state(agent)


def files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def test_train_writes_a_run_that_eval_scores_alike(oaktd, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(plots, "learning_curve", learning_curve)
    score = oaktd(f"{TRAIN} --seed 4 --out run")
    assert "300/300" in oaktd.err
    written = files(tmp_path / "run")
    assert sorted(written) == ["agent.npz", "curve.csv", "curve.png"]
    assert written["curve.csv"].startswith(b"step,return,length\n")
    assert written["curve.png"].startswith(b"\x89PNG")
    steps, returns, lengths = curve().T
    assert (steps.tolist(), returns.tolist()) == (lengths.cumsum().tolist(), lengths.tolist())
    mean = evaluate(Agent.load("run/agent.npz"), gymnasium.make("CartPole-v1"), 2, seed=5).mean()
    assert re.fullmatch(rf"mean return {mean:g} \(.*\)\n", score)
    for path in ("run", "run/agent.npz"):
        assert oaktd(f"eval {path} CartPole-v1 --episodes 2 --seed 5") == score
    assert oaktd(f"{TRAIN} --seed 4 --no-progress") == score
    assert oaktd.err == ""


def test_without_matplotlib_there_is_no_picture_and_no_stale_one(oaktd, tmp_path, monkeypatch):
    def missing(*_, **__):
        raise MissingExtra("this needs matplotlib")

    monkeypatch.setattr(plots, "learning_curve", missing)
    (tmp_path / "curve.png").touch()
    oaktd(f"{TRAIN} --out .")
    assert sorted(os.listdir()) == ["agent.npz", "curve.csv"]
    assert "needs matplotlib" in oaktd.err


def test_resume_continues_the_agent_and_the_curve(oaktd):
    oaktd(f"{TRAIN} --out run --capacity 32")
    first, steps = curve(), Agent.load("run/agent.npz").steps
    oaktd(f"{TRAIN} --out run --resume")
    oaktd(f"{TRAIN} --out run --resume --capacity 32")
    agent, whole = Agent.load("run/agent.npz"), curve()
    assert agent.config == Config(capacity=32)
    assert steps + 500 < agent.steps <= 900
    assert whole[: len(first)].tolist() == first.tolist()
    assert (np.diff(whole[:, 0]) > 0).all()
    assert len(whole) > len(first)


def test_an_earlier_run_is_replaced_only_on_request(oaktd, tmp_path):
    oaktd(f"{TRAIN} --out run --capacity 32")
    before = files(tmp_path / "run")
    for command, message in [
        (f"{TRAIN} --out run", "add --resume"),
        (f"{TRAIN} --out run --resume --overwrite", "not both"),
        (f"{TRAIN} --out run --resume --capacity {Config.capacity}", f"capacity is 32 there, not {Config.capacity}"),
        (f"{TRAIN} --out run --resume --rule paper", "rule is 'adaptive' there"),
        ("train MountainCar-v0 --out run --resume", "does not fit MountainCar-v0"),
        ("train Nothing-v0 --out run --overwrite", "Nothing"),
        ("eval run Acrobot-v1", "does not fit Acrobot-v1"),
    ]:
        assert message in oaktd(command, refused=True)
    assert files(tmp_path / "run") == before
    (tmp_path / "run" / "curve.csv").write_text("step,return,length\n1,2\n")
    assert "cannot continue run/curve.csv" in oaktd(f"{TRAIN} --out run --resume", refused=True)
    oaktd(f"{TRAIN} --out run --overwrite")
    assert Agent.load("run/agent.npz").config == Config()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train CartPoel-v1", "Did you mean: `CartPole`"),
        ("train CartPole-v9", "v9"),
        ("train Pendulum-v0", "deprecated"),
        ("train no_such_module:Thing-v0", "No module named 'no_such_module'"),
        ("train a:b:c", "module:Name-v0"),
        ("train Toy-v0 --out run", "unsupported observation space"),
        ("train Needy-v0", "No module named 'no_such_library'"),
        ("train CartPole-v1 --steps -1", "--steps"),
        ("train CartPole-v1 --seed -1", "--seed"),
        ("train CartPole-v1 --episodes -1", "--episodes"),
        ("train CartPole-v1 --save-every nan", "--save-every"),
        ("train CartPole-v1 --gamma 2", "gamma must be"),
        ("train CartPole-v1 --mu1 0.5", "rule='paper' only"),
        ("train CartPole-v1 --resume", "needs --out"),
        ("train CartPole-v1 --resume --out run", "needs --out"),
        ("train CartPole-v1 --config none.toml", "none.toml"),
        ("eval none.npz CartPole-v1", "none.npz"),
        ("info .", "agent.npz"),
        ("trian", "unknown command"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(oaktd, register, monkeypatch, recwarn, command, message):
    register(observation_space=gymnasium.spaces.Text(5))
    needy = gymnasium.envs.registration.EnvSpec("Needy-v0", "no_such_library:Env")
    monkeypatch.setitem(gymnasium.registry, "Needy-v0", needy)
    assert message in oaktd(command, refused=True)
    assert (os.listdir(), recwarn.list) == ([], [])


def test_an_unwritable_out_is_found_before_training(oaktd, register, tmp_path):
    register(on_step=pytest.fail)
    (tmp_path / "file").touch()
    (tmp_path / "run" / "agent.npz").mkdir(parents=True)
    for out in ("file", "file/run", "run --overwrite"):
        assert "cannot write to --out" in oaktd(f"train Toy-v0 --out {out}", refused=True)


def test_with_no_time_limit_failing_early_scores_no_better(oaktd, register):
    register(length=10, reward=-2.0)
    score = oaktd("train Toy-v0 --steps 2500 --episodes 2 --out run")
    assert score.startswith("mean reward per 1000 steps -2000 ")
    assert "200 resets" in score
    assert curve().tolist() == [[1000, -2000, 1000], [2000, -2000, 1000]]


def test_a_third_party_plant_is_named_with_its_module(oaktd):
    pytest.importorskip("gym_electric_motor")
    score = oaktd("train gym_electric_motor:Finite-CC-PermExDc-v0 --steps 200 --episodes 1")
    assert score.startswith("mean reward per 1000 steps -")


@pytest.mark.parametrize("env_id", ["PuddleWorld-v0", "Pendulum-v1", "Blackjack-v1"])
def test_other_kinds_of_environment_train_and_resume(oaktd, env_id):
    for flag in ("", "--resume"):
        assert oaktd(f"train {env_id} --steps 100 --episodes 1 --out run {flag}").startswith("mean ")


def test_saves_are_periodic_and_a_failed_one_is_tried_again(oaktd, register, monkeypatch):
    saves, save = [], run_directory.save

    def failing_once(out, agent, rows):
        saves.append(rows[-1][0])
        if len(saves) == 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(out, agent, rows)

    register(limit=10)
    monkeypatch.setattr(run_directory, "save", failing_once)
    oaktd("train Toy-v0 --steps 300 --out run --save-every 0")
    assert saves[:3] == [100, 200, 300]
    assert "No space" in oaktd.err


def test_an_environment_that_fails_loses_nothing(oaktd, register, tmp_path):
    register(limit=10, on_step=lambda step: 1 / (step != 151))
    with pytest.raises(ZeroDivisionError):
        oaktd("train Toy-v0 --out run")
    assert (state(Agent.load("run/agent.npz")), len(curve())) == (after_150_steps(), 15)
    before = files(tmp_path / "run")
    register(on_step=lambda step: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        oaktd("train Toy-v0 --out run --overwrite")
    assert files(tmp_path / "run") == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first(tmp_path, number):
    (tmp_path / "stuck.py").write_text("""if True:
        import gymnasium, signal, time, driving
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
        def hang(step):
            if step == 151:
                print("stuck", flush=True)
                time.sleep(600)
        gymnasium.register("Stuck-v0", lambda: driving.Scripted(on_step=hang), max_episode_steps=10)""")
    command = [sys.executable, "-m", "oaktd_fast", "train", "stuck:Stuck-v0", "--out", "run"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), **pipes) as child:
        assert child.stdout.readline() == "stuck\n"
        child.send_signal(number)
        errors = child.communicate()[1]
    assert (child.returncode, "Traceback" in errors) == (128 + number, False)
    assert state(Agent.load(tmp_path / "run" / "agent.npz")) == after_150_steps()
    assert (tmp_path / "run" / "curve.csv").read_text().endswith("150,-10.0,10\n")


def config_of(oaktd, flags):
    oaktd(f"train CartPole-v1 --steps 0 --episodes 1 --out run --overwrite {flags}")
    return Agent.load("run/agent.npz").config


def test_every_setting_is_a_flag_with_its_help(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    text = capsys.readouterr().out
    assert all(f" --{field.name.replace('_', '-')} " in text for field in dataclasses.fields(Config))
    assert "The discount" in text


def test_flags_take_precedence_even_at_their_default(oaktd, tmp_path):
    (tmp_path / "s.toml").write_text("capacity = 32\ngamma = 0.5\n")
    assert config_of(oaktd, "--config s.toml") == Config(capacity=32, gamma=0.5)
    assert config_of(oaktd, f"--config s.toml --capacity {Config.capacity} --lam 0") == Config(gamma=0.5, lam=0)


def test_the_papers_rule_takes_the_papers_defaults(oaktd, tmp_path):
    (tmp_path / "s.toml").write_text("mu1 = 0.5\n")
    assert config_of(oaktd, "--rule paper --config s.toml") == Config.paper(mu1=0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_from_a_windows_editor_is_read(tmp_path, encoding):
    (tmp_path / "s.toml").write_bytes("capacity = 32 # 20 °C\r\n\r\ngamma = 0.5".encode(encoding))
    assert read_toml(tmp_path / "s.toml") == {"capacity": 32, "gamma": 0.5}


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"capacty = 32", "did you mean 'capacity'"),
        (b"action-levels = 5", "did you mean 'action_levels'"),
        (b"steps = 5", "unknown setting 'steps'"),
        (b"[agent]\ncapacity = 32", "unknown setting 'agent'"),
        (b'capacity = "32"', "capacity must be a whole number"),
        (b"capacity = 32\ngamma = 0,9", "line 2"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        ("gamma = 0.5".encode("utf-16"), "save it again as UTF-8"),
        ("gamma = 0.5".encode("utf-16-le"), "save it again as UTF-8"),
        ("# 20 °C".encode("cp1252"), "save it again as UTF-8"),
        (b"#" * (2 << 20), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_settings_file_is_named(oaktd, tmp_path, contents, message):
    (tmp_path / "s.toml").write_bytes(contents)
    line = oaktd("train CartPole-v1 --config s.toml", refused=True)
    assert message in line
    assert "s.toml" in line


def test_info_describes_a_checkpoint_as_a_settings_file(oaktd, agent, tmp_path):
    agent.exploring = False
    agent.save("a.npz")
    text = oaktd("info a.npz")
    for fact in (f"steps: {agent.steps}\n", f"centres: {len(agent.centers)}\n", "exploring off"):
        assert fact in text
    (tmp_path / "s.toml").write_text(text)
    assert config_of(oaktd, "--config s.toml") == agent.config
    assert state(Agent.load("a.npz")) == state(agent)
    ValueAgent(2, Config.paper()).save("v.npz")
    assert "agent: ValueAgent" in oaktd("info v.npz")
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:999])
    assert "truncated" in oaktd("info a.npz", refused=True)


TANK = """import driving, gymnasium
made = []
def tank(area, **more):
    made.append({"area": area, **more})
    return driving.Scripted(length=3, reward=area)
gymnasium.register("Tank-v0", tank, max_episode_steps=9)
"""


def test_an_environment_in_this_folder_gets_its_arguments(oaktd, tmp_path):
    (tmp_path / "own_tank.py").write_text(TANK)
    command = "train own_tank:Tank-v0 --steps 9 --episodes 1"
    assert re.search("'area'.*--env-kwargs", oaktd(command, refused=True))
    assert "NAME=VALUE" in oaktd(f"{command} --env-kwargs area", refused=True)
    assert "one word" in oaktd(f"{command} --env-kwargs area=1,mode=fast", refused=True)
    assert "plant:Silo-v0" in oaktd("train Silo-v0", refused=True)
    flags = '--env-kwargs area=1.5 mode=fast gains=[1,2] --env-kwargs on=true {"off":null}'
    assert "mean return 4.5" in oaktd(f"{command} --out run {flags}")
    assert sys.modules["own_tank"].made == [{"area": 1.5, "mode": "fast", "gains": [1, 2], "on": True, "off": None}]
    assert "mean return 6" in oaktd("eval run own_tank:Tank-v0 --env-kwargs area=2")


def test_the_score_can_be_skipped(oaktd, register):
    steps = []
    register(on_step=steps.append)
    assert oaktd("train Toy-v0 --steps 50 --episodes 0") == ""
    assert len(steps) == 50


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_for_progress_loses_nothing(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "oaktd_fast", "train", "CartPole-v1", "--steps", "5", "--episodes", "1"]
    options = {"cwd": tmp_path, "env": environment(), "stdout": subprocess.PIPE, "stderr": writer}
    done = subprocess.run([*command, "--out", "run"], **options)
    os.close(writer)
    assert done.returncode == 0 and done.stdout.startswith(b"mean return")
    assert Agent.load(tmp_path / "run" / "agent.npz").config == Config()


def test_settings_are_read_as_people_type_them(oaktd, tmp_path):
    (tmp_path / "s.toml").write_text('features = "ATTENTION"\nrule = " Adaptive"\ncapacity = 1e2')
    assert config_of(oaktd, "--config s.toml --dictionary MNC") == Config(capacity=100)
    oaktd("train CartPole-v1 --steps 0 --episodes 0 --out run --resume --config s.toml")
    assert "features must be one of" in oaktd(f"{TRAIN} --features atention", refused=True)
    (tmp_path / "s.toml").write_text("# pasted\ncapacity =\xa0128", encoding="utf-8")
    assert "'capacity =\\xa0128'" in oaktd(f"{TRAIN} --config s.toml", refused=True)


def test_rehearsing_brings_a_memory_with_it(oaktd, tmp_path):
    command = "train CartPole-v1 --steps 200 --episodes 0 --rehearse 2"
    oaktd(f"{command} --out run")
    saved = Agent.load(tmp_path / "run" / "agent.npz")
    expected = Agent(4, 2, saved.config)
    train(expected, gymnasium.make("CartPole-v1"), 200, seed=0, rehearse=2)
    assert saved.config.memory and state(saved) == state(expected)
    assert "memory is 0" in oaktd(f"{command} --memory 0", refused=True)


def test_info_describes_a_regulator_and_the_commands_for_agents_say_what_it_is(oaktd, tmp_path):
    regulator = Regulator([0, 0], [100, 5], 60, sensors=1, limits=(None, 90), rate=2)
    regulator.names = {"sensors": ["flow"]}
    (tmp_path / "run").mkdir()
    regulator.save(tmp_path / "run" / "agent.npz")
    text = oaktd("info run")
    assert all(fact in text for fact in ("agent: Regulator", "in charge: no", "applied[1] 0.00, flow 0.00"))
    again = Regulator(**tomllib.loads(text))
    assert again.step(20, 50, 1).tolist() == regulator.step(20, 50, 1).tolist()
    for command in ("eval run CartPole-v1", "train CartPole-v1 --out run --resume"):
        assert "holds a Regulator" in oaktd(command, refused=True)
