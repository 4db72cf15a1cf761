/* For libFuzzer: restore any bytes, mostly with a true checksum, and run whatever is accepted. */
#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "oaktd.h"

static void seal(uint8_t *dump, size_t size) {
    static uint32_t table[256];
    for (uint32_t byte = 0; byte < 256 && !table[255]; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
        table[byte] = crc;
    }
    uint32_t end, crc = ~0u;
    memcpy(&end, dump + 12, 4);
    if (end < 20 || end > size) return;
    for (uint32_t i = 0; i < end - 4; i++) crc = crc >> 8 ^ table[(crc ^ dump[i]) & 255];
    crc = ~crc;
    memcpy(dump + end - 4, &crc, 4);
}

#ifdef OAKTD_ACTIONS
typedef oaktd_agent learner;

static void drive(learner *agent, const oaktd_real *readings) {
    int action = oaktd_step(agent, readings, readings[0], NULL, OAKTD_AS_CHOSEN);
    if (action == OAKTD_NOT_STARTED) action = oaktd_start(agent, readings, NULL);
    assert(0 <= action && action < OAKTD_ACTIONS);
#ifdef OAKTD_MEMORY
    assert(oaktd_rehearse(agent, 2) >= 0);
#endif
    action = oaktd_act(agent, readings);
    assert(0 <= action && action < OAKTD_ACTIONS);
}
#else
typedef oaktd_regulator learner;

static void drive(learner *regulator, const oaktd_real *readings) {
    oaktd_real output[OAKTD_ACTUATORS];
    assert(oaktd_step(regulator, readings, readings + 1, OAKTD_SENSORS ? readings : NULL, NULL, NULL, output) == 0);
    for (int j = 0; j < OAKTD_ACTUATORS; j++) assert(oaktd_low[j] <= output[j] && output[j] <= oaktd_high[j]);
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static learner one, before;
    uint8_t *dump = malloc(size + !size);
    memcpy(dump, data, size);
    if (size >= 20 && dump[size - 1] % 16) seal(dump, size);
    oaktd_init(&one);
    memcpy(&before, &one, sizeof one);
    if (oaktd_restore(&one, dump, size) != OAKTD_OK) {
        assert(memcmp(&one, &before, sizeof one) == 0);
    } else {
        for (int tick = 0; tick < 12; tick++) {
            oaktd_real readings[16];
            for (int k = 0; k < 16; k++) readings[k] = (oaktd_real)((tick * 7 + k * 3) % 11 - 5) / 3;
            drive(&one, readings);
        }
    }
    free(dump);
    return 0;
}
