/* Microseconds for an oaktd_step, timed as yardstick.c times itself. export_speed.py builds it. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "oaktd.h"

enum { STEPS = 5000, REPEATS = 10 };

static oaktd_agent agent;
static float observations[STEPS][OAKTD_SENSORS];

int main(void) {
    double fastest = 1e9;
    oaktd_init(&agent);
    for (int r = 0; r < REPEATS; r++) {
        /* New states each time, so that the dictionary goes on meeting novel ones. */
        for (int t = 0; t < STEPS; t++)
            for (int k = 0; k < OAKTD_SENSORS; k++) observations[t][k] = (float)drand48();
        const int64_t before = agent.steps;
        const clock_t start = clock();
        oaktd_start(&agent, observations[0], NULL);
        for (int t = 1; t < STEPS; t++) oaktd_step(&agent, observations[t], -1, NULL, OAKTD_AS_CHOSEN);
        const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        if (seconds < fastest) fastest = seconds;
        if (agent.n != OAKTD_CAPACITY || agent.steps - before != STEPS - 1)
            return fprintf(stderr, "the dictionary was not full, or a step was not learnt from\n"), 1;
    }
    printf("%.3f\n", fastest / STEPS * 1e6);
    return 0;
}
