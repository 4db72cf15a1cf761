"""`oaktd plot`. The checks are on what was drawn, which is read back from each figure as it is saved."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from matplotlib.figure import Figure

from oaktd_fast import Agent, Config, ValueAgent, diagnostics, envs, plots, train
from oaktd_fast.cli import main
from oaktd_fast.study import store

STUDY = Path(__file__).parents[1] / "data" / "study-v1"


@pytest.fixture
def drawn(monkeypatch):
    """For each figure saved, its panels by title."""
    figures, save = [], Figure.savefig

    def record(figure, *args, **kwargs):
        figures.append({axes.get_title(): axes for axes in figure.axes})
        save(figure, *args, **kwargs)

    monkeypatch.setattr(Figure, "savefig", record)
    return figures


def taught(agent, observe=lambda x: x, sensors=3):
    rng = np.random.default_rng(0)
    for x in rng.random((300, sensors)):
        action = [int(rng.integers(2))] if isinstance(agent, Agent) else []
        agent.update(observe(x), *action, x[-1] if action == [1] else x[0], observe(x), True)
    return agent


def test_a_learning_curve_shows_the_episodes_and_keeps_its_title_as_text(tmp_path, drawn):
    plots.learning_curve([10, 20, 30], [1, 5, 2], tmp_path / "c.png", title=r"$\nonsense$")
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
    assert [list(line.get_ydata()) for line in drawn[0][""].lines] == [[1, 5, 2], [2]]
    plots.learning_curve([], [], tmp_path / "empty.svg")
    assert b"<svg" in (tmp_path / "empty.svg").read_bytes()
    with pytest.raises(ValueError, match="returns has shape"):
        plots.learning_curve([1, 2], [1], tmp_path / "bad.png")
    assert not (tmp_path / "bad.png").exists()


def test_a_run_is_drawn_over_the_chosen_sensors(tmp_path, drawn, capsys):
    (agent := taught(Agent(3, 2))).save(tmp_path / "agent.npz")
    (tmp_path / "curve.csv").write_text("step,return,length\n10,1.5,10\n")
    flags = "--sensors", "2", "0", "--at", "0.3", "0.6", "0.2", "--limits", "0", "1", "0.1", "0.5"
    assert main(["plot", str(tmp_path), *flags]) == 0
    assert capsys.readouterr().out.splitlines() == [str(tmp_path / "agent.png"), str(tmp_path / "curve.png")]
    value, action, centers, spread, relevance = list(drawn[0].values())[:5]
    for row, column, state in ((0, -1, [0.1, 0.6, 1.0]), (-1, 0, [0.5, 0.6, 0.0])):
        assert value.collections[0].get_array()[row, column] == agent.value(state)
        assert action.collections[0].get_array()[row, column] == agent.act(state)
        own, shared = diagnostics.overlap(agent, [[0.3, 0.6, 0.2]], [[0.3, 0.6, 0.2], state])[0]
        assert spread.collections[0].get_array()[row, column] == pytest.approx(shared / own)
    np.testing.assert_array_equal(centers.collections[0].get_offsets(), agent.centers[:, [2, 0]])
    assert [bar.get_height() for bar in relevance.patches] == list(agent.relevance)


def test_a_value_agent_has_a_policy_once_it_has_a_model(tmp_path, drawn, capsys):
    agent, env = envs.paper_learner("PuddleWorld-v0", features="tiles", tile_weights=256)
    train(agent, env, 300, seed=0)
    agent.save(path := tmp_path / "v.npz")
    assert main(["plot", str(path)]) == main(["plot", str(path), "--model", "PuddleWorld-v0"]) == 0
    assert "Greedy action" not in drawn[0]
    assert drawn[1]["Greedy action"].collections[0].get_array()[0, 0] == agent.act([0, 0])
    assert main(["plot", str(path), "--model", "PaperAcrobot-v0"]) == 2
    assert "does not have the sensors" in capsys.readouterr().err


def test_one_sensor_and_structured_observations(tmp_path, drawn):
    (single := taught(ValueAgent(1, Config.paper()), sensors=1)).save(tmp_path / "one.npz")
    space = spaces.Tuple([spaces.Box(0, 1), spaces.Discrete(1)])
    taught(Agent(space, 2), lambda x: (x[:1], 0)).save(tmp_path / "tuple.npz")
    assert main(["plot", str(tmp_path / "one.npz")]) == main(["plot", str(tmp_path / "tuple.npz")]) == 0
    x, value = drawn[0]["Value"].lines[0].get_xydata()[40]
    assert value == single.value([x])


def test_a_study_is_drawn_with_intervals(tmp_path, drawn):
    assert main(["plot", str(STUDY), "--out", str(tmp_path)]) == 0
    assert {path.stem for path in tmp_path.iterdir()} == {"return", "centers", "interference", "overlap"}
    group = store.load_groups(STUDY)[0]
    assert not any("$" in label.get_text() for label in drawn[2][group.task].get_yticklabels(which="both"))
    for figure, name in zip(drawn, ("return", "centers"), strict=False):
        middle_two = np.sort([result.curves[name] for result in group.results], axis=0)[1:3]
        np.testing.assert_allclose(figure[group.task].lines[0].get_ydata(), middle_two.mean(axis=0))
    assert len(drawn[0][group.task].collections) == 2 and len(drawn[1][group.task].lines) == 1  # tiles have no centres


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("nowhere", "does not exist"),
        ("empty", "holds no study.json"),
        ("unfinished", "no finished runs"),
        ("notes.txt", "not an oaktd checkpoint"),
        ("bad.csv", "at line 2"),
        ("bad.csv --sensors 0 1", "are for a checkpoint"),
        ("new.npz", "learnt nothing"),
        ("a.npz --sensors 0 3", "from 0 to 2"),
        ("a.npz --sensors 1 1", "different"),
        ("a.npz --at 0 nan 0", "3 finite numbers"),
        ("a.npz --limits 1 0 0 1", "a higher high"),
        ("a.npz --model PuddleWorld-v0", "is for a ValueAgent"),
    ],
)
def test_a_bad_request_gets_one_line(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    shutil.copytree(STUDY, "unfinished", ignore=shutil.ignore_patterns("results"))
    Path("notes.txt").write_text("some notes")
    Path("bad.csv").write_text("step,return\n1,high\n")
    Agent(3, 2).save("new.npz")
    taught(Agent(3, 2)).save("a.npz")
    assert main(["plot", *arguments.split()]) == 2
    assert cause in (err := capsys.readouterr().err) and err.count("\n") == 1
    assert not list(tmp_path.rglob("*.png"))


def test_a_missing_extra_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["plot", str(STUDY)]) == 2
    assert 'pip install ".[plot]"' in capsys.readouterr().err
