import dataclasses
import math
import re

import numpy as np
import pytest
from driving import ROOT

from oaktd_fast import Agent, Config
from oaktd_fast.config import config_from, settings_of

NAMES = [field.name for field in dataclasses.fields(Config)]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("value", [-1, math.nan, math.inf, "0.5", True, [1], 10**400], ids=lambda x: repr(x)[:8])
def test_a_bad_value_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        Config(**{name: value})


def test_it_is_frozen_and_holds_plain_numbers():
    config = Config(capacity=np.int32(8), gamma=1)
    assert (type(config.capacity), type(config.gamma)) == (int, float)
    assert config == Config(capacity=8, gamma=1.0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.gamma = 0.5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Config(mu1=0.5), "mu1 applies to rule='paper' only"),
        (lambda: Config.paper(radius=0.5), "radius applies to rule='adaptive' only"),
        (lambda: Config.paper(dtype="float32"), "float64"),
        (lambda: Config.paper(gama=0.5), "did you mean 'gamma'"),
        (lambda: Config(beta=2), "beta must be at most 1"),
        (lambda: Agent(2, 2, Config(update="tdc")), "ValueAgent only"),
    ],
)
def test_settings_that_would_do_nothing_or_harm_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(("config", "idle"), [(Config(radius=0.2), "mu1"), (Config.paper(mu1=0.3), "radius")])
def test_what_is_stored_leaves_out_the_other_rules_defaults(config, idle):
    assert idle not in settings_of(config)
    assert config_from(settings_of(config)) == config


def test_the_manual_gives_every_default():
    rows = dict(re.findall(r"^\| `(\w+)` \| `?([^|`]+)`? \|", (ROOT / "docs" / "settings.md").read_text(), re.M))
    assert rows == {name: str(value) for name, value in dataclasses.asdict(Config()).items()}
