"""The default rule. `arrive` is the step of docs/method.md."""

from types import SimpleNamespace

import numpy as np

from naive import dictionary, fast, features, order, policy, rehearsal, scaling, schedule, slow
from naive.baseline import Baseline
from naive.learner import Learner
from naive.recovery import Recovery


class DefaultRule(Learner):
    PER_CENTER = ("theta", "mean", "trace", "theta_bar", "spacing")
    FLOOR = 2**-5  # of attention
    IN_REWARD_UNITS = ("theta", "mean", "theta_bar", "mean_error")

    def __init__(self, sensors, actions, settings, rng=0):
        super().__init__(sensors, actions, settings, rng)
        for name in ("temperature", "trace_cut"):
            setattr(self.c, name, settings[name] * schedule.haste(self.c.gamma))
        self.c.advantage *= 1.5 * schedule.haste(self.c.gamma) - 0.5
        self.c.maturity /= schedule.haste(self.c.gamma)
        self.c.beta_time /= schedule.haste(self.c.gamma)
        self.c.relevance_tilt /= schedule.haste(self.c.gamma)
        self.memory, self.exploring, self.copied = rehearsal.Memory(self.c.memory), True, False
        self.baseline = Baseline(self.c.baseline_time, self.rescale, self.memory.clear)
        self.ranges, self.rewards = scaling.Ranges(sensors), scaling.RewardScale()
        self.mean, self.spacing, self.relevance = np.zeros_like(self.theta), np.zeros(0), np.ones(sensors)
        self.radius, self.hold, self.replacements = schedule.least_radius(self.c, 0), 0, 0
        self.power = self.mean_error = 0.0
        self.recovery, self.imitated_at = Recovery(self, sensors, actions or 1), 0

    def count_fixed(self, sensors):
        return super().count_fixed(sensors) or 16 * sensors * (self.c.additive > 0)

    @property
    def unit(self):
        return self.rewards.unit

    @property
    def w(self):
        return -self.c.sharpness * self.relevance / self.radius

    def arrive(self, new, action=None, reward=0.0, terminated=False, rho=1.0):
        error, new.wild = None, self.scale_sensors(new.obs, action is not None)
        new.x = self.locate(new.obs)
        self.encode(new, self.stream)
        if action is None:
            self.clear_traces()
            new.q = self.theta @ new.phi
            new.policy = self.chances(new.q, new.allowed)
        else:
            g = 0 if terminated else self.c.gamma
            wild = self.last.wild or (new.wild and not terminated) or self.scale_rewards(reward, terminated)
            wild = wild or self.fit_baseline(self.scaled(reward), g, terminated)
            error = self.learn(self.last, new, action, reward, g, rho, wild)
            if not wild:
                self.memory.add(self.last, action, self.unit * self.scaled(reward), new, terminated, self.imitating)
        if not new.wild and not terminated:
            self.offer(new)
        self.last = new
        return error

    # 1. Scale

    def scale_sensors(self, obs, follows):
        """Review a full window, and widen the ranges. Return whether `obs` is a glitch."""
        if not self.recovery.window or self.recovery.window.length == 32:
            self.recovery.review()
        last, follows = self.last and self.last.obs, follows and not self.last.wild
        low, high, wild = self.ranges.judge(obs, last, follows, self.steps, self.recovery)
        if (low != self.ranges.low).any() or (high != self.ranges.high).any():
            self.change_ranges(low, high)
        self.recovery.window.length += not wild
        if wild:
            self.recovery.meet_glitch()
        return wild

    def change_ranges(self, low, high):
        """Each centre stays at its reading, as far as positions reach."""
        centers, last = self.ranges.readings(self.centers), self.ranges.readings(self.last.x)
        self.ranges.low, self.ranges.high = low, high
        if self.baseline.strays <= 2:
            self.baseline.admit_strays()
        self.centers, self.last.x = self.locate(centers), self.locate(last)

    def narrow(self, k, low, high):
        this = np.arange(len(self.relevance)) == k
        self.change_ranges(np.where(this, low, self.ranges.low), np.where(this, high, self.ranges.high))
        self.relevance, self.radius, self.spacing = np.where(this, 1, self.relevance), self.c.radius, 0 * self.spacing
        if self.steps < 8192:  # so young that it does better to start its values again
            self.rescale(0)
            self.rewards.seen, self.rewards.unit, self.rewards.peak = 0, 1.0, 0.0
            self.baseline.restart(0.0, self.steps)

    def knowledge(self):
        owners = (self, "centers mean relevance radius"), (self.rewards, "unit peak")
        owners += ((self.baseline, "value mean stop best low high swing"),)
        return [{name: getattr(owner, name) for name in names.split()} for owner, names in owners]

    def revert(self, knowledge, error):
        for owner, values in zip((self, self.rewards, self.baseline), knowledge, strict=True):
            vars(owner).update(values)
        self.theta, self.theta_bar, self.trace = self.mean.copy(), self.mean[:, self.fixed :].copy(), 0 * self.mean
        self.spacing, self.power, self.mean_error = np.full(len(self.centers), self.radius**2), 0.0, error / self.unit
        self.baseline.last, self.baseline.least_swing, self.baseline.since = self.baseline.mean, 0.0, 0
        self.baseline.strays, self.last.wild, self.last.phi = 0, True, np.zeros(self.mean.shape[1])
        self.memory.clear()

    def scale_rewards(self, reward, terminated):
        """Change the weights' unit if rewards have outgrown it. Return whether `reward` is a glitch."""
        wild = self.rewards.judge(reward, terminated, self.steps)
        if self.rewards.outgrown():
            self.rescale(self.unit / self.rewards.peak)
            self.rewards.unit = self.rewards.peak
        return wild

    def rescale(self, factor):
        for owner in (self, self.baseline):
            for name in owner.IN_REWARD_UNITS:
                setattr(owner, name, factor * getattr(owner, name))
        self.power, self.memory.carried = 0.0, None

    def fit_baseline(self, r, g, terminated):
        """Return whether `r` is to be skipped."""
        if not (skipped := self.baseline.skips(r, terminated, self.steps, self.mean_error)):
            self.baseline.fit(r, g, self.steps)
        return skipped

    def locate(self, obs):
        return np.clip(self.ranges.positions(obs), -1.5, 1.5)

    def scaled(self, reward):
        return self.rewards.scaled(reward)

    def readings_of(self, positions):
        return self.ranges.readings(positions)

    # 2. Encode

    def local_features(self, state, stream):
        state.k = features.kernel(state.x, self.centers, (self.c.width or 6) * self.radius, self.relevance)
        state.a = features.attention(state.x, self.centers, self.w, self.FLOOR)
        return state.k * state.a

    def encode(self, state, stream=None):
        """φ is the additive features, and then `local`, which has one for each centre."""
        c, x = self.c, state.x
        state.local = self.local_features(state, stream)
        attended = self.centers[state.a > 0] if self.FLOOR else self.centers
        state.nearest = dictionary.nearest2(x, attended, self.relevance)
        heights = c.additive * min(1, 12 / len(x)) * self.relevance * (self.ranges.high > self.ranges.low)
        state.phi = np.concatenate([features.hats(x, heights, c.hat_slope, c.line)[: self.fixed], state.local])
        return state

    # 3. The fast update

    def learn(self, old, new, action, reward, g, rho, wild):
        """Return the TD error in the rewards' own units. Values are measured from the baseline."""
        new.q = self.theta @ new.phi
        best, new.policy = policy.greedy(new.q, new.allowed), self.chances(new.q, new.allowed)
        value, next_value = self.theta[action] @ old.phi + self.baseline.value, new.q[best] + self.baseline.value
        if wild:
            self.clear_traces()
        else:
            r = self.scaled(reward)
            if self.imitating:
                old.policy = self.one_hot(action)
            delta = fast.td_error(r, g, value, next_value)
            self.mean_error += max(self.c.error_rate, 1 / (self.steps + 1)) * (abs(delta) - self.mean_error)
            self.fast_update(old, new, action, delta, g, rho)
            if len(self.centers) and schedule.is_slow_turn(self.steps, self.c.slow_period):
                self.slow_update(old, new, action, best, r - (1 - g) * self.baseline.value, g, rho)
            if self.imitating:
                self.imitate(old.phi, action)
                self.imitated_at = self.steps + 1
            self.steps += 1
            self.mean += schedule.averaging_share(self.c, self.steps) * (self.theta - self.mean)
            self.refine(new)
            self.relate(old, new, action, g == 0)
        return fast.td_error(reward, g, value * self.unit, next_value * self.unit)

    def relate(self, old, new, action, terminated):
        if not new.wild and schedule.is_slow_turn(self.steps, 8):
            self.recovery.model.check(old.obs, action, new.obs, self.recovery.kept.most_jitter)
        self.recovery.model.suspected |= terminated

    def decay(self, old, action):
        return fast.trace_decay(self.c.gamma, self.c.lam, self.c.trace_cut, old.policy, action)

    def fast_update(self, old, new, action, delta, g, rho):
        """θ ← θ + β δ z"""
        c, taken, decay = self.c, self.one_hot(action), self.decay(old, action)
        self.trace = fast.split_trace(self.trace, decay, old.phi, taken, old.policy, c.advantage, c.visit_cap)
        self.theta += schedule.beta(c, self.steps) * delta * self.trace

    def clear_traces(self):
        self.trace[:] = 0

    def imitate(self, phi, action):
        margin = self.c.margin * max(min(self.mean_error, abs(self.baseline.mean)), 0.01)
        self.theta += fast.imitation_step(self.theta, phi, action, margin)
        self.copied = True

    # 4. The slow update

    def slow_update(self, old, new, action, best, r, g, rho):
        """θ̄ ← Γ(θ̄ + alpha δ̄ (φ - residual g φ') / (‖φ‖² + ‖φ'‖²))"""
        c, here, there = self.c, self.theta_bar[action], self.theta_bar[best]
        delta, fade = rho * fast.td_error(r, g, here @ old.local, there @ new.local), schedule.slow_fade(c, self.steps)
        self.shape_features(old, new, here, there, delta, c.residual * g, c.attention_rate * fade)
        step = c.alpha * fade * delta / (old.local @ old.local + new.local @ new.local + 1e-6)
        self.theta_bar += step * slow.residual_step(self.heads, action, best, old.local, new.local, c.residual * g)
        self.theta_bar *= slow.projection(c.projection, self.theta_bar)

    def shape_features(self, old, new, here, there, delta, g, rate):
        """Relevance follows δ̄ (∇V̄(s) - g ∇V̄(s')). Since w = -sharpness u / radius, ∇ in log u is along -u ∇_w."""
        if rate and len(self.centers) > 1:
            c, u = self.c, self.relevance
            gradient = self.slope(old, here) - g * self.slope(new, there)
            move = rate * self.over_rms(-u * delta * gradient)
            pull = c.relevance_pull * (1 + c.pull_growth * min(self.steps / c.maturity, 1))
            self.relevance = slow.next_relevance(u, move, c.relevance_tilt, rate * pull, c.relevance_floor)

    def slope(self, state, theta):
        """∇V̄, or 0 where one centre has all of the attention."""
        shared = state.a.max() < 1 - self.FLOOR
        return shared * slow.jacobian_gradient(state.x, self.centers, state.a, state.k, theta)

    def over_rms(self, gradient):
        self.power = slow.running_power(self.power, gradient, self.steps)
        return gradient / np.sqrt(self.power + 1e-30)

    # 5. Offer

    def is_novel(self, state):
        return state.nearest > self.radius**2

    def offer(self, state):
        """A novel state is added, or takes the place of the most redundant centre if that is much closer to another."""
        if not self.is_novel(state):
            self.sort(state)
            return
        if len(self.centers) < self.c.capacity:
            inherited = self.inherited(state)
            self.grow(state.x, *self.PER_CENTER)
            self.place(len(self.centers) - 1, state, inherited)
            self.encode(state, self.stream)
            return
        self.radius *= 1 + self.c.radius_growth
        if self.measure_spacing(j := self.spacing.argmin()) <= self.c.redundancy * state.nearest:
            self.replacements += 1
            self.place(j, state, self.inherited(state))
            self.replaced(state)

    def replaced(self, state):
        """The state keeps the features that it had."""

    def inherited(self, state):
        """What the centres' share of θ, its mean and θ̄ estimate at a state."""
        return [
            rows @ state.local for rows in (self.theta[:, self.fixed :], self.mean[:, self.fixed :], self.theta_bar)
        ]

    def place(self, j, state, inherited):
        column, self.centers[j] = self.fixed + j, state.x
        self.theta[:, column], self.mean[:, column], self.theta_bar[:, j] = inherited
        self.trace[:, column], self.spacing[j] = 0, min(state.nearest, 1e30)

    def sort(self, state):
        if self.steps % 16 == 0 and (pair := order.misplaced_pair(self.centers, self.relevance, self.steps // 16)):
            learnt = (getattr(self, name) for name in self.PER_CENTER)
            for rows in (self.centers.T, *learnt, state.phi, state.local, state.a, state.k):
                own = rows[..., -len(self.centers) :]
                own[..., pair] = own[..., pair[::-1]]

    def measure_spacing(self, j):
        self.spacing[j] = dictionary.spacing2(j, self.centers, self.relevance)
        return self.spacing[j]

    def refine(self, state):
        """In each 16 steps the radius sinks towards its floor, and one step, if familiar, measures a spacing again."""
        if self.steps % 16 == 0:
            self.radius = max(self.radius * (1 - 16 * self.c.radius_relax), schedule.least_radius(self.c, self.steps))
        if len(self.centers) and self.steps % 16 == 6 and state.nearest <= self.radius**2:
            self.measure_spacing(self.steps // 16 % len(self.centers))

    # 6. Choose

    def epsilon(self):
        return schedule.epsilon(self.c, self.steps) * schedule.daring(self.c, self.steps, self.imitated_at)

    def chances(self, q, allowed):
        c, t = self.c, schedule.stepped(self.steps)
        warmth = 1 + c.rehearsal_warmth * schedule.fade(c, t, c.radius_time) * (self.memory.rehearsed > 0)
        temperature = warmth * schedule.daring(c, t, self.imitated_at) * c.temperature * self.mean_error
        soft = policy.softmax(q, allowed, temperature) if c.temperature else policy.certain(q, allowed)
        return policy.with_uniform(soft, allowed, self.epsilon())

    def choose(self):
        """Go on holding an action, or draw one, which with the chance ε is then held."""
        if not self.exploring:
            action, self.hold = policy.greedy(self.mean @ self.last.phi, self.last.allowed), 0
            if self.copied:
                self.last.policy = self.one_hot(action)
            return action
        if self.hold and self.action is not None and self.last.allowed[self.action]:
            self.hold -= 1
            return self.action
        action = policy.draw(self.last.policy, self.stream.uniform())
        held = self.stream.uniform() < self.epsilon()
        self.hold = policy.hold_time(self.stream.uniform()) if held else 0
        return action

    # Rehearsal

    def rehearse(self, updates):
        """Each update moves Q(s, a) towards r + g G', and leaves G = max Q(s) + λ δ for the transition before."""
        c, memory, enough = self.c, self.memory, 20 if self.baseline.episodic or self.baseline.swing else 5
        for _ in range(updates if memory.steps else 0):
            step, before = memory.next(self.stream.state)
            if memory.carried is None:
                memory.carried = (self.theta @ self.features(step.new.obs))[step.new.allowed].max()
            phi, g = self.features(step.old.obs), 0 if step.terminated else c.gamma
            q, count = self.theta @ phi, min(memory.rehearsed + 1, enough * self.steps)
            best = policy.greedy(q, before.new.allowed if before else True)
            r = self.scaled(step.reward) - (1 - g) * self.baseline.value
            delta = fast.td_error(r, g, q[step.action], memory.carried)
            move = rehearsal.rehearsal_step(
                phi, self.fixed * self.has_centers, self.one_hot(step.action), step.policy, c.rehearsal_advantage
            )
            rate = c.rehearsal_rate * schedule.fade(c, count, c.beta_time) * count / (memory.rehearsed + 1)
            self.theta += rate * delta * move
            memory.carried = q[best] + c.lam * (1 if step.action == best else 0.6) * delta if before else None
            memory.rehearsed += 1
            if memory.rehearsed % 16 == 0:
                self.mean += min(16 / (1 + c.averaging * min(memory.rehearsed, c.maturity)), 1) * (
                    self.theta - self.mean
                )
            if step.imitated:
                self.imitate(phi, step.action)

    # Queries

    def features(self, obs):
        return self.encode(SimpleNamespace(x=self.locate(np.array(obs, float)))).phi

    def q_values(self, obs):
        return (self.mean @ self.features(obs) + self.baseline.value) * self.unit
