"""What a Runner says of its runs."""

from typing import NamedTuple

from oaktd_fast.loop.histogram import Timing


class Report(NamedTuple):
    """Totals over all of a Runner's runs."""

    ticks: int
    missed: int  # periods that ended before their action was written
    faults: int  # bad readings and alarms
    last_fault: str | None
    failed_saves: int
    jitter: Timing  # from when a tick was due until it began
    compute: Timing  # from the end of `read` to the start of `write`
    cycle: Timing  # from the start of `read` to the end of `write`
    unrecorded: int  # ticks that a full or stalled disk left out of the record
    rehearsed: int  # updates

    def __str__(self) -> str:
        lines = [
            f"{self.ticks:,} ticks, {self.missed:,} missed deadlines, {self.faults:,} faults, "
            f"{self.failed_saves:,} failed saves"
            + f", {self.unrecorded:,} ticks unrecorded" * bool(self.unrecorded)
            + f", {self.rehearsed:,} updates rehearsed" * bool(self.rehearsed),
            *(f"{name + ':':9}{getattr(self, name)}" for name in ("jitter", "compute", "cycle")),
        ]
        return "\n".join(lines + [f"last fault: {self.last_fault}"] * bool(self.faults))
