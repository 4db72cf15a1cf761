"""The prefix: which ones are allowed, and putting one in."""

import functools
import re

DEFAULT = "oaktd"
_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl
    concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete
    do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
    requires restrict return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
    while xor xor_eq
"""
# The standard headers, and those that common C libraries include from them. PREFIX.h would hide one.
_HEADERS = """
    assert complex ctype errno fenv inttypes iso646 limits locale math setjmp signal stdalign stdarg stdatomic stdbool
    stddef stdint stdio stdlib stdnoreturn string tgmath threads time uchar wchar wctype
    alloca endian fcntl features malloc mm_malloc mmintrin emmintrin xmmintrin newlib pthread reent sched strings unistd
"""
_TAKEN = re.compile(r"va|sem|aio|mtx|cnd|atomic|(pthread|posix)_\w+")  # va_start, sem_init and so on
# The command `oaktd import` and the package oaktd_fast keep their names.
_PLACES = re.compile(r"\b(?:oaktd(?=_(?!fast)|\.h)|OAKTD(?=_))")

# What the hand-written C and the C library's headers call their own.
_RUNTIME = """
    state real real_bits l LANES EACH_LANE EACH_OF READY LOAD LOAD_ROWS PIECE MANTISSA_BITS EXPONENT_BIAS NULL NAN
    INFINITY exceeds plus floored modulo lesser greater ready complete check in_bounds serve ask stream source field
    fields limits orders forms form kind preamble put get fetch deposit rank possible matches
    VECTORS GIVEN ANSWERS IN_FLASH vectors tolerances replay_tick unpack UNPACK
    exp log pow sqrt floor ceil round trunc remainder finite gamma signgam significand drem scalb nan erf index y0 y1
    yn j0 j1 jn abs div free rand random exit memcpy memset memmove
"""
# With a prefix before them, these would make a public name.
_PUBLIC_ENDINGS = re.compile(
    r".+_(init|act|act_masked|q_values|novelty|start|step|end|dump|restore|dump_to|restore_from|agent|real|status|"
    r"writer|reader|action_values|rehearse|reset|regulator|planner|self_test|SENSORS|ACTIONS|MEASUREMENTS|ACTUATORS|CAPACITY|OK|MEMORY|NAMES|EXAMPLE)"
)


@functools.cache
def is_reserved(name: str) -> bool:
    """Whether a name from the kernels needs another spelling in C."""
    return (
        (name != "new" and name in _KEYWORDS.split())
        or name in _RUNTIME.split()
        or bool(_PUBLIC_ENDINGS.fullmatch(name))
    )


def with_prefix(code: str, prefix: str) -> str:
    return _PLACES.sub(lambda found: prefix if found[0] == DEFAULT else prefix.upper(), code)


def check_prefix(prefix: str) -> None:
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", prefix) or len(prefix) > 64:
        raise ValueError(
            f"prefix {prefix!r} is not a valid C identifier; use up to 64 letters and digits, "
            "with a letter first and single underscores between them"
        )
    if prefix in _KEYWORDS.split():
        raise ValueError(f"prefix {prefix!r} is a keyword of C or C++, not a valid identifier; choose another")
    if prefix.lower() in _HEADERS.split():
        raise ValueError(f"prefix {prefix!r} would hide the system's {prefix.lower()}.h; choose another")
    if _TAKEN.fullmatch(prefix):
        raise ValueError(f"prefix {prefix!r} would clash with names in the C library; choose another")
