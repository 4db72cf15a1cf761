/* Every call, with ordinary, extreme and bad input, for the sanitizers to watch. */
#undef NDEBUG
#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "oaktd.h"

static int one_in(int n) { return rand() % n == 0; }

static void scramble(float *values, int count, int rarity) {
    const float odd[] = {0, FLT_MAX, -FLT_MAX, 1e-38f, -999, 1e20f, NAN, INFINITY};
    for (int k = 0; k < count; k++)
        if (one_in(rarity)) values[k] = odd[rand() % 8];
}

int main(void) {
    /* On the heap, where the sanitizer sees the ends of each. */
    oaktd_regulator *regulator = malloc(sizeof *regulator);
    float *measured = calloc(OAKTD_MEASUREMENTS, 4), *setpoint = calloc(OAKTD_MEASUREMENTS, 4);
    float *sensors = OAKTD_SENSORS ? calloc(OAKTD_SENSORS, 4) : NULL, *output = calloc(OAKTD_ACTUATORS, 4);
    float *baseline = calloc(OAKTD_ACTUATORS, 4), *applied = calloc(OAKTD_ACTUATORS, 4), plant[OAKTD_MEASUREMENTS] = {0};
    int answers = 0;
    oaktd_init(regulator);
    for (int t = 0; t < 2400; t++) {
        const int rarity = t < 800 ? 1 << 20 : t < 1600 ? 200 : 2;
        for (int i = 0; i < OAKTD_MEASUREMENTS; i++) {
            plant[i] += (output[i % OAKTD_ACTUATORS] - plant[i]) / 8;
            measured[i] = plant[i] + (float)(rand() % 100) * 1e-5f, setpoint[i] = (float)(t / 70 % 3 + 1) / 4;
        }
        for (int k = 0; k < OAKTD_SENSORS; k++) sensors[k] = (float)(t / 90 % (k + 2));
        for (int j = 0; j < OAKTD_ACTUATORS; j++) baseline[j] = setpoint[0], applied[j] = output[j];
        scramble(measured, OAKTD_MEASUREMENTS, 4 * rarity), scramble(setpoint, OAKTD_MEASUREMENTS, 4 * rarity);
        scramble(sensors, OAKTD_SENSORS, 4 * rarity);
        scramble(baseline, OAKTD_ACTUATORS, rarity), scramble(applied, OAKTD_ACTUATORS, rarity);
        if (one_in(50 * rarity)) assert(oaktd_reset(regulator) == OAKTD_OK);
        if (oaktd_step(regulator, measured, setpoint, sensors, t / 300 % 2 ? baseline : NULL, one_in(2) ? applied : NULL,
                       output) == OAKTD_OK) {
            answers++;
            for (int j = 0; j < OAKTD_ACTUATORS; j++) assert(oaktd_low[j] <= output[j] && output[j] <= oaktd_high[j]);
        }
#ifdef OAKTD_DUMP_BYTES
        regulator->learning = !one_in(30);
        if (t == 2000) regulator->steps = INT64_C(1) << 61;
        if (t % 400 == 399) {
            uint8_t *bytes = malloc(OAKTD_DUMP_BYTES);
            assert(oaktd_dump(regulator, bytes, OAKTD_DUMP_BYTES) == OAKTD_OK);
            assert(oaktd_restore(regulator, bytes, OAKTD_DUMP_BYTES) == OAKTD_OK); /* so every number is possible */
            free(bytes);
        }
#endif
    }
    assert(answers > 1800);
    free(regulator), free(measured), free(setpoint), free(sensors), free(output), free(baseline), free(applied);
    return 0;
}
