/* Learn CartPole-v1 from scratch, and dump the result to state.bin, for Python to score.
 *
 * With -DSTOP_EARLY it stops once the greedy policy has balanced TRIALS times in a row, since
 * emulation is slow. An argument is the seed.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "oaktd.h"

enum { STEPS = 100000, TIME_LIMIT = 500, TRIAL_PERIOD = 2000, TRIALS = 20 };

static oaktd_agent agent;
static uint32_t noise = 1;

static void reset(float *obs) {
    for (int k = 0; k < 4; k++) {
        noise = noise * 1664525u + 1013904223u;
        obs[k] = (float)(noise >> 8) / (1 << 24) * 0.1f - 0.05f;
    }
}

/* Gymnasium's equations. Return whether the episode has terminated. */
static bool push(float *obs, int action) {
    const float cosine = cosf(obs[2]), sine = sinf(obs[2]);
    const float drive = ((action ? 10.0f : -10.0f) + 0.05f * obs[3] * obs[3] * sine) / 1.1f;
    const float turn = (9.8f * sine - cosine * drive) / (0.5f * (4.0f / 3 - 0.1f * cosine * cosine / 1.1f));
    obs[0] += 0.02f * obs[1];
    obs[1] += 0.02f * (drive - 0.05f * turn * cosine / 1.1f);
    obs[2] += 0.02f * obs[3];
    obs[3] += 0.02f * turn;
    return fabsf(obs[0]) > 2.4f || fabsf(obs[2]) > 0.20943951f;
}

static int checked(int status) {
    if (status < 0) exit(-status);
    return status;
}

#ifdef STOP_EARLY
static bool balances(void) {
    for (int trial = 0; trial < TRIALS; trial++) {
        float obs[4];
        reset(obs);
        for (int t = 0; t < TIME_LIMIT; t++)
            if (push(obs, checked(oaktd_act(&agent, obs)))) return false;
    }
    return true;
}
#endif

static bool write_file(void *file, uint32_t offset, const void *bytes, size_t size) {
    return ftell(file) == (long)offset && fwrite(bytes, 1, size, file) == size;
}

int main(int argc, char **argv) {
    oaktd_init(&agent);
    if (agent.steps || agent.n) return 100;
    if (argc > 1) agent.rng = noise = (uint32_t)atoi(argv[1]);
    float obs[4];
    for (int step = 1, t = 0, action = 0; step <= STEPS; step++) {
        if (t == 0) {
            reset(obs);
            action = checked(oaktd_start(&agent, obs, NULL));
        }
        const bool fallen = push(obs, action);
        if (fallen || ++t == TIME_LIMIT) {
            checked(oaktd_end(&agent, obs, 1, fallen, NULL, OAKTD_AS_CHOSEN));
            t = 0;
        } else {
            action = checked(oaktd_step(&agent, obs, 1, NULL, OAKTD_AS_CHOSEN));
        }
#ifdef STOP_EARLY
        if (step % TRIAL_PERIOD == 0 && balances()) break;
#endif
    }
    FILE *file = fopen("state.bin", "wb");
    return !file || oaktd_dump_to(&agent, write_file, file) != OAKTD_OK || fclose(file) != 0;
}
