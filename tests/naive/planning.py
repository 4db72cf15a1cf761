"""Planner's arithmetic, slowly, in float64 and one point at a time. `s` is a namespace of its fields."""

import itertools

import numpy as np


def powers(inputs):
    """The factors of each monomial, in the kernel's order. The index `inputs` stands for 1."""
    pairs = [(i, j) for i in range(inputs + 1) for j in range(i + 1)]
    return pairs + [(i, *pair) for i in range(inputs if inputs <= 7 else 0) for pair in pairs if pair[0] <= i]


def monomials(point):
    z = np.append(point, 1.0)
    return np.array([z[list(factors)].prod() for factors in powers(len(point))])


def corners(before, after):
    """The reward's own regressors, for states that count from the sensors' 0."""
    return np.concatenate([abs(after) - abs(before), abs(after)])


def predict(s, point, ticks=1):
    """The change of state, and the reward."""
    n, terms = s.sensors, monomials(point)
    change, reward = np.split(ticks * terms @ s.weights[: len(terms), : n + 1], [n])
    before = point[:n] - s.zero_state
    return change, reward[0] + corners(before, before + change) * np.repeat([1, ticks], n) @ s.weights[len(terms) :, n]


class Regression:
    """Every row is kept in the sensors' own units, and all are solved at once in the units of the day."""

    def __init__(self, s):
        self.s, self.rows, self.weight, self.steps = s, [], 1.0, 0
        self.change_power, self.since_ridge = np.zeros(s.sensors), {}

    def add(self, point, after, reward, origin, span):
        """`point` is (x, u) and `after` the next x, both from `origin`. `span` is each sensor's range now."""
        s, n, change = self.s, self.s.sensors, after - point[: self.s.sensors]
        self.change_power += (change**2 - self.change_power) / (self.steps + 1)
        size = np.mean(change**2 / (self.change_power + 1e-20 * span**2 + 1e-300))
        self.weight *= 1 + min(s.recency / (self.steps + 1), 0.01)
        scale = np.sqrt(self.weight / (1 + size / s.small_move))
        row = np.concatenate([monomials(point), corners(point[:n] + origin, after + origin)])
        self.rows.append(scale * np.concatenate([row, change, [reward]]))
        k, terms = self.steps % n, len(row) - 2 * n
        nudge, smooth = 0.02 * span[k] * np.eye(len(point))[k], np.zeros(len(row) + n + 1)
        smooth[:terms], smooth[len(row) + k] = (monomials(point + nudge) - monomials(point - nudge)) / 0.04, -span[k]
        self.rows.append(scale * s.smoothing * n**1.5 * smooth)
        term, power = self.steps % len(row), self.since_ridge
        for j, value in enumerate(scale * row):
            power[j] = power.get(j, 0) + value**2
        penalty = s.ridge * power.pop(term) if term < terms else None
        if penalty is None:
            least = 1e-5 * self.weight * len(row) * span[(term - terms) % n] ** 2
            penalty = (s.progress_ridge if term < terms + n else s.distance_ridge) * (power.pop(term) + least)
        self.rows.append(np.sqrt(penalty) * np.eye(len(smooth))[term])
        self.steps += 1

    def predict(self, point, origin):
        table, n, terms = np.array(self.rows), self.s.sensors, monomials(point)
        table, targets = np.split(table, [-n - 1], axis=1)
        size = np.linalg.norm(table, axis=0)
        change = terms / size[: len(terms)] @ np.linalg.lstsq((table / size)[:, : len(terms)], targets[:, :n])[0]
        row = np.concatenate([terms, corners(point[:n] + origin, point[:n] + change + origin)])
        return change, row / size @ np.linalg.lstsq(table / size, targets[:, n])[0]


def filtered(s, predicted, measured):
    innovation, band = measured - predicted, 3 * s.noise
    return measured - (1 - s.filter_gain) * band**2 / (band**2 + innovation**2 + 1e-30) * innovation


def features(s, x):
    """Attention, without its tail, times a Gaussian kernel."""
    offsets = s.relevance * (x - s.centers[:, : s.n].T) / s.radius
    scores = -s.sharpness * abs(offsets).sum(axis=1)
    attention = np.maximum(np.exp(scores - scores.max()) - 2.0**-s.attention_reach, 0)
    return attention / attention.sum() * np.exp(-(offsets**2).sum(axis=1) / (2 * s.width**2))


def td_update(s, phi, next_phi, reward):
    """The weights after one step of TD(lambda) that does not end the episode."""
    theta, trace, decay = s.theta[0, : s.n], s.trace_scale * s.trace[0, : s.n], s.gamma * s.lam
    error = reward + s.gamma * theta @ next_phi - theta @ phi
    trace = decay * trace + max(1 - decay * trace @ phi, 0) * phi / (phi @ phi + 1e-6)
    return theta + s.beta * s.beta_time / (s.beta_time + s.steps // 16 * 16) * error * trace


def goal_chance(s, x):
    bump = np.exp(-((x - s.goal) ** 2 / (2 * (4 * s.goal_power + s.goal_width**2))).sum())
    return s.goal_chance * bump * (s.good_endings > 0)


def feared_loss(s):
    return s.ending_loss + s.wariness * max(s.reward_mean - s.reward_spread, 0)


def risk(s, x):
    return s.caution * feared_loss(s) * np.mean((x - s.mean_state[: s.sensors]) ** 2)


def trust(s):
    daring = 1 / (1 + s.care * feared_loss(s) / (s.reward_spread + s.ending_gain + 1e-20))
    roughness = np.interp(s.radius / s.fine_radius, [1, 1.5], [0, 1])
    return daring * (1 - 0.7 * roughness * min(s.dependence / 0.1, 1))


def schedule(s):
    """The ticks in each step of the plan, and the share of the remaining merit that is taken after it."""
    ticks = [max(s.pace - s.phase, 1)] + [s.pace] * (s.horizon - 1)
    shares = [s.handover * trust(s) * ((t + s.clock) % 16 == 0) for t in range(1, s.horizon)]
    return ticks, [*(share * (share > 0.02) for share in shares), 1.0]


def lane_action(s, last, lane, t, shift, x):
    """`last` has the plan before this improvement."""
    n, m, planned = s.sensors, s.actuators, min(t + shift, s.horizon - 1)
    if s.hold_from[lane] < t + 0.5 < s.hold_until[lane]:
        return s.held[:, lane]
    if lane in (6, 8):
        return np.clip(s.mean_state[n : n + m] + s.home_gains[:, :n] @ (x - s.mean_state[:n]), -1, 1)
    gains, point = last.plan_gains[planned * m : (planned + 1) * m], last.plan[planned]
    size = (1, 0.5, 0.2, 0.05, 0, 2)[lane] if lane < 6 else 0
    return (lane != 7) * np.clip(point[n:] + size * gains[:, n + m] + gains[:, :n] @ (x - point[:n]), -1, 1)


def merit(s, last, lane, shift):
    """Of one lane, with no exploring."""
    x, earned, alive, discount, left, total = s.here[: s.sensors], 0.0, 1.0, 1.0, 1.0, 0.0
    for t, (ticks, share) in enumerate(zip(*schedule(s), strict=True)):
        change, reward = predict(s, np.append(x, lane_action(s, last, lane, t, shift, x)), ticks)
        reward = min(reward, ticks * s.best_reward) + ticks * (s.first_reward - s.reward_mean - risk(s, x))
        ends = min(ticks * goal_chance(s, x), 1)
        earned += discount * alive * (ends * s.ending_gain / (1 - s.gamma) + (1 - ends) * reward)
        x, alive = np.clip(x + change, s.lowest - 0.1, s.highest + 0.1), alive * (1 - ends)
        discount *= s.gamma**ticks
        total += left * share * (earned + alive * discount * trust(s) * s.theta[0, : s.n] @ features(s, x))
        left *= 1 - share
    return total


def plan_gains(s):
    """(K, k) at each time of the plan, from the textbook's iLQR equations."""
    n, m, found = s.sensors, s.actuators, []
    hessian, slope = np.diag(s.curvature[:n]), np.zeros(n)
    for point, ticks, share in reversed(list(zip(s.plan, *schedule(s), strict=True))):
        here = np.append(*predict(s, point, ticks))
        slopes = np.array([(np.append(*predict(s, point + d, ticks)) - here) / 1e-3 for d in 1e-3 * np.eye(n + m)]).T
        jacobian, cost = slopes[:n] + np.eye(n, n + m), -slopes[n]
        for k, d in enumerate(1e-6 * np.eye(n)):
            cost[k] += ticks * (risk(s, point[:n] + d) - risk(s, point[:n] - d)) / 2e-6
        big = ticks * np.diag(s.curvature) + s.gamma**ticks * jacobian.T @ hessian @ jacobian
        small = cost + s.gamma**ticks * (1 - share) * jacobian.T @ slope
        gains = np.zeros((m, n + 1))
        for _, a in itertools.product(range(4), range(m)):
            gains[a] = 0
            gains[a] = -(np.append(big[n + a, :n], small[n + a]) + big[n + a, n:] @ gains) / big[n + a, n + a]
            if abs(wanted := point[n + a] + gains[a, n]) > 1:
                gains[a] = np.append(np.zeros(n), np.sign(wanted) - point[n + a])
        closed = np.vstack([np.eye(n), gains[:, :n]])
        hessian, slope = closed.T @ big @ closed, closed.T @ (small + big[:, n:] @ gains[:, n])
        found.insert(0, gains)
    return np.array(found)
