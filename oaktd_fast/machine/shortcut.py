"""A method whose commonest call reaches compiled code with no Python frame, which would be a tenth of a step.

It stands in the class in a function's place, and binds as a function does. So `agent.step` is an ordinary bound method,
which `copy.deepcopy`, `weakref.WeakMethod` and `unittest.mock` all know.
"""

import ctypes
import functools
from types import FunctionType
from typing import Any

from llvmlite import binding

_KEPT: list[Any] = []  # what the machine code refers to

# call(self, obs, reward) tries self._tick(self._address, request, reward, obs), and returns what that gives
# unless it is negative. Any other call, and any refusal, goes to the Python function.
_CODE = """
define ptr @call(ptr %callable, ptr %given, i64 %flagged_count, ptr %keywords) {{
  %arguments = alloca [4 x ptr]
  %count = and i64 %flagged_count, 9223372036854775807
  %three = icmp eq i64 %count, 3
  %unnamed = icmp eq ptr %keywords, null
  %plain = and i1 %three, %unnamed
  br i1 %plain, label %typed, label %python
typed:
  %self = load ptr, ptr %given
  %type_slot = getelementptr i8, ptr %self, i64 {_type}
  %type = load ptr, ptr %type_slot
  %exact = icmp eq ptr %type, {owner}
  br i1 %exact, label %ours, label %other
other:
  %subtype = call i32 {PyType_IsSubtype}(ptr %type, ptr {owner})
  %derived = icmp ne i32 %subtype, 0
  br i1 %derived, label %ours, label %python
ours:
  %shortcut_slot = getelementptr i8, ptr %self, i64 {_shortcut}
  %shortcut = load ptr, ptr %shortcut_slot
  %allowed = icmp eq ptr %shortcut, {true}
  br i1 %allowed, label %attempt, label %python
attempt:
  %tick_slot = getelementptr i8, ptr %self, i64 {_tick}
  %address_slot = getelementptr i8, ptr %self, i64 {_address}
  %obs_slot = getelementptr ptr, ptr %given, i64 1
  %reward_slot = getelementptr ptr, ptr %given, i64 2
  %tick = load ptr, ptr %tick_slot
  %address = load ptr, ptr %address_slot
  %reward = load ptr, ptr %reward_slot
  %obs = load ptr, ptr %obs_slot
  %first = insertvalue [4 x ptr] [ptr null, ptr {request}, ptr null, ptr null], ptr %address, 0
  %second = insertvalue [4 x ptr] %first, ptr %reward, 2
  %all = insertvalue [4 x ptr] %second, ptr %obs, 3
  store [4 x ptr] %all, ptr %arguments
  %answer = call ptr {PyObject_Vectorcall}(ptr %tick, ptr %arguments, i64 4, ptr null)
  %raised = icmp eq ptr %answer, null
  br i1 %raised, label %done, label %answered
answered:
  %status = call i64 {PyLong_AsSsize_t}(ptr %answer)
  %refused = icmp slt i64 %status, 0
  br i1 %refused, label %discard, label %done
done:
  ret ptr %answer
discard:
  call void {Py_DecRef}(ptr %answer)
  br label %python
python:
  %result = call ptr {PyObject_Vectorcall}(ptr {function}, ptr %given, i64 %flagged_count, ptr %keywords)
  ret ptr %result
}}

define ptr @bind(ptr %callable, ptr %instance, ptr %class) {{
  %absent = icmp eq ptr %instance, null
  %none = icmp eq ptr %instance, {none}
  %unbound = or i1 %absent, %none
  br i1 %unbound, label %itself, label %bound
itself:
  call void {Py_IncRef}(ptr %callable)
  ret ptr %callable
bound:
  %method = call ptr {PyMethod_New}(ptr %callable, ptr %instance)
  ret ptr %method
}}
"""
_API = "PyLong_AsSsize_t Py_DecRef Py_IncRef PyMethod_New PyObject_Vectorcall PyType_IsSubtype PyVectorcall_Call"
_FUNCTION_ATTRIBUTES = "__code__", "__defaults__", "__kwdefaults__", "__globals__", "__closure__"

# From CPython's typeslots.h, object.h and structmember.h, all of its stable ABI.
_TP_CALL, _TP_DESCR_GET, _TP_MEMBERS = 50, 54, 72
_IMMUTABLE_TYPE, _HAVE_VECTORCALL, _METHOD_DESCRIPTOR = 1 << 8, 1 << 11, 1 << 17
_OBJECT, _SIZE, _READ_ONLY = 16, 19, 1
# Where an instance keeps each of its words.
_VECTORCALL, _DICT, _WEAK_LIST, _CLASS, _END = range(object.__basicsize__, object.__basicsize__ + 40, 8)


class _Member(ctypes.Structure):
    _fields_ = (
        *(("name", ctypes.c_char_p), ("type", ctypes.c_int), ("offset", ctypes.c_ssize_t)),
        *(("flags", ctypes.c_int), ("doc", ctypes.c_char_p)),
    )


class _Slot(ctypes.Structure):
    _fields_ = (("slot", ctypes.c_int), ("value", ctypes.c_void_p))


class _Specification(ctypes.Structure):
    _fields_ = (
        *(("name", ctypes.c_char_p), ("size", ctypes.c_int), ("item_size", ctypes.c_int)),
        *(("flags", ctypes.c_uint), ("slots", ctypes.POINTER(_Slot))),
    )


def _offset(owner: type, slot: str) -> int:
    """Where instances keep a slot, found by filling it."""
    instance: Any = object.__new__(owner)
    setattr(instance, slot, _KEPT)
    return 8 * list((ctypes.c_int64 * (owner.__basicsize__ // 8)).from_address(id(instance))).index(id(_KEPT))


def _callable(tuple_call: Any, call: int, bind: int) -> Any:
    """An object that runs the machine code at `call`. As a method descriptor, it needs no binding to be called."""
    members = (_Member * 6)(
        _Member(b"__vectorcalloffset__", _SIZE, _VECTORCALL, _READ_ONLY),
        _Member(b"__dictoffset__", _SIZE, _DICT, _READ_ONLY),
        _Member(b"__weaklistoffset__", _SIZE, _WEAK_LIST, _READ_ONLY),
        _Member(b"__dict__", _OBJECT, _DICT, _READ_ONLY),
        _Member(b"__class__", _OBJECT, _CLASS, _READ_ONLY),  # by which `isinstance` takes it for a function
    )
    slots = (_Slot * 4)(
        _Slot(_TP_CALL, tuple_call), _Slot(_TP_DESCR_GET, bind), _Slot(_TP_MEMBERS, ctypes.addressof(members))
    )
    flags = _IMMUTABLE_TYPE | _HAVE_VECTORCALL | _METHOD_DESCRIPTOR
    specification = _Specification(b"oaktd_fast.shortcut", _END, 0, flags, slots)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(("PyType_FromSpec", ctypes.pythonapi))
    made = create(ctypes.addressof(specification))()
    for offset, word in ((_VECTORCALL, call), (_CLASS, id(FunctionType))):
        ctypes.c_void_p.from_address(id(made) + offset).value = word
    _KEPT.append((members, slots, specification, made))
    return made


def add_shortcut(owner: type, name: str, request: int) -> None:
    """Put machine code in front of a Python method. It acts on the instances whose slot `_shortcut` is True.

    `request` must change nothing when it is refused, since it is then made again.
    """
    function = getattr(owner, name)
    places = {api: ctypes.cast(ctypes.pythonapi[api], ctypes.c_void_p).value for api in _API.split()}
    places |= {"function": id(function), "request": id(request), "owner": id(owner), "true": id(True), "none": id(None)}
    pointers = {key: f"inttoptr (i64 {place} to ptr)" for key, place in places.items()}
    offsets = {slot: _offset(owner, slot) for slot in ("_shortcut", "_tick", "_address")}
    code = _CODE.format(**pointers, **offsets, _type=object.__basicsize__ - 8)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(code), machine)
    engine.finalize_object()
    _KEPT.append((owner, function, request, engine))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_KEPT))  # so that the code outlasts this module as Python exits
    method = _callable(places["PyVectorcall_Call"], *map(engine.get_function_address, ("call", "bind")))
    functools.update_wrapper(method, function, (*functools.WRAPPER_ASSIGNMENTS, *_FUNCTION_ATTRIBUTES))
    vars(method).update(__reduce_ex__=lambda protocol: function.__qualname__)  # it is pickled and copied by name
    setattr(owner, name, method)
