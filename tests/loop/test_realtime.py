"""The fixed-rate runner, on a clock that the tests move."""

import signal
import threading
import time
import tracemalloc

import numpy as np
import pytest
from driving import OBS, state, trained

from oaktd_fast import Agent, Config, Regulator, realtime
from oaktd_fast.loop.histogram import Histogram
from oaktd_fast.realtime import Reading, Runner, Sample

MS = 1_000_000
SAFE = "safe"


class Bench:
    """A clock, and a plant that plays back readings. `delays` and `oversleeps` are nanoseconds, by tick."""

    def __init__(self):
        self.now, self.began, self.written = 0, [], []
        self.readings, self.delays, self.oversleeps = {}, {}, {}

    def sleep(self, seconds):
        self.now += round(seconds * 1e9) + self.oversleeps.get(len(self.began), 0)

    def read(self):
        tick = len(self.began)
        self.began.append(self.now)
        self.now += self.delays.get(tick, 0)
        reading = self.readings.get(tick, (obs(tick), 1.0))
        return reading() if callable(reading) else reading

    def runner(self, agent, **options):
        return Runner(agent, 0.001, self.read, self.written.append, SAFE, **options)


def obs(tick):
    return np.sin(OBS * (tick + 1))


@pytest.fixture
def bench(monkeypatch):
    bench = Bench()
    monkeypatch.setattr(realtime, "perf_counter_ns", lambda: bench.now)
    monkeypatch.setattr(realtime, "sleep", bench.sleep)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    yield bench
    signal.signal(signal.SIGINT, before)


def test_deadlines_do_not_drift(agent, bench):
    bench.delays, bench.oversleeps = dict.fromkeys(range(500), 300_000), dict.fromkeys(range(500), 70_000)
    report = bench.runner(agent).run(500)
    assert bench.began[1:] == [tick * MS + 70_000 for tick in range(1, 500)]
    assert (report.ticks, report.missed, report.faults) == (500, 0, 0)
    assert (report.jitter.p50, report.cycle.max, report.compute.max) == (70e-6, 300e-6, 0)
    assert "500 ticks, 0 missed" in str(report)


@pytest.mark.parametrize(
    ("delays", "oversleeps", "began", "missed"),
    [
        ({1: 1.25}, {}, [0, 1, 2.25, 3], 1),
        ({1: 3.5}, {}, [0, 1, 4.5, 5], 3),
        ({}, {1: 3.5}, [0, 4.5, 5, 6], 3),
        ({1: 0.75}, {1: 0.5}, [0, 1.5, 2.25, 3], 1),
    ],
)
def test_missed_periods_are_counted_and_not_made_up(agent, bench, delays, oversleeps, began, missed):
    bench.delays, bench.oversleeps = ({t: int(x * MS) for t, x in late.items()} for late in (delays, oversleeps))
    assert bench.runner(agent).run(4).missed == missed
    assert bench.began == [x * MS for x in began]


def test_spinning_absorbs_a_late_wake(agent, bench, monkeypatch):
    def ticking():
        bench.now += 1000
        return bench.now

    monkeypatch.setattr(realtime, "perf_counter_ns", ticking)
    bench.oversleeps = dict.fromkeys(range(20), 70_000)
    assert bench.runner(agent, spin=1e-4).run(20).jitter.max <= 1e-6


def test_the_runner_makes_the_calls_of_a_plain_loop(agent, bench):
    bench.readings = {
        0: Reading(obs(0), 0.0, mask=[0, 0, 1]),
        1: Reading(obs(1), 2, mask=[0, 1, 0], applied=0),
        2: Reading(obs(2), 3.0, terminated=True, mask=[0, 0, 0], applied=2),
        3: (obs(3), 9.0, True),  # still tripped
        5: Reading(obs(5), 4.0, truncated=True, mask=[1, 0, 0]),
    }
    twin = trained()
    expected = [twin.start(obs(0), mask=[0, 0, 1]), twin.step(obs(1), 2, mask=[0, 1, 0], applied=0)]
    twin.end(obs(2), 3.0, True, applied=2)
    expected += [SAFE, SAFE, twin.start(obs(4))]
    twin.end(obs(5), 4.0, False, mask=[1, 0, 0])
    expected += [SAFE, twin.start(obs(6)), SAFE]
    assert bench.runner(agent).run(7).faults == 0
    assert (bench.written, state(agent)) == (expected, state(twin))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (None, "no reading"),
        (([0, np.nan, 0], 1.0), "nan at sensor 1"),
        ((OBS[:2], 1.0), "shape"),
        ((OBS, np.inf), "reward"),
        (OBS, "not (obs, reward)"),
        (Reading(OBS, 1.0, mask=[0, 0, 0]), "mask is empty"),
        (Reading(OBS, 1.0, terminated="no"), "terminated"),
    ],
)
def test_a_bad_reading_gets_the_fallback_and_nothing_is_learnt_across_it(agent, bench, bad, cause):
    bench.readings, twin = {2: bad, 3: bad}, trained()
    before = [twin.start(obs(0)), twin.step(obs(1), 1.0)]
    after = [twin.start(obs(4)), twin.step(obs(5), 1.0)]
    report = bench.runner(agent).run(6)
    assert (bench.written, state(agent)) == ([*before, SAFE, SAFE, *after, SAFE], state(twin))
    assert report.faults == 2
    assert cause in report.last_fault


def test_stop_ends_a_run_and_the_next_starts_afresh(agent, bench):
    runner, steps = bench.runner(agent), agent.steps
    bench.readings = {2: lambda: runner.stop() or (OBS, 1.0)}
    assert runner.run(100).ticks == 3
    assert runner.run(3).ticks == 6
    assert (agent.steps - steps, bench.written[3], bench.written[7]) == (4, SAFE, SAFE)


@pytest.mark.parametrize(
    ("event", "raised"),
    [
        (lambda: int("x"), ValueError),
        (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt),
        (lambda: signal.raise_signal(signal.SIGTERM), SystemExit),
    ],
)
def test_any_exit_writes_the_fallback_and_saves_even_under_a_second_signal(agent, bench, tmp_path, event, raised):
    def write(action):
        if action == SAFE:
            signal.raise_signal(signal.SIGINT)
        bench.written.append(action)

    bench.readings, handlers = {5: event}, [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    runner = Runner(agent, 0.001, bench.read, write, SAFE, checkpoint=tmp_path / "agent.npz")
    with pytest.raises(raised):
        runner.run(100)
    assert (bench.written[5:], runner.report().ticks) == ([SAFE], 5)
    assert state(Agent.load(tmp_path / "agent.npz")) == state(agent)
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers


def test_a_signal_that_read_swallows_still_ends_the_run(agent, bench):
    def careless():
        try:
            signal.raise_signal(signal.SIGTERM)
        except BaseException:
            return None

    bench.readings = {2: careless}
    with pytest.raises(SystemExit, match="143"):
        bench.runner(agent).run(100)
    assert len(bench.began) == 3


def test_the_programs_own_handler_still_runs(agent, bench):
    runner = bench.runner(agent)
    bench.readings = {2: lambda: signal.raise_signal(signal.SIGTERM)}
    before = signal.signal(signal.SIGTERM, lambda *_: runner.stop())
    try:
        assert runner.run(100).ticks == 3
    finally:
        signal.signal(signal.SIGTERM, before)


def test_a_kill_that_lands_in_another_signals_handler_is_not_lost(agent, bench):
    bench.readings = {2: lambda: signal.raise_signal(signal.SIGUSR2)}
    before = signal.signal(signal.SIGUSR2, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        with pytest.raises(SystemExit, match="143"):
            bench.runner(agent).run(100)
    finally:
        signal.signal(signal.SIGUSR2, before)


@pytest.mark.parametrize(("jump", "stall"), [(3600, 0), (-3600, 0), (0, 5)])
def test_nothing_is_learnt_across_a_jump_of_the_clock_and_the_record_follows_it(
    agent, bench, tmp_path, monkeypatch, jump, stall
):
    """A suspended machine looks the same: the time of day jumps, and the monotonic clock does not."""
    monkeypatch.setattr(time, "time_ns", lambda: bench.now + 10**15 + jump * 10**9 * (len(bench.began) > 2))
    bench.oversleeps, twin = {2: stall * 1000 * MS}, trained()
    expected = [twin.start(obs(0)), twin.step(obs(1), 1.0), twin.start(obs(2)), twin.step(obs(3), 1.0), SAFE]
    bench.runner(agent, record=tmp_path / "a.csv").run(4)
    assert (bench.written, state(agent)) == (expected, state(twin))
    times = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1, usecols=0) - 1e6
    assert times == pytest.approx([0, 0.001, 0.002 + jump + stall, 0.003 + jump + stall], abs=1e-6)


def test_a_simulation_runs_faster_and_keeps_the_plants_time(bench, tmp_path):
    regulator = Regulator(0, 100, 60)
    bench.readings, bench.oversleeps = dict.fromkeys(range(5), (20.0, 50.0)), {4: 7 * MS}
    Runner(regulator, 2.0, bench.read, id, 0, speed=1000, record=tmp_path / "a.csv").run(5)
    assert (bench.began[:4], regulator.period) == ([0, 2 * MS, 4 * MS, 6 * MS], 2)
    assert np.diff(np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1, usecols=0)) == pytest.approx([2] * 4)


def test_a_write_that_fails_is_followed_by_the_fallback_and_the_save(agent, bench, tmp_path):
    def write(action):
        bench.written.append(action)
        raise ConnectionError

    with pytest.raises(ConnectionError):
        Runner(agent, 0.001, bench.read, write, SAFE, checkpoint=tmp_path / "agent.npz").run(100)
    assert bench.written[1:] == [SAFE]
    assert state(Agent.load(tmp_path / "agent.npz")) == state(agent)


def test_it_runs_in_another_thread_on_the_real_clock(agent):
    written, enough = [], threading.Event()

    def write(action):
        written.append(action)
        if len(written) == 5:
            enough.set()

    runner = Runner(agent, 0.001, lambda: (OBS, 1.0), write, SAFE)
    thread = threading.Thread(target=runner.run, daemon=True)
    thread.start()
    assert enough.wait(60)
    with pytest.raises(ValueError, match="already running"):
        runner.run(1)
    runner.stop()
    thread.join(60)
    assert written.index(SAFE) == runner.report().ticks == len(written) - 1


def test_saves_are_periodic_and_a_failed_one_does_not_stop_the_plant(agent, bench, tmp_path, monkeypatch):
    times, save = [], realtime.Saver.save

    def failing_once(saver):
        times.append(bench.now // MS)
        save(saver)
        if len(times) == 1:
            raise OSError

    monkeypatch.setattr(realtime.Saver, "save", failing_once)
    report = bench.runner(agent, checkpoint=tmp_path / "agent.npz", save_every=0.01).run(35)
    assert (times, report.ticks, report.failed_saves) == ([10, 20, 30, 34], 35, 1)


def test_a_checkpoint_that_cannot_be_written_is_found_before_the_first_tick(agent, bench, tmp_path):
    with pytest.raises(FileNotFoundError):
        bench.runner(agent, checkpoint=tmp_path / "none" / "agent.npz").run(5)
    assert bench.written == [SAFE]


def test_memory_is_flat(agent, bench):
    runner = Runner(agent, 0.001, lambda: (OBS, 1.0) if bench.now % (7 * MS) else None, id, SAFE)
    tracemalloc.start()
    try:
        runner.run(1000)
        before = tracemalloc.get_traced_memory()[0]
        runner.run(10_000)
        assert tracemalloc.get_traced_memory()[0] - before < 5000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "bad",
    [
        *({"period": period} for period in (0, np.nan, "1")),
        *({"speed": speed} for speed in (0, np.inf, True)),
        *({name: -1} for name in ("read", "spin", "agent", "checkpoint")),
    ],
    ids=str,
)
def test_bad_arguments_are_named(agent, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Runner(**{"agent": agent, "period": 0.1, "read": id, "write": id, "fallback": 0} | bad)


def test_percentiles_are_within_their_stated_error():
    histogram, durations = Histogram(), np.random.default_rng(0).lognormal(10, 3, 5001).astype(int)
    assert histogram.timing() == (0, 0, 0, 0)
    for duration in durations.tolist():
        histogram.add(duration)
    exact = np.percentile(durations, [50, 99, 99.9, 100], method="inverted_cdf") / 1e9
    ratios = np.array(histogram.timing()) / exact
    assert ((ratios >= 1) & (ratios <= 1 + 1 / 32)).all()
    assert ratios[-1] == 1


@pytest.mark.parametrize("rate", [None, 2.0])
def test_a_regulator_gets_the_calls_of_a_plain_loop_and_is_reset_after_each_gap(bench, tmp_path, rate):
    regulator, twin = (Regulator(0, 100, 60, rate=rate, start=40) for _ in range(2))
    bench.readings = {tick: (20.0 + tick, 50) for tick in range(7)}
    bench.readings |= {1: Sample(21.0, 50.0, baseline=41.0, applied=39.0), 2: (np.nan, 50.0)}
    bench.oversleeps = {5: 5000 * MS}
    expected = [twin.step(20.0, 50), twin.step(21.0, 50.0, baseline=41.0, applied=39.0), 5.0]
    twin.reset()
    expected += [twin.step(23.0, 50, applied=rate and 5.0), twin.step(24.0, 50)]
    twin.reset()
    expected += [twin.step(25.0, 50), twin.step(26.0, 50), 5.0]
    report = Runner(regulator, 0.001, bench.read, bench.written.append, 5.0, checkpoint=tmp_path / "r.npz").run(7)
    assert (bench.written, report.faults) == (expected, 1)
    assert state(Regulator.load(tmp_path / "r.npz")) == state(twin)
    assert abs(bench.written[3] - 5) <= 2 if rate else bench.written[3] > 20


@pytest.mark.parametrize("seed", range(5))
def test_rehearsal_fills_the_slack_and_misses_no_deadline(bench, seed):
    class Slow(Agent):
        def rehearse(self, updates):
            bench.now += int(updates * cost * rng.uniform(0.8, 1.2))
            return super().rehearse(updates)

    rng = np.random.default_rng(seed)
    cost = 10 ** rng.uniform(3.5, 5)
    bench.delays = {tick: int(rng.uniform(0, 0.95) * MS) for tick in range(200)}
    report = bench.runner(Slow(3, 3, Config(capacity=16, memory=100)), rehearse=10**6).run(200)
    slack = sum(max(0.8 * MS - delay, 0) for delay in bench.delays.values())
    assert (report.missed, report.jitter.max) == (0, 0)
    assert report.rehearsed * cost > 0.4 * slack


def test_rehearsal_is_capped_and_needs_a_memory(agent, bench):
    assert bench.runner(Agent(3, 3, Config(capacity=16, memory=100))).run(12).rehearsed == 200
    with pytest.raises(ValueError, match="needs an Agent with a memory"):
        bench.runner(agent, rehearse=5)
