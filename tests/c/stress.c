/* Every call, with ordinary, extreme and bad input, for the sanitizers to watch. */
#undef NDEBUG
#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "oaktd.h"

static int one_in(int n) { return rand() % n == 0; }

static oaktd_real number(oaktd_real scale) {
    const oaktd_real largest = (oaktd_real)(sizeof(oaktd_real) == 4 ? FLT_MAX : DBL_MAX);
    const oaktd_real odd[] = {0, largest, -largest, 1 / largest, 1e6f, NAN, INFINITY};
    return one_in(50) ? odd[rand() % 7] : scale * ((oaktd_real)(rand() % 2001 - 1000) / 1000);
}

int main(void) {
    /* On the heap, where the sanitizer sees the ends of each. */
    oaktd_agent *agent = malloc(sizeof *agent);
    oaktd_real *obs = malloc(OAKTD_SENSORS * sizeof *obs), *values = malloc(OAKTD_ACTIONS * sizeof *values);
    uint8_t *allowed = malloc(OAKTD_ACTIONS);
    const oaktd_real scales[] = {1e-38f, 1e-20f, 1, 1e3f, 1e20f, FLT_MAX, 1};
    int answers = 0;
    oaktd_init(agent);
    for (int t = 0; t < 7000; t++) {
        const oaktd_real scale = scales[t / 1000];
        for (int k = 0; k < OAKTD_SENSORS; k++) obs[k] = number(scale);
        for (int a = 0; a < OAKTD_ACTIONS; a++) allowed[a] = (uint8_t)(one_in(100) ? 255 : !one_in(3));
        const uint8_t *mask = one_in(3) ? allowed : NULL;
        int action = oaktd_act_masked(agent, obs, mask);
        if (t % 10 == 0 && oaktd_q_values(agent, obs, values) == OAKTD_OK) assert(!isnan(values[0]));
        if (t % 10 == 5 && oaktd_novelty(agent, obs, values) == OAKTD_OK) assert(values[0] >= 0);
#ifdef OAKTD_DUMP_BYTES
        const int applied = one_in(5) ? rand() % (OAKTD_ACTIONS + 4) - 2 : OAKTD_AS_CHOSEN;
        agent->learning = !one_in(30), agent->exploring = !one_in(5), agent->imitating = one_in(5);
        if (t == 6500) agent->steps = INT64_C(1) << 61;
        if (one_in(40)) oaktd_end(agent, obs, number(scale), one_in(2), mask, applied);
        action = oaktd_step(agent, obs, number(scale), mask, applied);
        if (action == OAKTD_NOT_STARTED) action = oaktd_start(agent, obs, mask);
#ifdef OAKTD_MEMORY
        assert(oaktd_rehearse(agent, rand() % 4 - 1) >= 0);
#endif
        if (t % 250 == 249) {
            uint8_t *bytes = malloc(OAKTD_DUMP_BYTES);
            assert(oaktd_dump(agent, bytes, OAKTD_DUMP_BYTES) == OAKTD_OK);
            assert(oaktd_restore(agent, bytes, OAKTD_DUMP_BYTES) == OAKTD_OK); /* so every number is finite */
            assert(oaktd_restore(agent, bytes, (size_t)rand() % OAKTD_DUMP_BYTES) < 0);
            bytes[one_in(2) ? rand() % 20 : rand() % OAKTD_DUMP_BYTES] ^= (uint8_t)(1 << rand() % 8);
            assert(oaktd_restore(agent, bytes, OAKTD_DUMP_BYTES) < 0);
            free(bytes);
        }
#endif
        assert(action < 0 || (action < OAKTD_ACTIONS && (!mask || mask[action] == 1)));
        answers += action >= 0;
    }
    assert(answers > 3000);
    free(agent), free(obs), free(values), free(allowed);
    return 0;
}
