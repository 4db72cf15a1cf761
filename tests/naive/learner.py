"""The calls that every twin takes. A rule gives `arrive`, `choose`, `features` and `q_values`."""

from types import SimpleNamespace

import numpy as np

from naive.dictionary import with_column
from naive.rng import Stream


class Learner:
    """The twin of either agent. `settings` has the fields of a Config and the tuned constants, and picks the rule.

    `actions=None` learns state values. `rng` is the first state of the random stream.
    """

    def __new__(cls, sensors, actions, settings, rng=0):
        from naive import Baseline, DefaultRule, PaperRule

        usual = actions and (settings["features"], settings["dictionary"]) == ("attention", "mnc")
        return super().__new__(PaperRule if settings["rule"] == "paper" else DefaultRule if usual else Baseline)

    def __init__(self, sensors, actions, settings, rng=0):
        c = self.c = SimpleNamespace(**settings)
        self.stream, self.heads, self.has_centers = Stream(rng), actions or 1, c.features not in ("tiles", "linear")
        self.fixed = self.count_fixed(sensors)  # features that belong to no centre, which come first
        self.theta, self.trace = np.zeros((2, self.heads, self.fixed))
        self.centers, self.theta_bar = np.zeros((0, sensors)), np.zeros((self.heads, 0))
        self.steps, self.last, self.action, self.imitating = 0, None, None, False

    def count_fixed(self, sensors):
        return {"tiles": self.c.tile_weights, "linear": sensors}.get(self.c.features, 0)

    def grow(self, x, *names):
        """Add a centre at x, with a weight of 0 in each named array."""
        self.centers = np.vstack([self.centers, x])
        for name in names:
            setattr(self, name, with_column(getattr(self, name)))

    def one_hot(self, action):
        return 1.0 * (np.arange(self.heads) == action)

    def state(self, obs, mask=None, ends=False):
        allowed = np.ones(self.heads, bool) if mask is None else np.array(mask, bool)
        return SimpleNamespace(obs=np.array(obs, float), allowed=allowed, ends=ends)

    def update(self, obs, action, reward, next_obs, terminated, truncated=False, mask=None, rho=1.0):
        if self.last is None or self.last.ends or not np.array_equal(obs, self.last.obs):
            self.arrive(self.state(obs))
        return self.arrive(self.state(next_obs, mask, terminated or truncated), action, reward, terminated, rho)

    def start(self, obs, mask=None):
        self.action = None
        self.arrive(self.state(obs, mask))
        self.action = self.choose()
        return self.action

    def step(self, obs, reward, mask=None, applied=None):
        self.arrive(self.state(obs, mask), self.action if applied is None else applied, reward)
        self.action = self.choose()
        return self.action

    def end(self, obs, reward, terminated=True):
        self.arrive(self.state(obs, None, True), self.action, reward, terminated)

    def act(self, obs):
        return int(self.q_values(obs).argmax())
