"""The constants of the adaptive rule. One set serves every task; `bench/tune_defaults.py` searches them.

Times are in updates. A quantity that fades with time T is halved after T updates.
"""

CONSTANTS = {
    # Schedules stop falling here, so that an old agent still follows a plant that changes.
    "maturity": 150_000.0,
    "beta_time": 60_000.0,
    "alpha_time": 551_000.0,  # the slow rates fade with this as well as with beta_time
    "epsilon_time": 870.0,
    "epsilon_floor": 0.0112,  # as a share of the first epsilon
    # The dictionary starts coarse, by this share of Config.radius, and refines with radius_time.
    "radius_boost": 0.304,
    "radius_time": 5_000.0,
    "radius_growth": 0.000588,  # each time that a full dictionary meets a novel state
    "radius_relax": 1.52e-05,  # each update
    "redundancy": 0.727,  # a centre gives way if its squared spacing is under this share of the newcomer's
    # The fast update.
    "advantage": 0.0422,  # the step on advantages, as a share of the step on the state's value
    "visit_cap": 0.676,  # how much of a state's remaining trace is taken off its new one
    "trace_cut": 0.175,  # of the trace, after the least likely action; Watkins's Q(lambda) has 1
    "error_rate": 0.018,  # of the running mean of |TD error|, which sets the softmax's temperature
    "averaging_limit": 16_300.0,  # the longest window of the averaged weights
    "baseline_time": 5_000.0,  # the window of the mean reward that values are measured from
    # The slow update.
    "residual": 0.65,  # the weight of the next state in the gradient; the paper has 1
    "relevance_floor": 0.02,
    "relevance_pull": 0.00743,  # towards 1, so that a sensor that was written off can come back
    "relevance_tilt": 0.2,  # rises outweigh falls by this, so a sensor that has no effect either way sinks
    # The additive features.
    "hat_slope": 6.6,  # 1 over a hat's half-width, in ranges
    "line": 4.0,  # the slope of the straight line, in heights of a hat
    # Imitation.
    "margin": 1.0,  # in mean TD errors, or in mean rewards if those are smaller
    "imitation_rate": 0.5,
}
