/* ---- self-test: calls that Python made, from the state that was exported ---- */

#if defined(__FLASH) && !defined(__STRICT_ANSI__)
#define IN_FLASH __flash /* on AVR */
#else
#define IN_FLASH
#endif

enum { VECTORS = @vector_count@, GIVEN = @vector_inputs@, ANSWERS = @vector_outputs@ };

/* Each row has what a tick was given, and then Python's answers. */
static const IN_FLASH real vectors[VECTORS][GIVEN + ANSWERS] = @vectors@;
static const IN_FLASH real tolerances[ANSWERS] = @tolerances@;

#include "replay.c"
int oaktd_self_test(state *s) {
    if (!s) return OAKTD_NOT_INITIALISED;
    real given[GIVEN], answers[ANSWERS];
    bool passed = true;
    oaktd_init(s);
    for (int tick = 0; tick < VECTORS && passed; tick++) {
        for (int k = 0; k < GIVEN; k++) given[k] = vectors[tick][k];
        passed = replay_tick(s, tick, given, answers) && in_bounds(answers, ANSWERS);
        for (int k = 0; k < ANSWERS && passed; k++)
            passed = magnitude(answers[k] - vectors[tick][GIVEN + k]) <= tolerances[k];
    }
    /* A reading that is not a number must be refused, whatever the compiler's flags. */
    const real_bits all_ones = ~(real_bits)0;
    memcpy(given, &all_ones, sizeof all_ones);
    passed = passed && !replay_tick(s, VECTORS, given, answers);
    oaktd_init(s);
    return passed ? OAKTD_OK : OAKTD_SELF_TEST_FAILED;
}
