/* ---- schedule: step sizes and exploration, as functions of the number of updates so far ---- */

/* 1 at first, and a half after `time` updates. It stops falling at maturity, to keep adapting. */
static real fade(const state *s, real time) { return time / (time + minimum((real)s->steps, MATURITY)); }

static real fast_rate(const state *s) { return BETA * fade(s, BETA_TIME); }

/* The factor on both slow step sizes. It falls faster than the fast one. */
static real slow_fade(const state *s) { return fade(s, BETA_TIME) * fade(s, ALPHA_TIME); }

/* Every second transition. The phase flips now and then, for plants with a period of two. */
static bool slow_turn(const state *s) { return ((s->steps + (s->steps >> 6)) & 1) == 0; }

static real exploration_rate(const state *s) {
    return EPSILON * (EPSILON_FLOOR + (1 - EPSILON_FLOOR) * fade(s, EPSILON_TIME));
}
