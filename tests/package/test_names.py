"""The names of signals."""

import copy

import numpy as np
import pytest

from oaktd_fast.support.names import checked_names

COUNTS = {"measured": 1, "applied": 2, "sensors": 0}


def test_names_are_taken_in_any_ordered_form():
    given = {"applied": np.array(["Q1 (%)", " Q2 "]), "measured": "T (°C)", "sensors": []}
    assert checked_names(given, COUNTS) == {"measured": ("T (°C)",), "applied": ("Q1 (%)", "Q2")}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["T"], "dict with keys"),
        ({"output": "Q"}, "dict with keys"),
        ({"applied": "Q"}, "list of 2"),
        ({"applied": {"a", "b"}}, "list of 2"),
        ({"measured": 3}, "list of 1"),
        ({"measured": [3]}, "printable"),
        ({"measured": "a\nb"}, "printable"),
        ({"measured": " "}, "printable"),
        ({"measured": "x" * 101}, "1 to 100"),
        ({"measured": "t 1", "applied": ["Q", "T  1"]}, "two signals"),
    ],
)
def test_bad_names_are_refused_with_the_cause(given, cause):
    with pytest.raises(ValueError, match=cause):
        checked_names(given, COUNTS)


def test_a_learner_keeps_its_names(agent):
    assert agent.names == {}
    agent.names = {"sensors": ["level", "flow", "load"], "applied": "valve"}
    with pytest.raises(ValueError, match="list of 3"):
        agent.names = {"sensors": ["level"]}
    with pytest.raises(TypeError):
        agent.names["applied"] = ["pump"]
    assert copy.deepcopy(agent).names == agent.names == {"sensors": ("level", "flow", "load"), "applied": ("valve",)}
