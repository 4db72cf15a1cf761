"""How the default rule's rates follow t, the number of updates. `c` has the settings and constants."""


def fade(c, t, time):
    """1 at first, a half after `time` updates, and constant from maturity on."""
    return time / (time + min(t, c.maturity))


def beta(c, t):
    return c.beta * fade(c, t, c.beta_time)


def slow_fade(c, t):
    """On both slow rates, so that alpha / beta falls."""
    return fade(c, t, c.beta_time) * fade(c, t, c.maturity)


def epsilon(c, t):
    return c.epsilon * (c.epsilon_floor + (1 - c.epsilon_floor) * fade(c, t, c.epsilon_time))


def least_radius(c, t):
    return c.radius * (1 + c.radius_boost * fade(c, t, c.radius_time))


def is_slow_turn(t):
    """Every second step, in a phase that flips each 64."""
    return (t + t // 64) % 2 == 0


def averaging_share(c, t):
    """How far the averaged weights move towards θ. A long window is served each 16 steps."""
    window = 1 + c.averaging * min(t, c.maturity)
    period = 16 if window >= 128 else 1
    return period / window if t % period == 0 else 0.0


def haste(gamma):
    """From 1 to 5, as the horizon falls from 50 steps to 10."""
    return min(max(50 * (1 - gamma), 1), 5)
