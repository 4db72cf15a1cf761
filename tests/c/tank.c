/* Regulate a tank from scratch, and dump the result to state.bin. Print the mean squared error of the last 1,000 ticks. */
#include <stdio.h>

#include "oaktd.h"

enum { TICKS = 3000 };

static oaktd_regulator regulator;
static uint8_t dump[OAKTD_DUMP_BYTES];

int main(void) {
    float level = 0.3f, lagged = 0.3f, valve = 0.3f, squares = 0;
    uint32_t noise = 1;
    if (oaktd_self_test(&regulator) != OAKTD_OK) return 1;
    for (int tick = 0; tick < TICKS; tick++) {
        noise = noise * 1664525u + 1013904223u;
        const float measured = level + ((float)(noise >> 8) / (1 << 24) - 0.5f) * 0.004f;
        const float setpoint = tick / 100 % 2 ? 0.6f : 0.4f;
        if (oaktd_step(&regulator, &measured, &setpoint, NULL, NULL, NULL, &valve) != OAKTD_OK) return 2;
        lagged += (valve - lagged) / 4;
        level += (lagged - level) / 12;
        if (tick >= TICKS - 1000) squares += (level - setpoint) * (level - setpoint);
    }
    printf("%ld\n", (long)(squares * 1000)); /* in millionths */
    FILE *file = fopen("state.bin", "wb");
    if (!file || oaktd_dump(&regulator, dump, sizeof dump) != OAKTD_OK) return 3;
    return fwrite(dump, 1, sizeof dump, file) != sizeof dump || fclose(file) != 0;
}
