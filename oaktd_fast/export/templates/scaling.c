/* ---- scaling: the scales of sensors and rewards, found from the data and guarded against glitches ---- */

/* reading - middle. It goes by way of the range's end, which was itself a reading: under a large
 * offset, a float cannot hold the middle finely enough. */
static real from_middle(const state *s, int k, real reading) {
    const real x = clip(reading, HUGE);
    if (s->inverse_span[k] <= 0) return x - s->middle[k];
    return (x - s->low[k]) - R(0.5) * (s->high[k] - s->low[k]);
}

/* Turn a reading into a position, on which the range seen so far runs from -0.5 to 0.5. */
static void locate(state *s, int slot, const real *reading) {
    for (int k = 0; k < SENSORS; k++)
        s->position[slot][k] = clip(from_middle(s, k, reading[k]) * s->inverse_span[k], REACH);
}

/* How many ranges of the reading `locate` cuts off; a constant sensor that moves counts 1e6. */
static real overshoot(const state *s, const real *reading) {
    real most = 0;
    for (int k = 0; k < SENSORS; k++) {
        const real offset = magnitude(from_middle(s, k, reading[k]));
        if (offset > 0) most = maximum(most, s->inverse_span[k] > 0 ? offset * s->inverse_span[k] - REACH : R(1e6));
    }
    return minimum(most, R(1e6));
}
#if LEARNS

/* Count a wild reading on channel k. Once they persist, return the least excess; else 0. */
static real confirm(state *s, int k, real excess, real span) {
    const bool stuck = s->strikes[k] > 0 && excess == s->suspect[k] && excess > STUCK * span && span > 0;
    s->suspect[k] = s->strikes[k] > 0 ? minimum(s->suspect[k], excess) : excess;
    s->strikes[k] += stuck && s->steps > 1000 ? R(1.0) / 64 : 1;
    real needed = minimum((real)(2 + s->steps / 200), 8);
    if (s->suspect[k] > EXTREME * span) needed = span > 0 ? minimum((real)(2 + s->steps / 10), 1000) : 2;
    if (s->strikes[k] < needed) return 0;
    s->strikes[k] = 0;
    return s->suspect[k];
}

/* Let an ordinary reading wear down the evidence on channel k. */
static void forgive(state *s, int k, real span) {
    if (s->strikes[k] > 0 && span > 0)
        s->strikes[k] = maximum(s->strikes[k] - (s->suspect[k] > EXTREME * span ? R(0.25) : R(1.0) / 256), 0);
}

/* Stretch sensor k's range to hold x, and keep every centre at the reading where it was. */
static void widen(state *s, int k, real x) {
    const real low = s->low[k], before = s->high[k] - low;
    s->low[k] = minimum(s->low[k], x);
    s->high[k] = maximum(s->high[k], x);
    const real span = s->high[k] - s->low[k];
    if (span > TINY) {
        const real factor = before / span, shift = (x < low ? R(0.5) : -R(0.5)) * (1 - factor);
        for (int i = 0; i < s->n; i++) s->centers[k][i] = factor * s->centers[k][i] + shift;
        s->position[s->slot][k] = factor * s->position[s->slot][k] + shift;
        s->middle[k] = R(0.5) * s->low[k] + R(0.5) * s->high[k];
        s->inverse_span[k] = 1 / span;
    }
}

/* Take a reading into the ranges. Return whether it looks like a glitch. */
static bool track_ranges(state *s, const real *reading) {
    bool wild = false;
    for (int k = 0; k < SENSORS; k++) {
        real x = clip(reading[k], HUGE);
        const real low = s->low[k], high = s->high[k];
        const real excess = maximum(low - x, x - high), span = high - low;
        if (s->readings_seen < 3) {
            /* A range starts at the median of three readings, since any one may be a glitch. */
            if (s->readings_seen == 1) {
                s->low[k] = minimum(low, x);
                s->high[k] = maximum(high, x);
            } else {
                s->low[k] = s->high[k] = s->middle[k] = s->readings_seen ? minimum(maximum(x, low), high) : x;
            }
            continue;
        }
        if (excess <= span) {
            forgive(s, k, span);
        } else {
            const real believed = confirm(s, k, excess, span);
            if (span > 0 && excess > 2 * believed + span) wild = true;
            if (believed < excess) x = x > high ? high + believed : low - believed;
        }
        if (x < low || x > high) widen(s, k, x);
    }
    s->readings_seen += s->readings_seen < 3;
    return wild;
}

static void change_unit(state *s, real unit) {
    const real factor = s->reward_unit / unit;
    for (int head = 0; head < HEADS; head++) {
        scale(s->theta[head], factor, FIXED + s->n);
        scale(s->theta_mean[head], factor, FIXED + s->n);
        scale(s->theta_bar[head], factor, s->n);
    }
    s->mean_error *= factor;
    s->mean_reward *= factor;
    s->baseline *= factor;
    s->gradient_power = 0;
    s->reward_unit = unit;
}

/* Take a reward into the scale. Return whether it looks like a glitch. */
static bool track_reward(state *s, real reward, bool terminated) {
    const real size = minimum(magnitude(reward), HUGE);
    real peak = s->reward_peak, believed;
    if (size > TINY && s->rewards_seen < 2) {
        s->rewards_seen += 1;
        /* If the first reward dwarfs the second, it stays in the weights as one of ordinary size. */
        if (s->rewards_seen == 1 || size * TERMINAL_LEAP < peak) s->reward_unit = s->reward_peak = peak = size;
    }
    if (size <= WILD_REWARD * peak || size <= TINY) {
        forgive(s, SENSORS, peak);
        believed = minimum(size, (terminated ? TERMINAL_LEAP : REWARD_LEAP) * peak);
        if (terminated) s->terminal_strikes *= R(0.97);
    } else {
        believed = confirm(s, SENSORS, size, peak);
        /* A huge reward that comes only as episodes end is the task's own. */
        s->terminal_strikes = terminated ? s->terminal_strikes + 1 : -3;
        if (s->terminal_strikes > R(1.5)) believed = size;
    }
    if (believed > peak && believed > TINY) {
        s->reward_peak = believed;
        if (believed > UNIT_SLACK * s->reward_unit) change_unit(s, believed);
    }
    return size > maximum(WILD_REWARD * s->reward_peak, TINY);
}

/* Measure values from the constant that fits them best, if that is a gain. */
static void track_baseline(state *s, real reward, real discount) {
    const real share = 1 / (1 + minimum((real)s->steps, BASELINE_TIME));
    s->mean_reward += share * (reward - s->mean_reward);
    s->mean_stop += share * (1 - discount - s->mean_stop);
    s->baseline = maximum(s->mean_reward, 0) / maximum(s->mean_stop, R(1e-3));
}
#endif
