"""Settings and their validation."""

import dataclasses
import difflib
import math
import numbers
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

MAX_CAPACITY = 65_536
MAX_SENSORS = 1_024
MAX_ACTIONS = 1_024
MAX_MEMORY = 10_000_000
MAX_BYTES = 1 << 30

Features = Literal["attention", "kernel", "selective", "dropout", "relu", "tiles", "linear"]
Dictionary = Literal["mnc", "ald"]
Update = Literal["td", "tdc", "gtd2", "etd"]


@dataclass(frozen=True, kw_only=True)
class Config:
    """What an agent learns with. `Config()` needs no tuning; `Config.paper()` is the paper."""

    capacity: int = 256
    """The most centres that the dictionary holds. Time a step and memory grow in proportion."""
    gamma: float = 0.996
    """The discount: rewards about 1 / (1 - gamma) steps ahead still count."""
    memory: int = 0
    """How many of the latest transitions an Agent keeps to rehearse. 0 keeps none, and costs nothing."""
    dtype: Literal["float32", "float64"] = "float32"
    """The precision of centres, weights and features."""
    features: Features = "attention"
    """How a state becomes features. `linear` takes the observation as it is (ValueAgent only)."""
    dictionary: Dictionary = "mnc"
    """The test that admits a centre: distance (mnc) or linear dependence (ald)."""
    rule: Literal["adaptive", "paper"] = "adaptive"
    """`adaptive` finds its own scales and step sizes; `paper` uses the raw ones given."""
    update: Update = "td"
    """The fast update. All but `td` are for ValueAgent."""
    action_levels: int = 3
    """Grid points on each axis of a Box action space, both ends included."""

    lam: float = 0.88
    """The decay of eligibility traces, lambda."""
    beta: float = 0.732
    """The fast step size at the start. Adaptive: the share of an error that one update removes."""
    alpha: float = 0.77
    """The slow step size at the start, in the same terms as beta."""
    epsilon: float = 0.048
    """The chance of a uniformly random action, at the start."""
    projection: float = 1e8
    """The radius of the ball that holds the slow parameters."""

    radius: float = 0.049
    """Adaptive: the smallest spacing of centres, as a share of each sensor's range."""
    sharpness: float = 1.6
    """Adaptive: how far the attention score falls over one spacing."""
    width: float | None = None
    """Adaptive: the kernel's width in spacings. By default 6 with attention, 2 with dropout, and otherwise 1."""
    attention_rate: float = 0.0014
    """Adaptive: how fast the relevance of sensors is learnt. 0 freezes it."""
    additive: float = 0.055
    """Adaptive: the strength of the features that see one sensor each. 0 removes them."""
    temperature: float = 0.32
    """Adaptive: softmax exploration, in mean TD errors, raised if gamma is under 0.98. 0 is epsilon-greedy."""
    averaging: float = 0.085
    """Adaptive: the share of the run over which queries average the weights. 0 is none."""
    recovery: Literal["restore", "relearn"] = "restore"
    """Adaptive: after a sensor's fault, go back to a restore point; or save its memory, and learn again."""

    mu1: float = 0.01
    """Paper: the novelty threshold on 2 - 2k."""
    sigma: float = 0.1
    """Paper: the width of the features' kernel."""
    sigma_d: float | None = None
    """Paper: the width of the dictionary's kernel. By default, sigma."""
    alpha_decay: float = 1.0
    """Paper: alpha is multiplied by this after each update."""
    beta_decay: float = 1.0
    """Paper: beta is multiplied by this after each update."""
    epsilon_decay: float = 1.0
    """Paper: epsilon is multiplied by this after each update."""

    mu2: float = 1.96
    """Selective features: a centre counts while 2 - 2k is below this."""
    dropout: float = 0.02
    """Dropout features: the chance that a feature is dropped while learning."""
    nu: float = 0.3
    """The ALD dictionary: the threshold on the residual."""
    tilings: int = 16
    """Tile coding: the number of overlapping grids."""
    tiles: int = 8
    """Tile coding: tiles across each sensor's range."""
    tile_weights: int = 4096
    """Tile coding: the size of the table that tiles are hashed into."""
    correction_rate: float = 1.0
    """TDC and GTD2: the step size of the second weight vector, as a multiple of beta."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(field.name, field.type, value))
        other = "adaptive" if self.rule == "paper" else "paper"
        for name in _ONLY_FOR[other]:
            if getattr(self, name) != getattr(Config, name):
                raise ValueError(f"{name} applies to rule={other!r} only, and rule is {self.rule!r}")
        if self.rule == "paper" and self.dtype != "float64":
            raise ValueError("rule='paper' needs dtype='float64'; start from Config.paper()")
        if self.rule == "adaptive" and max(self.alpha, self.beta) > 1:
            name = "beta" if self.beta > 1 else "alpha"
            raise ValueError(f"{name} must be at most 1 under rule='adaptive', not {getattr(self, name)}")

    @classmethod
    def paper(cls, **settings: Any) -> "Config":
        """The paper's algorithm to the letter, in float64, with constant steps unless told."""
        _check_names(settings)
        return cls(**{**_PAPER, **settings})


_PAPER = {
    "rule": "paper",
    "dtype": "float64",
    "capacity": 1024,
    "gamma": 0.999,
    "lam": 0.0,
    "alpha": 0.05,
    "beta": 0.01,
    "epsilon": 0.1,
    "tile_weights": 8192,
    "dropout": 0.1,
}
_ONLY_FOR = {
    "adaptive": (
        *("radius", "sharpness", "width", "attention_rate", "additive", "temperature", "averaging"),
        *("memory", "recovery"),
    ),
    "paper": ("mu1", "sigma", "sigma_d", "alpha_decay", "beta_decay", "epsilon_decay"),
}
# Both ends are allowed. A setting that is not listed runs from 0 to 1.
_RANGES: dict[str, tuple[float, float]] = {
    "capacity": (1, MAX_CAPACITY),
    "memory": (0, MAX_MEMORY),
    "action_levels": (2, MAX_ACTIONS),
    "alpha": (0, 1e3),
    "beta": (1e-12, 1e3),
    "projection": (1e-12, 1e8),
    "radius": (1e-4, 10),
    "sharpness": (0, 100),
    "width": (0.1, 1e3),
    "attention_rate": (0, 0.1),
    "temperature": (0, 1e3),
    "mu1": (0, 1.999999),
    "sigma": (1e-12, 1e12),
    "sigma_d": (1e-12, 1e12),
    "mu2": (1e-12, 2),
    "dropout": (0, 0.99),
    "nu": (1e-8, 0.999999),
    "tilings": (1, 1024),
    "tiles": (1, 1024),
    "tile_weights": (1, MAX_CAPACITY),
    "correction_rate": (0, 1e3),
}


def _checked(name: str, kind: Any, value: Any) -> Any:
    """`value` as a plain str, int or float, if the setting allows it."""
    if typing.get_origin(kind) is Literal:
        choices = typing.get_args(kind)
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
        return str(value)
    low, high = _RANGES.get(name, (0, 1))
    family, noun = (numbers.Integral, "a whole number") if kind is int else (numbers.Real, "a number")
    number: Any = value if isinstance(value, family) and not isinstance(value, bool) else math.nan
    if not low <= number <= high:
        raise ValueError(f"{name} must be {noun} from {low:.7g} to {high:.7g}, not {value!r}")
    return int(number) if kind is int else float(number)


def _check_names(settings: Mapping[str, Any]) -> None:
    known = [field.name for field in dataclasses.fields(Config)]
    for name in settings:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(known)}"
            raise ValueError(f"unknown setting {name!r}; {hint}")


def config_from(settings: Mapping[str, Any]) -> Config:
    """The Config that `settings` describe, over the defaults of the rule that they name."""
    _check_names(settings)
    return Config.paper(**settings) if settings.get("rule") == "paper" else Config(**settings)


def settings_of(config: Config) -> dict[str, Any]:
    """The settings that apply under the config's rule. The rest only echo this release's defaults."""
    idle = _ONLY_FOR["adaptive" if config.rule == "paper" else "paper"]
    return {name: value for name, value in dataclasses.asdict(config).items() if name not in idle}
