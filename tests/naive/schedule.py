"""How the default rule's rates follow t, the number of updates. `c` has the settings and constants."""


def fade(c, t, time):
    """1 at first, a half after `time` updates, and constant from maturity on."""
    return time / (time + min(t, c.maturity))


def stepped(t):
    """Schedules are read every 16 updates."""
    return t - t % 16


def beta(c, t):
    return c.beta * fade(c, stepped(t), c.beta_time)


def slow_fade(c, t):
    """On both slow rates, so that alpha / beta falls."""
    return fade(c, stepped(t), c.beta_time) * fade(c, stepped(t), c.maturity)


def epsilon(c, t):
    return c.epsilon * (c.epsilon_floor + (1 - c.epsilon_floor) * fade(c, stepped(t), c.epsilon_time))


def daring(c, t, imitated_at):
    """The share of its strength that exploring has regained since the last imitation."""
    since = max(stepped(t) - imitated_at, 0) + 1
    return since / (since + c.caution_time) if imitated_at else 1.0


def least_radius(c, t):
    return c.radius * (1 + c.radius_boost * fade(c, t, c.radius_time))


def is_slow_turn(t, period):
    """Once in a period, in a phase that moves each 64 steps."""
    return (t + t // 64) % period == 0


def averaging_share(c, t):
    """How far the averaged weights move towards θ. A long window is served each 16 steps."""
    window = 1 + c.averaging * min(t, c.maturity)
    period = 16 if window >= 128 else 1
    return period / window if t % period == 0 else 0.0


def haste(gamma):
    """From 1 to 5, as the horizon falls from 50 steps to 10."""
    return min(max(50 * (1 - gamma), 1), 5)
