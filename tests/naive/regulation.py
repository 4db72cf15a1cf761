"""Regulator's equations, with dense matrices in float64."""

import itertools

import numpy as np


def bank(poles):
    """x' = A x + b u, for a chain of all-pass sections."""
    size = len(poles)
    a, b, signal = np.zeros((size, size)), np.zeros(size), np.eye(size + 1)[size]  # as weights on (x, u)
    for k, pole in enumerate(poles):
        held, coupling = np.eye(size + 1)[k], np.sqrt(1 - pole**2)
        *a[k], b[k] = pole * held + coupling * signal
        signal = coupling * held - pole * signal
    return a, b


def banks(each_signals_poles):
    """A for all the banks in a row, and B with a column for each signal."""
    size = sum(map(len, each_signals_poles))
    a, b, first = np.zeros((size, size)), np.zeros((size, len(each_signals_poles))), 0
    for signal, poles in enumerate(each_signals_poles):
        own = slice(first, first := first + len(poles))
        a[own, own], b[own, signal] = bank(poles)
    return a, b


def curve(level, bend):
    return (level - 0.5) / (1 - bend * (level - 0.5))


def least_squares(weights, covariance, x, targets, noise):
    """One observation, with a row of weights for each target."""
    gain = covariance @ x / (noise + x @ covariance @ x)
    return weights + np.outer(targets - weights @ x, gain), covariance - np.outer(gain, x @ covariance)


def wald(weights, covariance, first):
    """For the weights from `first` on."""
    return sum(row[first:] @ np.linalg.solve(covariance[first:, first:], row[first:]) for row in weights)


def log_gain(omega, point, first_sensor):
    sensors = point[first_sensor:]
    terms = np.column_stack([sensors, sensors**2]).ravel()
    return np.clip(omega[0] + omega[1 + 2 * first_sensor :] @ terms, -2.5, 2.5)


def slopes_step(slopes, standard, x, residual, covariance, noise):
    """A Newton step of one measurement's slopes, a row for each standardised coordinate."""
    error, leverage = residual - standard @ slopes @ x, x @ covariance @ x
    step = 2 * error * covariance @ x / (noise + leverage + 2 * leverage * standard @ standard)
    return 0.999 * slopes + np.outer(standard, step)


def attention(point, centres, metric, spacing):
    distances = (point - centres) ** 2 @ metric / spacing**2
    beyond = distances - distances.min()
    scores = np.exp(-2 * beyond) * (beyond < 1.75)
    return scores / scores.sum()


def plant(theta, a, b, actuators):
    """state' = F (state + G move), where the state is the history and then the errors."""
    count, size = theta.shape
    f = np.block([[a + b[:, :count] @ theta, np.zeros((size, count))], [theta, np.eye(count)]])
    return f, np.vstack([b[:, -actuators:], np.zeros((count, actuators))])


def riccati(f, g, weights, move_costs, discount, backups):
    """The feedback after this many Bellman backups, and the cost of departing from it."""
    cost = f[-len(weights) :].T * weights @ f[-len(weights) :]
    value = np.zeros_like(f)
    for _ in range(backups):
        after_move = cost + discount * f.T @ value @ f
        curvature = np.diag(move_costs) + g.T @ after_move @ g
        feedback = -np.linalg.solve(curvature, g.T @ after_move)
        value = after_move + after_move @ g @ feedback
    return feedback, curvature


def answers(f, g, feedback, first_moves, errors, steps):
    """At each step after each column of first moves: how far the actuators have moved, and the errors."""
    state, moves, rows = np.zeros((len(f), len(first_moves))), [first_moves], []
    for _ in range(steps):
        state = f @ (state + g @ moves[-1])
        rows.append(state[-errors:])
        moves.append(feedback @ state)
    return np.cumsum(moves[:-1], axis=0), np.array(rows)


def onset(trace):
    """Of a response that only rises or only falls."""
    size = np.abs(np.r_[0, trace])
    return np.interp(0.1 * max(size[:33].max(), 0.25 * size.max()), size[:33], np.arange(33))


def sensitivity(a, b, theta, feedback, shaping, frequencies):
    """From noise to the readings. Each z gives a linear system in the readings y, the moves v and the history h."""
    count, size = theta.shape
    moves, rows = len(feedback), []
    for z in np.exp(1j * frequencies):
        banked = np.linalg.solve(np.eye(size) - a / z, b)
        of_y, of_v = banked[:, :count] * (1 - 1 / z), banked[:, count:]
        innovation = np.hstack([(1 - 1 / z) * np.eye(count) - theta @ of_y / z, -theta @ of_v / z])
        on_history, on_errors = feedback[:, :size], feedback[:, size:]
        law = np.hstack([on_history @ of_y + on_errors, on_history @ (of_v - b[:, count:]) - np.eye(moves)])
        law = law + shaping @ banked[: len(shaping), 0] * on_errors @ innovation
        noise = np.vstack([innovation[:, :count], np.zeros((moves, count))])
        rows.append(np.linalg.solve(np.vstack([innovation, law]), noise)[:count])
    return np.array(rows)


def best_departures(answer, preview, discount):
    """They minimise the sum of discount^t c[t]², less twice the discounted product of the errors and the preview."""
    steps = np.arange(len(answer))
    errors = np.where(steps[:, None] >= steps, answer[steps[:, None] - steps], 0)
    return np.linalg.solve(np.diag(discount**steps), errors.T @ (discount**steps * preview))


def least_departure(path, answers, least, most):
    """One actuator's plan, path + H c within its bounds, for the smallest c. It tries every run of active bounds."""
    ticks = len(path)
    h = np.array([[answers[t - k] if k <= t else 0 for k in range(ticks)] for t in range(ticks)])
    best, smallest = None, np.inf
    for a, b, c, d in itertools.combinations_with_replacement(range(ticks + 1), 4):
        for first, second in ((least, most), (most, least)):
            active, bounds = np.r_[a:b, c:d].astype(int), np.r_[first[a:b], second[c:d]]
            departure = np.linalg.pinv(h[active]) @ (bounds - path[active])
            plan = path + h @ departure
            if (plan >= least - 1e-9).all() and (plan <= most + 1e-9).all() and departure @ departure < smallest:
                best, smallest = plan, departure @ departure
    return best


def overriding_move(readings, reaction, influence, lowest, highest, lookahead, smoothing, retreat):
    """After these readings, in spans: the predicted excess over the limits, and the override's move for it."""
    quick = slow = readings[0]
    for reading in readings:
        quick += (reading - quick) / (1 + smoothing * reaction)
        slow += (quick - slow) / (1 + reaction)
    ahead = quick + lookahead * (quick - slow)
    excess = ahead - np.clip(ahead, lowest, highest)
    return excess, -retreat * excess / (influence * (1 + reaction))


def governed(staying, eager, least, most):
    """The forecast furthest towards the eager one that lies within these bounds, by trying every share."""
    blends = staying + np.linspace(1, 0, 2001)[:, None] * (eager - staying)
    return next(blend for blend in blends if least <= blend.min() and blend.max() <= most)


def shrunk(weights, covariance, a, b, doubt):
    """A load's weights, shrunk by the doubt of its lasting effect. (a, b) is the load's bank."""
    at_rest = np.linalg.solve(np.eye(len(b)) - a, b)
    return weights * max(1 - (doubt * (at_rest @ covariance @ at_rest) / np.sum((weights @ at_rest) ** 2)) ** 2, 0)


def first_break(readings, pushes, gains, efforts, rate):
    """The step at which the effort since the reading last rose by its `gains` passes `efforts` times the usual."""
    since, usual = 0, 0.0
    for step, reading in enumerate(readings):
        if reading - min(readings[since : step + 1]) > gains[step]:
            spent = sum(pushes[since:step])
            since, usual = step, max(usual, usual + rate * (spent - usual)) if usual else spent
        if usual and sum(pushes[since : step + 1]) > efforts * usual:
            return step
