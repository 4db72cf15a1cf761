"""The one read-only view of a learner, for tools that need more than its public names."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from oaktd_fast.core.chooser import Chooser
from oaktd_fast.core.learner import Learner
from oaktd_fast.kernels.agent import requests
from oaktd_fast.kernels.agent.scaling import QUERY_SLOT
from oaktd_fast.machine.buffer import Arrays, Plan
from oaktd_fast.spaces import Actions, Observations
from oaktd_fast.storage.migrations import VERSION


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array = array.view()
    array.flags.writeable = False
    return array


class View:
    """`view["theta"]` is a field as it is now, and follows the learner. Nothing here changes what it has learnt."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self.plan: Plan = learner._plan

    def __getitem__(self, name: str) -> NDArray[Any]:
        return _read_only(self._learner._buffer[name])

    @property
    def header(self) -> dict[str, Any]:
        """As in a checkpoint: the kind of learner, under "agent", and its settings."""
        return self._learner._header()

    def read(self, *names: str) -> NDArray[Any]:
        """A record of copies of these fields, all from one instant."""
        return self._learner._buffer.read(*names)

    def saved(self) -> Arrays:
        """Copies of every field that a checkpoint holds, all from one instant."""
        return self.snapshot()[0]

    def snapshot(self) -> tuple[Arrays, Callable[[], object]]:
        """`saved`, and a function that brings those copies up to date."""
        return self._learner._buffer.snapshot()

    def scratch(self, name: str) -> NDArray[Any]:
        """A field of working space, which may be written."""
        if self.plan.rule.fields[name].role != "scratch":
            raise KeyError(f"{name} is not working space")
        return self._learner._buffer[name]

    def copy(self, **changes: NDArray[Any]) -> Any:
        """A learner that goes on as this one would. It has no model, and `changes` for those saved fields."""
        if not changes:
            return self._learner._twin()
        return self._learner._from_parts(self.header | {"version": VERSION}, self.saved() | changes, "the learner")


class AgentView(View):
    """Of an Agent or a ValueAgent."""

    _learner: Chooser

    @property
    def observations(self) -> Observations:
        return self._learner._observations

    @property
    def actions(self) -> Actions:
        return self._learner._actions

    @property
    def can_act(self) -> bool:
        return not self.plan.lookahead or getattr(self._learner, "_model", None) is not None

    def query(self, reading: NDArray[Any], latest: bool = False) -> tuple[float, int, NDArray[Any]]:
        """The value, the greedy head and the features, at a flat vector of sensors. `latest` is without averaging."""
        request = requests.QUERY | requests.FLAT | requests.LATEST * latest
        head, found = self._learner._ask(("result", "phi", "n"), request, reading)
        return float(found["result"]), head, found["phi"][QUERY_SLOT, : self.plan.fixed + found["n"]]
