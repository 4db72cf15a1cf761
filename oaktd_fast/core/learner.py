"""What every learner has: a buffer, the compiled call into it, switches and checkpoints."""

import contextlib
import io
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import IO, Any, ClassVar, Self

import numpy as np

from oaktd_fast.core import handles
from oaktd_fast.machine.boundary import FETCH
from oaktd_fast.machine.buffer import Arrays, Buffer, Plan
from oaktd_fast.spaces import as_flag, as_number
from oaktd_fast.storage import checkpoint, migrations
from oaktd_fast.storage.atomic import write_atomically
from oaktd_fast.storage.lineage import Lineage
from oaktd_fast.support.names import checked_names

_KINDS: dict[str, type["Learner"]] = {}


def check_seed(seed: Any) -> None:
    if seed is not None and (not isinstance(seed, numbers.Integral) or isinstance(seed, bool) or seed < 0):
        raise ValueError(f"seed must be a whole number from 0 up, or None for a random one, not {seed!r}")


class Switch:
    """A flag in the buffer that can be changed at any time."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, learner: Any, owner: type | None = None) -> Any:
        return self if learner is None else bool(learner._buffer[self._name])

    def __set__(self, learner: Any, value: bool) -> None:
        learner._buffer.write(self._name, as_flag(value, self._name))


class Learner:
    """A subclass names its `kind`, as checkpoints do, and gives `_header`, `_design` and `_signals`.

    Any thread may call it at any time, so each method makes one compiled call or works on a `_draft`.
    """

    __slots__ = ("__weakref__", "_address", "_buffer", "_lineage", "_names", "_period", "_plan", "_tick")
    _KIND: ClassVar[str]
    _period: float | None

    learning = Switch("While False, nothing that has been learnt changes.")

    def __init_subclass__(cls, kind: str | None = None, **others: Any) -> None:
        super().__init_subclass__(**others)
        if kind is not None:
            cls._KIND, _KINDS[kind] = kind, cls

    def _header(self) -> dict[str, Any]:
        """All that `_design` needs, as JSON's types."""
        names = {kind: list(group) for kind, group in self._names.items()}
        return {"agent": self._KIND} | {key: fact for key, fact in (("names", names), ("period", self._period)) if fact}

    def _design(self, header: Mapping[str, Any]) -> Plan:
        """Take on the settings in a header. Return the plan that they give, and allocate nothing large."""
        raise NotImplementedError

    def _signals(self) -> dict[str, int]:
        """How many signals there are of each kind that can be named."""
        raise NotImplementedError

    @property
    def names(self) -> Mapping[str, tuple[str, ...]]:
        """What the signals are called in records, plots and the C export. Assign a dict, with a list for each kind."""
        return MappingProxyType(self._names)  # a change to a copy would be lost in silence

    @names.setter
    def names(self, names: Mapping[str, Any]) -> None:
        self._names = checked_names(names, self._signals())

    @property
    def period(self) -> float | None:
        """The seconds in a tick, if known. A Runner sets it on a new learner, and refuses to run at another."""
        return self._period

    @period.setter
    def period(self, seconds: float | None) -> None:
        if seconds is not None and not 0 < (seconds := as_number(seconds, "period")) <= 1e9:
            raise ValueError(f"period must be a positive number of seconds, up to 1e9, or None, not {seconds!r}")
        self._period = seconds

    @property
    def steps(self) -> int:
        """The number of transitions learnt from."""
        return int(self._buffer["steps"])

    @property
    def glitches(self) -> int:
        """The number of readings and rewards that were too wild to learn from."""
        return int(self._buffer["glitches"])

    def _allocate(self, plan: Plan) -> None:
        self._plan, self._buffer, self._names = plan, Buffer(plan), {}
        self._period, self._lineage = None, Lineage()
        self._address, self._tick = self._buffer.address, self._buffer.tick
        if handles.FREE_THREADED:
            handles.share(self)

    def _fetch(self, names: tuple[str, ...], request: int, *arguments: Any) -> tuple[Any, Any]:
        """The reply to a request, and a record of these fields as it left them."""
        table, layout = self._buffer.select(names)
        record = np.empty((), layout)
        return self._tick(self._address, FETCH, table, record, request, *arguments), record

    def _twin(self) -> Self:
        """A learner that goes on as this one would."""
        twin = object.__new__(type(self))
        twin._allocate(twin._design(self._header()))
        self._buffer.copy_to(twin._buffer)
        twin._names, twin._period = self._names, self._period
        return twin

    def _become(self, stored: Self) -> None:
        """Go on from another learner of its kind. What the program has set on this one stays as it set it."""
        blank = object.__new__(type(self))
        blank._allocate(blank._design(self._header()))
        for name in dir(type(stored)):
            member = getattr(type(stored), name)
            is_settable = isinstance(member, Switch) or (isinstance(member, property) and member.fset)
            if is_settable and not np.array_equal(value := getattr(self, name), getattr(blank, name)):
                setattr(stored, name, value)
        blank._names, blank._period = stored._names, stored._period
        if blank._header() != stored._header():  # otherwise the buffer stays, for compiled code that holds it
            self._allocate(self._design(stored._header()))
        self._names, self._period = stored._names, stored._period
        stored._buffer.copy_to(self._buffer)
        self._lineage.inherit(stored._lineage)

    @contextlib.contextmanager
    def _draft(self) -> Iterator[Self]:
        """A twin for a job of several calls. This learner takes its state at the end, unless the job raises."""
        twin = self._twin()
        before = twin._buffer.read()
        yield twin
        if not self._buffer.take_over(twin._buffer, before):
            raise ValueError(
                "another thread changed the learner while it was learning from the log, so none of the log was kept; "
                "pause that thread first"
            )

    def _encode(self) -> bytes:
        return checkpoint.encode(self._header(), self._buffer.snapshot()[0])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything that the learner holds to `path`, atomically, and wait for the disk."""
        with self._lineage.saving(path, data := self._encode()):
            write_atomically(path, data)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The learner in a checkpoint. It continues exactly where the saved one was."""
        with open(os.fspath(path), "rb") as file:
            return cls._read(file, os.fspath(path))

    @classmethod
    def _read(cls, file: IO[bytes], source: str) -> Self:
        self = cls._from_parts(*checkpoint.decode(file, source), source)
        self._lineage.loaded(file)
        return self

    @classmethod
    def _from_parts(cls, header: Mapping[str, Any], arrays: Arrays, source: str) -> Self:
        """The one way to a learner that does not start from nothing. On `Learner` itself, it may be of any kind."""
        with checkpoint.reading(source):
            if (kind := header["agent"]) not in _KINDS:
                raise ValueError(f"it holds an unknown kind of agent, {kind!r}")
            if cls is not Learner and kind != cls._KIND:
                raise checkpoint.CheckpointError(f"{source} holds another kind of agent; use {kind}.load")
            self: Any = object.__new__(_KINDS[kind] if cls is Learner else cls)
            plan = self._design(header)
            arrays = migrations.select(header, arrays, plan.entries(), plan.dtype)
            plan.check(arrays)
        self._allocate(plan)
        with checkpoint.reading(source):
            self.names = header.get("names", {})
            if "period" in header:
                self.period = header["period"]
        self._buffer.restore(arrays)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = type(self), self._encode(), sorted(self._lineage)
        return _unpickle, arguments, getattr(self, "__dict__", None) or None


def assemble(header: Mapping[str, Any], arrays: Arrays, source: str) -> Any:
    """The learner, of whatever kind, that a decoded checkpoint or dump holds."""
    return Learner._from_parts(header, arrays, source)


def _unpickle(cls: type[Learner], data: bytes, marks: Iterable[bytes] = ()) -> Learner:
    learner = cls._read(io.BytesIO(data), "the pickled agent")
    learner._lineage.inherit(marks)
    return learner


_unpickle.__module__ = "oaktd_fast.learner"  # the path that pickles name
