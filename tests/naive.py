"""Slow, obvious twins of the kernels, in NumPy. This imports nothing from the package."""

import math
from types import SimpleNamespace

import numpy as np

WORD = 2**64


def mix(z):
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
    return z ^ z >> 31


def distances2(x, centers, metric=1.0):
    return (((x - centers) * metric) ** 2).sum(axis=1)


def kernel(x, centers, sigma, metric=1.0):
    return np.exp(-distances2(x, centers, metric) / (2 * sigma**2))


def attention(x, centers, w):
    scores = np.abs(x - centers) @ w
    weights = np.exp(scores - scores.max(initial=-np.inf))
    return weights / max(weights.sum(), 1.0)


def attentive_value(x, centers, w, theta, sigma):
    return theta @ (kernel(x, centers, sigma) * attention(x, centers, w))


def jacobian_gradient(x, centers, a, k, theta):
    """The gradient of V in w as the paper writes it, through the softmax's Jacobian: O(n^2 + nm)."""
    return (theta * k) @ (np.diag(a) - np.outer(a, a)) @ np.abs(x - centers)


def ald_residual(x, centers, metric):
    gram = np.array([kernel(c, centers, 1.0, metric) for c in centers]).reshape(len(centers), len(centers))
    k = kernel(x, centers, 1.0, metric)
    return 1 - k @ np.linalg.solve(gram + 1e-10 * np.eye(len(centers)), k)


def hats(x, heights, slope, line):
    bumps = np.maximum(1 - slope * np.abs(x[:, None] - np.linspace(-0.5, 0.5, 15)), 0)
    return (heights[:, None] * np.column_stack([bumps, line * x])).ravel()


def tiles(x, tilings, across, size):
    phi = np.zeros(size)
    for tiling in range(tilings):
        key = mix(tiling + 1)
        for k, value in enumerate(x):
            key = mix(
                (key + math.floor((value + 0.5) * across + (tiling * (2 * k + 1) % tilings + 0.5) / tilings)) % WORD
            )
        phi[key % size] += 1
    return phi


class Doubt:
    """The evidence that one channel's wild readings are real."""

    def __init__(self):
        self.strikes = self.least = 0.0

    def confirm(self, excess, span, steps):
        stuck = self.strikes > 0 and excess == self.least and excess > 1e4 * span > 0 and steps > 1000
        self.least = min(self.least, excess) if self.strikes else excess
        self.strikes += 1 / 64 if stuck else 1
        needed = min(2 + steps // 200, 8)
        if self.least > 100 * span:
            needed = min(2 + steps // 10, 1000) if span else 2
        if self.strikes < needed:
            return 0.0
        self.strikes = 0.0
        return self.least

    def forgive(self, span):
        if span:
            self.strikes = max(self.strikes - (0.25 if self.least > 100 * span else 1 / 256), 0.0)


class Learner:
    """Either agent, by any method. `settings` has the fields of a Config and the tuned constants.

    `actions=None` learns state values. `rng` is the first state of the random stream.
    """

    def __init__(self, sensors, actions, settings, rng=0):
        c = self.c = SimpleNamespace(**settings)
        self.paper = c.rule == "paper"
        if c.gamma < 0.98 and not self.paper:
            haste = 50 / max(1 / (1 - c.gamma), 10)
            for name in ("temperature", "advantage", "trace_cut", "margin"):
                setattr(c, name, haste * settings[name])
        self.raw = self.paper or c.features == "linear"
        self.textbook = self.paper or actions is None
        self.has_centers = c.features not in ("tiles", "linear")
        self.additive = self.has_centers and not self.paper and c.additive > 0
        self.fixed = {"tiles": c.tile_weights, "linear": sensors}.get(c.features, 16 * sensors * self.additive)
        heads = actions or 1
        self.theta, self.mean, self.trace = (np.zeros((heads, self.fixed)) for _ in range(3))
        self.correction, self.theta_bar = np.zeros(self.fixed), np.zeros((heads, 0))
        self.centers, self.spacing = np.zeros((0, sensors)), np.zeros(0)
        self.paper_w, self.relevance, self.factor_metric = np.zeros(sensors), np.ones(sensors), np.zeros(sensors)
        self.low, self.high, self.first_readings = np.zeros(sensors), np.zeros(sensors), []
        self.doubts = [Doubt() for _ in range(sensors + 1)]
        self.radius = c.radius * (1 + c.radius_boost)
        self.rng, self.unit, self.last, self.action, self.imitating = rng % WORD, 1.0, None, None, False
        self.steps = self.hold = self.factored = self.rewards_seen = self.replacements = 0
        self.bias = self.power = self.mean_error = self.follow_on = self.step_norm = 0.0
        self.peak = self.terminal_strikes = self.mean_reward = self.mean_stop = self.baseline = 0.0

    def uniform(self):
        self.rng = (self.rng + 0x9E3779B97F4A7C15) % WORD
        return ((mix(self.rng) >> 41) + 0.5) / 2**23

    def fade(self, time):
        return time / (time + min(self.steps, self.c.maturity))

    @property
    def epsilon(self):
        c = self.c
        if self.paper:
            return c.epsilon * c.epsilon_decay**self.steps
        return c.epsilon * (c.epsilon_floor + (1 - c.epsilon_floor) * self.fade(c.epsilon_time))

    @property
    def w(self):
        return self.paper_w if self.paper else -self.c.sharpness * self.relevance / self.radius

    # Scales

    def locate(self, obs):
        if self.raw:
            return obs
        span = self.high - self.low
        x = np.divide(obs - (self.low + span / 2), span, out=np.zeros(len(obs)), where=span > 0)
        return np.clip(x, -1.5, 1.5)

    def readings_of(self, positions):
        return positions if self.raw else (self.low + self.high) / 2 + positions * (self.high - self.low)

    def track_ranges(self, obs):
        """Return whether `obs` is a glitch."""
        if len(self.first_readings) < 3:
            self.first_readings.append(obs)
            self.low = self.high = np.median(self.first_readings, axis=0) if len(self.first_readings) == 3 else obs
            return False
        wild, believed_obs = False, obs.copy()
        for k, (x, low, high) in enumerate(zip(obs, self.low, self.high, strict=True)):
            excess, span = max(low - x, x - high), high - low
            if excess <= span:
                self.doubts[k].forgive(span)
            else:
                believed = self.doubts[k].confirm(excess, span, self.steps)
                wild |= span > 0 and excess > 2 * believed + span
                believed_obs[k] = np.clip(x, low - believed, high + believed) if believed < excess else x
        if ((believed_obs < self.low) | (believed_obs > self.high)).any():
            centers, last = self.readings_of(self.centers), self.readings_of(self.last.x)
            self.low, self.high = np.minimum(self.low, believed_obs), np.maximum(self.high, believed_obs)
            span = np.where(self.high > self.low, self.high - self.low, np.inf)
            self.centers, self.last.x = ((x - (self.low + self.high) / 2) / span for x in (centers, last))
            self.factored = 0
        return wild

    def track_reward(self, reward, terminated):
        """Return whether `reward` is a glitch."""
        size, doubt = abs(reward), self.doubts[-1]
        if size and self.rewards_seen < 2:
            self.rewards_seen += 1
            if self.rewards_seen == 1 or size * 1024 < self.peak:
                self.unit = self.peak = size
        if size <= 1e4 * self.peak:
            doubt.forgive(self.peak)
            believed = min(size, self.peak * (1024 if terminated else 16))
            self.terminal_strikes *= 0.97 if terminated else 1
        else:
            believed = doubt.confirm(size, self.peak, self.steps)
            self.terminal_strikes = self.terminal_strikes + 1 if terminated else -3
            believed = size if self.terminal_strikes > 1.5 else believed
        self.peak = max(self.peak, believed)
        if self.peak > 1024 * self.unit:
            for name in ("theta", "mean", "theta_bar", "correction", "mean_error", "mean_reward", "baseline"):
                setattr(self, name, getattr(self, name) * self.unit / self.peak)
            self.unit, self.power = self.peak, 0.0
        return size > 1e4 * self.peak

    # Features and the dictionary

    def encode(self, state, query=False):
        c, x = self.c, state.x
        state.nearest = distances2(x, self.centers, self.relevance).min(initial=np.inf)
        if not self.has_centers:
            state.local = np.zeros(0)
            state.phi = x if c.features == "linear" else tiles(x, c.tilings, c.tiles, c.tile_weights)
            return state
        width = c.width or {"attention": 6, "dropout": 2}.get(c.features, 1)
        k = state.k = kernel(x, self.centers, c.sigma if self.paper else width * self.radius, self.relevance)
        if c.features == "attention":
            state.a = attention(x, self.centers, self.w)
            k = k * state.a
        elif c.features == "selective":
            k = np.where(2 - 2 * k < c.mu2, k, 0)
        elif c.features == "relu":
            k = np.maximum(k - self.bias, 0)
        elif c.features == "dropout":
            k = k * (1 - c.dropout if query else np.array([self.uniform() >= c.dropout for _ in k]))
        heights = c.additive * min(1, 12 / len(x)) * self.relevance * (self.high > self.low)
        state.local = k
        state.phi = np.concatenate([hats(x, heights, c.hat_slope, c.line), k]) if self.additive else k
        return state

    def is_novel(self, state):
        c = self.c
        sigma = (c.sigma_d or c.sigma) if self.paper else self.radius
        if c.dictionary == "mnc":
            if self.paper:
                return (2 - 2 * kernel(state.x, self.centers, sigma)).min(initial=np.inf) > c.mu1
            return state.nearest > self.radius**2
        if (np.abs(self.factor_metric * sigma - self.relevance) > 0.1 * self.relevance).any():
            self.factored = 0
        if self.factored == 0:
            self.factor_metric = self.relevance / sigma
        self.factored = min(self.factored + 1, len(self.centers))  # the factor gains a row an offer
        return self.factored == len(self.centers) and ald_residual(state.x, self.centers, self.factor_metric) > c.nu

    def refresh_spacing(self, j):
        others = np.delete(self.centers, j, axis=0)
        self.spacing[j] = distances2(self.centers[j], others, self.relevance).min(initial=1e30)

    def offer(self, state):
        if not self.has_centers or not self.is_novel(state):
            return
        c, j = self.c, len(self.centers)
        inherits = c.features == "attention" and not self.paper
        weights = (self.theta[:, self.fixed :], self.mean[:, self.fixed :], self.theta_bar)
        inherited = [rows @ state.local * inherits for rows in weights]
        if j < c.capacity:
            self.centers = np.vstack([self.centers, state.x])
            for name in ("theta", "mean", "trace", "theta_bar", "correction", "spacing"):
                rows = getattr(self, name)
                setattr(self, name, np.concatenate([rows, np.zeros((*rows.shape[:-1], 1))], axis=-1))
        elif self.paper:
            return
        else:
            self.radius *= 1 + c.radius_growth
            j = self.spacing.argmin()
            self.refresh_spacing(j)
            if self.spacing[j] > c.redundancy * state.nearest:
                return
            self.replacements += 1
        column = self.fixed + j
        self.centers[j], self.factored = state.x, min(self.factored, j)
        self.theta[:, column], self.mean[:, column], self.theta_bar[:, j] = inherited
        self.trace[:, column] = self.correction[column] = 0
        self.refresh_spacing(j)
        self.encode(state)

    # The fast timescale

    def fast_update(self, old, new, action, error, discount, rho):
        c, phi, taken = self.c, old.phi, np.arange(len(self.theta)) == action
        beta = c.beta * (c.beta_decay**self.steps if self.paper else self.fade(c.beta_time))
        surprise = 1 - old.policy[action] / old.policy.max()
        decay = c.gamma * c.lam * (1 - (1 if self.paper else c.trace_cut) * surprise)
        if not self.textbook:
            shared = max(1 - c.visit_cap * decay * self.trace[action] @ phi, 0)
            gains = (shared + c.advantage * (taken - old.policy)) / (phi @ phi + 1e-6)
            self.trace = decay * self.trace + np.outer(gains, phi)
            self.theta += beta * error * self.trace
            return
        emphasis = 1
        if c.update == "etd":
            emphasis = c.lam + (1 - c.lam) * (1 + self.follow_on)
            self.follow_on = rho * c.gamma * (1 + self.follow_on)
        self.trace = rho * (decay * self.trace + emphasis * np.outer(taken, phi))
        z, h = self.trace[action], self.correction
        if not self.paper:
            self.step_norm = max(0.999 * self.step_norm, z @ phi, phi @ phi)
            beta /= self.step_norm + 1e-30
        self.theta += beta * (rho * (h @ phi) * phi if c.update == "gtd2" else error * self.trace)
        if c.update in ("tdc", "gtd2"):
            self.theta -= beta * discount * (1 - c.lam) * (h @ z) * new.phi
            self.correction = h + c.correction_rate * beta * (error * z - rho * (h @ phi) * phi)

    def imitate(self, phi, action):
        q = self.theta @ phi
        excess = q - q[action] + self.c.margin * max(min(self.mean_error, abs(self.mean_reward)), 0.01)
        excess[action] = 0
        step = self.c.imitation_rate * excess.max() / (phi @ phi + 1e-6)
        self.theta[action] += step * phi
        self.theta[excess.argmax()] -= step * phi

    # The slow timescale

    def over_rms(self, gradient):
        share = max(0.001, 1 / (self.steps + 1)) if self.power else 1
        self.power += share * (np.mean(gradient**2) - self.power)
        return gradient / math.sqrt(self.power + 1e-30)

    def slow_update(self, old, new, action, best, reward, discount, rho):
        c, here, there = self.c, self.theta_bar[action], self.theta_bar[best]
        error = rho * (reward + discount * there @ new.local - here @ old.local)
        fade = c.alpha_decay**self.steps if self.paper else self.fade(c.beta_time) * self.fade(c.alpha_time)
        g, rate = discount * (1 if self.paper else c.residual), c.attention_rate * fade
        if c.features == "attention" and (self.paper or rate) and len(self.centers) > 1:
            gradient = jacobian_gradient(old.x, self.centers, old.a, old.k, here)
            gradient = error * (gradient - g * jacobian_gradient(new.x, self.centers, new.a, new.k, there))
            if self.paper:
                self.paper_w += c.alpha * fade * gradient
            else:
                u = self.relevance
                move = rate * self.over_rms(-u * gradient)
                move = np.clip(move + c.relevance_tilt * np.abs(move), -0.05, 0.05)
                u = u + u * move + rate * c.relevance_pull * (1 - u)
                self.relevance = np.maximum(u, c.relevance_floor) / np.maximum(u, c.relevance_floor).mean()
        elif c.features == "relu":
            gradient = error * (g * there @ (new.local > 0) - here @ (old.local > 0))
            if self.paper:
                self.bias += c.alpha * fade * gradient
            else:
                self.bias = np.clip(self.bias + rate * self.over_rms(gradient), 0, 0.5)
        step = c.alpha * fade * error / (1 if self.paper else old.local @ old.local + new.local @ new.local + 1e-6)
        self.theta_bar[action] += step * old.local
        self.theta_bar[best] -= g * step * new.local
        norm = math.sqrt((self.theta_bar**2).sum() + self.paper * (self.paper_w @ self.paper_w + self.bias**2))
        if norm > c.projection:
            self.theta_bar *= c.projection / norm
            self.paper_w *= c.projection / norm
            self.bias *= c.projection / norm if self.paper else 1

    # A transition

    def clear_traces(self):
        self.trace[:] = self.follow_on = 0

    def learn(self, old, new, action, reward, terminated, wild, rho):
        c, discount = self.c, 0 if terminated else self.c.gamma
        wild |= not self.raw and self.track_reward(reward, terminated)
        new.q = self.theta @ new.phi
        best = np.where(new.allowed, new.q, -np.inf).argmax()
        change = discount * (new.q[best] + self.baseline) - (self.theta[action] @ old.phi + self.baseline)
        reported = reward + change * self.unit
        if wild:
            self.clear_traces()
            return reported
        reward = reward if self.raw else np.clip(reward, -self.peak, self.peak) / self.unit
        self.fast_update(old, new, action, reward + change, discount, rho)
        if len(self.centers) and (self.paper or (self.steps + self.steps // 64) % 2 == 0):
            self.slow_update(old, new, action, best, reward - (1 - discount) * self.baseline, discount, rho)
        if self.imitating:
            self.imitate(old.phi, action)
        self.mean_error += max(c.error_rate, 1 / (self.steps + 1)) * (abs(reward + change) - self.mean_error)
        if not self.textbook:
            share = 1 / (1 + min(self.steps, c.baseline_time))
            self.mean_reward += share * (reward - self.mean_reward)
            self.mean_stop += share * (1 - discount - self.mean_stop)
            self.baseline = max(self.mean_reward, 0) / max(self.mean_stop, 1e-3)
        self.steps += 1
        window = 1 if self.paper else 1 + min(c.averaging * self.steps, c.averaging_limit)
        if self.steps % (period := 16 if window >= 128 else 1) == 0:
            self.mean += period / window * (self.theta - self.mean)
        if not self.paper:
            floor = c.radius * (1 + c.radius_boost * self.fade(c.radius_time))
            self.radius = max(self.radius * (1 - c.radius_relax), floor)
            if len(self.centers) and self.steps % 4 == 0:
                self.refresh_spacing(self.steps // 4 % len(self.centers))
        return reported

    def policy(self, q, allowed):
        q = np.where(allowed, q, -np.inf)
        soft = 1.0 * (np.arange(len(q)) == q.argmax())
        if self.c.temperature and not self.paper:
            soft = allowed * np.exp(np.maximum((q - q.max()) / (self.c.temperature * self.mean_error + 1e-30), -80))
        return (1 - self.epsilon) * soft / soft.sum() + self.epsilon * allowed / allowed.sum()

    def arrive(self, obs, mask=None, action=None, reward=0.0, terminated=False, ends=False, rho=1.0):
        obs, error = np.array(obs, float), None
        wild = not self.raw and self.track_ranges(obs)
        allowed = np.ones(len(self.theta), bool) if mask is None else np.array(mask, bool)
        new = self.encode(SimpleNamespace(obs=obs, x=self.locate(obs), wild=wild, allowed=allowed, ends=ends))
        if self.paper and not terminated:
            self.offer(new)
        if action is None:
            self.clear_traces()
            new.q = self.theta @ new.phi
        else:
            old = self.encode(self.last) if self.paper else self.last
            error = self.learn(old, new, action, reward, terminated, old.wild or (wild and not terminated), rho)
        if self.paper:
            new.q = self.theta @ self.encode(new).phi
        elif not wild and not terminated:
            self.offer(new)
        new.policy, self.last = self.policy(new.q, allowed), new
        return error

    def update(self, obs, action, reward, next_obs, terminated, truncated=False, mask=None, rho=1.0):
        if self.last is None or self.last.ends or not np.array_equal(obs, self.last.obs):
            self.arrive(obs)
        return self.arrive(next_obs, mask, action, reward, terminated, terminated or truncated, rho)

    def explore(self):
        if self.hold and self.last.allowed[self.action]:
            self.hold -= 1
            return self.action
        self.action = min(int(np.searchsorted(self.last.policy.cumsum(), self.uniform())), len(self.theta) - 1)
        self.hold = 0
        if not self.paper and self.uniform() < self.epsilon:
            self.hold = int(min(self.uniform() ** -0.5 - 1, 50))
        return self.action

    def start(self, obs, mask=None):
        self.hold = 0
        self.arrive(obs, mask)
        return self.explore()

    def step(self, obs, reward, mask=None, applied=None):
        self.arrive(obs, mask, self.action if applied is None else applied, reward)
        return self.explore()

    def end(self, obs, reward, terminated=True):
        self.arrive(obs, None, self.action, reward, terminated, True)

    def features(self, obs):
        return self.encode(SimpleNamespace(x=self.locate(np.array(obs, float))), query=True).phi

    def q_values(self, obs):
        return (self.mean @ self.features(obs) + self.baseline) * self.unit

    def act(self, obs):
        return int(self.q_values(obs).argmax())
