"""A method whose commonest call reaches compiled code with no Python frame, which would be a tenth of a step."""

import ctypes
import inspect
from typing import Any

from llvmlite import binding

from oaktd_fast.machine.jit import METH_FASTCALL, MethodDefinition

_METH_KEYWORDS = 0x2
_KEPT: list[Any] = []  # what the machine code refers to

# method(self, obs, reward) tries self._tick(self._address, request, reward, obs), and returns what that gives
# unless it is negative. Any other call, and any refusal, goes to the Python method.
_CODE = """
define ptr @method(ptr %self, ptr %given, i64 %count, ptr %keywords) {{
  %arguments = alloca [4 x ptr]
  %shortcut_slot = getelementptr i8, ptr %self, i64 {_shortcut}
  %shortcut = load ptr, ptr %shortcut_slot
  %two = icmp eq i64 %count, 2
  %unnamed = icmp eq ptr %keywords, null
  %allowed = icmp eq ptr %shortcut, {true}
  %plain = and i1 %two, %unnamed
  %short = and i1 %plain, %allowed
  br i1 %short, label %attempt, label %python
attempt:
  %tick_slot = getelementptr i8, ptr %self, i64 {_tick}
  %address_slot = getelementptr i8, ptr %self, i64 {_address}
  %reward_slot = getelementptr ptr, ptr %given, i64 1
  %tick = load ptr, ptr %tick_slot
  %address = load ptr, ptr %address_slot
  %reward = load ptr, ptr %reward_slot
  %obs = load ptr, ptr %given
  %first = insertvalue [4 x ptr] [ptr null, ptr {request}, ptr null, ptr null], ptr %address, 0
  %second = insertvalue [4 x ptr] %first, ptr %reward, 2
  %all = insertvalue [4 x ptr] %second, ptr %obs, 3
  store [4 x ptr] %all, ptr %arguments
  %answer = call ptr {PyObject_Vectorcall}(ptr %tick, ptr %arguments, i64 4, ptr null)
  %raised = icmp eq ptr %answer, null
  br i1 %raised, label %fail, label %answered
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
  %bound = call ptr {PyMethod_New}(ptr {function}, ptr %self)
  %failed = icmp eq ptr %bound, null
  br i1 %failed, label %fail, label %forward
fail:
  ret ptr null
forward:
  %result = call ptr {PyObject_Vectorcall}(ptr %bound, ptr %given, i64 %count, ptr %keywords)
  call void {Py_DecRef}(ptr %bound)
  ret ptr %result
}}
"""
_API = "PyLong_AsSsize_t", "Py_DecRef", "PyMethod_New", "PyObject_Vectorcall"


def _offset(owner: type, slot: str) -> int:
    """Where instances keep a slot, found by filling it."""
    instance: Any = object.__new__(owner)
    setattr(instance, slot, _KEPT)
    return 8 * list((ctypes.c_int64 * (owner.__basicsize__ // 8)).from_address(id(instance))).index(id(_KEPT))


def add_shortcut(owner: type, name: str, request: int) -> None:
    """Put a built-in method in front of a Python one. It acts on the instances whose slot `_shortcut` is True.

    `request` must change nothing when it is refused, since it is then made again.
    """
    function = getattr(owner, name)
    places = {api: ctypes.cast(ctypes.pythonapi[api], ctypes.c_void_p).value for api in _API}
    places |= {"function": id(function), "request": id(request), "true": id(True)}
    pointers = {key: f"inttoptr (i64 {place} to ptr)" for key, place in places.items()}
    code = _CODE.format(**pointers, **{slot: _offset(owner, slot) for slot in ("_shortcut", "_tick", "_address")})
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(code), machine)
    engine.finalize_object()
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    text = f"{name}(${str(inspect.Signature(parameters))[1:]}\n--\n\n{inspect.getdoc(function)}"  # as `help` reads it
    address = engine.get_function_address("method")
    definition = MethodDefinition(name.encode(), address, METH_FASTCALL | _METH_KEYWORDS, text.encode())
    _KEPT.append((function, request, engine, definition))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_KEPT))  # so that the code outlasts this module as Python exits
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)(
        ("PyDescr_NewMethod", ctypes.pythonapi)
    )
    setattr(owner, name, create(owner, ctypes.addressof(definition)))
