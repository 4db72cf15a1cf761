"""An FMI 2.0 co-simulation FMU, with its sources and a binary for this machine."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
import xml.etree.ElementTree as ET
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from oaktd_fast.export import folder
from oaktd_fast.export.fmu_variables import Variable, variables_of
from oaktd_fast.export.modes import ENUMERATIONS
from oaktd_fast.export.targets import Order, Written
from oaktd_fast.export.text import braces, initialiser
from oaktd_fast.storage.atomic import write_atomically

MARK = None

_SEAL = b"written by `oaktd export`, which will overwrite it."  # the archive's comment
_PLATFORMS = {"win32": ("win64", ".dll"), "darwin": ("darwin64", ".dylib")}
_PLATFORM, _LIBRARY = _PLATFORMS.get(sys.platform, ("linux64", ".so"))
# Two FMUs with one prefix may be in one process, so only the standard's functions are visible.
_FLAGS = "-std=c99 -O2 -shared -fPIC -fvisibility=hidden -DFMI2_OVERRIDE_FUNCTION_PREFIX"
_GUID_GOES_HERE = "{guid}"


def _elements(variables: list[Variable]) -> Iterator[tuple[Variable, int]]:
    """In the order of their value references."""
    return ((variable, k) for variable in variables for k in range(len(variable.starts)))


def _c_type(variable: Variable) -> str:
    return "I" if variable.type in ENUMERATIONS else variable.type[0]


def _layout(variables: list[Variable]) -> dict[str, object]:
    """What goes in the gaps of slave.c. C has no empty arrays, so those get a place at the end that nothing names."""
    elements, members = list(_elements(variables)), sorted(variables, key=lambda variable: not variable.starts)
    return {
        "variable_count": len(elements),
        "variable_members": "\n".join(f"        double {v.name}[{len(v.starts) or 1}];" for v in members),
        "variable_starts": initialiser(np.array([variable.starts[k] for variable, k in elements])),
        "variable_types": braces(f"'{_c_type(variable)}'" for variable, _ in elements),
        "variable_causalities": braces(f"'{variable.causality[0]}'" for variable, _ in elements),
    }


def _add_variable(parent: ET.Element, reference: int, variable: Variable, k: int) -> None:
    sampled = variable.causality == "output" or variable.type != "Real"
    element = ET.SubElement(
        parent,
        "ScalarVariable",
        name=variable.name if len(variable.starts) == 1 else f"{variable.name}[{k + 1}]",
        valueReference=str(reference),
        description=f"{variable.labels[k]}: {variable.description}" if variable.labels else variable.description,
        causality=variable.causality,
        variability="fixed" if variable.causality == "parameter" else "discrete" if sampled else "continuous",
    )
    if variable.type in ENUMERATIONS:
        ET.SubElement(element, "Enumeration", declaredType=variable.type)
    elif variable.causality == "output":
        ET.SubElement(element, variable.type)
    else:
        start = {"Real": float, "Integer": int, "Boolean": bool}[variable.type](variable.starts[k])
        ET.SubElement(element, variable.type, start=str(start).lower())


def _description(order: Order, variables: list[Variable], guid: str, c_files: list[str]) -> bytes:
    """modelDescription.xml, with its parts in the order that the schema wants."""
    root = ET.Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=order.prefix,
        guid=guid,
        description=f"A learning controller: an oaktd_fast {type(order.learner).__name__}",
        generationTool="oaktd export",
        variableNamingConvention="structured",
    )
    slave = ET.SubElement(
        root,
        "CoSimulation",
        modelIdentifier=order.prefix,
        canHandleVariableCommunicationStepSize="true",
        canNotUseMemoryManagementFunctions="true",
        canGetAndSetFMUstate="true",
        canSerializeFMUstate=str(not order.frozen).lower(),
    )
    ET.SubElement(slave, "SourceFiles").extend(ET.Element("File", name=name) for name in c_files)
    if used := [name for name in ENUMERATIONS if any(variable.type == name for variable in variables)]:
        types = ET.SubElement(root, "TypeDefinitions")
        for name in used:
            items = ET.SubElement(ET.SubElement(types, "SimpleType", name=name), "Enumeration")
            items.extend(ET.Element("Item", name=str(item), value=str(k)) for k, item in enumerate(ENUMERATIONS[name]))
    categories = ET.SubElement(root, "LogCategories")
    categories.extend(ET.Element("Category", name=name) for name in ("logStatusWarning", "logStatusError"))
    (period,) = (variable.start for variable in variables if variable.name == "period")
    ET.SubElement(root, "DefaultExperiment", startTime="0", stopTime=str(1000 * period), stepSize=str(period))
    listed, outputs = ET.SubElement(root, "ModelVariables"), []
    for reference, (variable, k) in enumerate(_elements(variables)):
        _add_variable(listed, reference, variable, k)
        outputs += [str(reference + 1)] * (variable.causality == "output")
    structure = ET.SubElement(root, "ModelStructure")
    for tag in ("Outputs", "InitialUnknowns"):  # an output changes only within a step, so it closes no algebraic loop
        ET.SubElement(structure, tag).extend(ET.Element("Unknown", index=index, dependencies="") for index in outputs)
    ET.indent(root)
    return ET.tostring(root, "UTF-8", xml_declaration=True)


def _compiler() -> list[str]:
    command = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix")
    for name in command[:1] or ("cc", "gcc", "clang"):
        if found := shutil.which(name):
            return [os.path.abspath(found) if os.path.dirname(name) else found, *command[1:]]
    missing = f"CC names {command[0]}, which is not installed" if command else "there is no cc, gcc or clang"
    raise ValueError(f"an FMU's binary needs a C compiler, and {missing}; install gcc or clang, or name one in CC")


def _build(compiler: list[str], sources: Mapping[str, str], c_files: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        folder.write_all(Path(scratch), sources)
        command = [*compiler, *_FLAGS.split(), *c_files, "-o", f"slave{_LIBRARY}", "-lm"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise ValueError(f"{compiler[0]} could not build the FMU's binary: {done.stderr[-500:]}")
        return Path(scratch, f"slave{_LIBRARY}").read_bytes()


def _check_place(out: Path) -> None:
    if out.suffix.lower() != ".fmu" or out.is_dir():
        raise ValueError(f"an FMU is one file whose name ends in .fmu, and {out} is not that")
    if out.exists():
        try:
            with zipfile.ZipFile(out) as archive:
                ours = archive.comment == _SEAL
        except zipfile.BadZipFile:
            ours = not out.stat().st_size
        if not ours:
            raise ValueError(f"{out} is not from an earlier export, so it was left alone; use another name")


def write(order: Order) -> Written:
    _check_place(order.out)
    prefix, compiler, source = order.prefix, _compiler(), order.source()
    variables = variables_of(order.learner, source.LEARNER, order.frozen)
    templates = {f"{prefix}.h": "oaktd.h", f"{prefix}.c": "oaktd.c", f"{prefix}_slave.c": "fmu/slave.c"}
    texts = source.render(templates, guid=_GUID_GOES_HERE, **_layout(variables))
    guid, (*_, slave) = f"{{{uuid.uuid5(uuid.NAMESPACE_OID, ''.join(texts.values()))}}}", templates
    texts[slave] = texts[slave].replace(_GUID_GOES_HERE, guid)
    c_files = [name for name in texts if name.endswith(".c")]
    contents = {
        "modelDescription.xml": _description(order, variables, guid, c_files),
        f"binaries/{_PLATFORM}/{prefix}{_LIBRARY}": _build(compiler, texts, c_files),
        **{f"sources/{name}": text.encode() for name, text in texts.items()},
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.comment = _SEAL
        for name, content in contents.items():
            (entry := zipfile.ZipInfo(name)).external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    order.out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(order.out, data.getvalue())
    period = order.learner.period
    pace = f"every {period:g} s" if period else "every second, as its period is not known; set the parameter `period`"
    return Written(
        source, f"wrote {order.out}: an FMI 2.0 FMU with its sources and a {_PLATFORM} binary. It ticks {pace}"
    )
