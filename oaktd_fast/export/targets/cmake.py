"""A folder with the C, an example and a CMake file."""

from oaktd_fast.export import folder
from oaktd_fast.export.targets import Order, Written

MARK = "CMakeLists.txt"


def write(order: Order) -> Written:
    prefix = order.prefix
    templates = {f"{prefix}.h": "oaktd.h", f"{prefix}.c": "oaktd.c", f"{prefix}_example.c": "example.c"}
    manifests, source = folder.manifests([MARK], order.out, prefix), order.source()
    folder.write_all(order.out, source.render(templates) | manifests)
    return Written(source, f"wrote {', '.join(templates)} and {MARK} in {order.out}")
