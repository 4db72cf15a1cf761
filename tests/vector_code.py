"""Reading the assembly of the compiled float32 step."""

import re

# On whole vector registers: a multiply-add (dot products and updates), the shift that builds 2^k in
# the exponential, and the absolute distance to a centre (attention's scores, and its gradient).
SIGNS = {
    "avx2": (r"vfmadd\d+ps\s.*%ymm", r"vpslld\s+\$23,.*%ymm", r"vandps\s.*%ymm"),
    "neon": (r"fmla\s+v\d+\.4s", r"shl\s+v\d+\.4s, v\d+\.4s, #23", r"fab[ds]\s+v\d+\.4s"),
}
FEWEST_LOOPS = (8, 1, 2)


def innermost_loops(assembly):
    """The text from each label to a branch back to it, with no other label or branch between."""
    for label in re.finditer(r"^(\.LBB\w+):", assembly, re.MULTILINE):
        end = assembly.find(".LBB", label.end())
        if re.match(rf"{re.escape(label[1])}$", assembly[end : end + 40], re.MULTILINE):
            yield assembly[label.end() : end]


def check_vector_loops(instruction_set, assembly):
    loops = list(innermost_loops(assembly))
    counts = [sum(bool(re.search(sign, loop)) for loop in loops) for sign in SIGNS[instruction_set]]
    print(f"loops with {instruction_set} multiply-adds, exponentials and distances: {counts}", flush=True)
    assert all(count >= fewest for count, fewest in zip(counts, FEWEST_LOOPS, strict=True))
