"""What every learner has: a buffer, the compiled call into it, switches and checkpoints."""

import io
import numbers
import os
from collections.abc import Mapping
from typing import IO, Any, ClassVar, Self

from oaktd_fast.machine.buffer import Arrays, Buffer, Plan
from oaktd_fast.spaces import as_flag
from oaktd_fast.storage import checkpoint, migrations
from oaktd_fast.storage.atomic import write_atomically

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
        learner._buffer[self._name] = as_flag(value, self._name)


class Learner:
    """A subclass names its `kind`, as checkpoints do, and gives `_header` and `_design`."""

    __slots__ = ("__weakref__", "_address", "_buffer", "_plan", "_tick")
    _KIND: ClassVar[str]

    learning = Switch("While False, nothing that has been learnt changes.")

    def __init_subclass__(cls, kind: str | None = None, **others: Any) -> None:
        super().__init_subclass__(**others)
        if kind is not None:
            cls._KIND, _KINDS[kind] = kind, cls

    def _header(self) -> dict[str, Any]:
        """All that `_design` needs, as JSON's types."""
        return {"agent": self._KIND}

    def _design(self, header: Mapping[str, Any]) -> Plan:
        """Take on the settings in a header. Return the plan that they give, and allocate nothing large."""
        raise NotImplementedError

    def _allocate(self, plan: Plan) -> None:
        self._plan, self._buffer = plan, Buffer(plan)
        self._address, self._tick = self._buffer.address, self._buffer.tick

    def _encode(self) -> bytes:
        return checkpoint.encode(self._header(), self._buffer.saved())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything that the learner holds to `path`, atomically, and wait for the disk."""
        write_atomically(path, self._encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The learner in a checkpoint. It continues exactly where the saved one was."""
        with open(os.fspath(path), "rb") as file:
            return cls._read(file, os.fspath(path))

    @classmethod
    def _read(cls, file: IO[bytes], source: str) -> Self:
        return cls._from_parts(*checkpoint.decode(file, source), source)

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
        self._buffer.restore(arrays)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), self._encode()), getattr(self, "__dict__", None) or None


def assemble(header: Mapping[str, Any], arrays: Arrays, source: str) -> Any:
    """The learner, of whatever kind, that a decoded checkpoint or dump holds."""
    return Learner._from_parts(header, arrays, source)


def _unpickle(cls: type[Learner], data: bytes) -> Learner:
    return cls._read(io.BytesIO(data), "the pickled agent")


_unpickle.__module__ = "oaktd_fast.learner"  # the path that pickles name
