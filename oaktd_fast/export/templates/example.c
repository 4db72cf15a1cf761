/* How to call the controller. Copy this file, and put your own plant in place of the stand-in. */
#include <stdio.h>

#include "oaktd.h"

enum { TICKS = 1000, FALLBACK = 0 };

static oaktd_agent agent; /* static, since it is too large for a small stack */

/* The stand-in: its readings wander over the range that the agent has seen, and it likes the last action. */
static oaktd_real sense(oaktd_real *obs, int tick, int action) {
    static const oaktd_real low[OAKTD_SENSORS] = @low@;
    static const oaktd_real high[OAKTD_SENSORS] = @high@;
    for (int k = 0; k < OAKTD_SENSORS; k++)
        obs[k] = low[k] + (high[k] - low[k]) * ((oaktd_real)(tick * (k + 1L) % 101) / 100);
    return action == OAKTD_ACTIONS - 1 ? 0 : -1;
}
#if LEARNS

static bool write_file(void *file, uint32_t offset, const void *bytes, size_t size) {
    (void)offset;
    return fwrite(bytes, 1, size, (FILE *)file) == size;
}

static bool read_file(void *file, uint32_t offset, void *bytes, size_t size) {
    return fseek((FILE *)file, (long)offset, SEEK_SET) == 0 && fread(bytes, 1, size, (FILE *)file) == size;
}

/* Beside the old dump and then over it, so that a crash leaves one whole. To outlast a power cut, fsync too. */
static bool save(const char *path) {
    char partial[FILENAME_MAX];
    if (snprintf(partial, sizeof partial, "%s.partial", path) >= (int)sizeof partial) return false;
    FILE *file = fopen(partial, "wb");
    if (!file) return false;
    const int status = oaktd_dump_to(&agent, write_file, file);
    return fclose(file) == 0 && status == OAKTD_OK && rename(partial, path) == 0;
}

/* With a file's name, it goes on from the dump there, if there is one, and leaves a new one. */
int main(int argc, char **argv) {
    oaktd_init(&agent);
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
    if (file) {
        const int status = oaktd_restore_from(&agent, read_file, file);
        fclose(file);
        if (status != OAKTD_OK) {
            fprintf(stderr, "%s was refused with status %d\n", argv[1], status);
            return 1;
        }
    }

    int action = FALLBACK, faults = 0;
    bool driving = false;
    for (int tick = 0; tick < TICKS; tick++) {
        oaktd_real obs[OAKTD_SENSORS];
        const oaktd_real reward = sense(obs, tick, action);
        action = driving ? oaktd_step(&agent, obs, reward, NULL, OAKTD_AS_CHOSEN) : oaktd_start(&agent, obs, NULL);
        driving = action >= 0; /* after a fault, start afresh: never learn across a gap */
        if (!driving) action = FALLBACK, faults++;
        /* Send oaktd_action_values[action] to the plant here, and wait for the next tick. */
    }
    printf("%ld steps learnt, %d centres, %d faults\n", (long)agent.steps, (int)agent.n, faults);

    if (argc > 1 && !save(argv[1])) {
        perror(argv[1]);
        return 1;
    }
    return 0;
}
#else

int main(void) {
    oaktd_init(&agent);
    int action = FALLBACK, faults = 0;
    for (int tick = 0; tick < TICKS; tick++) {
        oaktd_real obs[OAKTD_SENSORS];
        sense(obs, tick, action);
        action = oaktd_act(&agent, obs);
        if (action < 0) action = FALLBACK, faults++;
        /* Send oaktd_action_values[action] to the plant here, and wait for the next tick. */
    }
    printf("last action %d, %d faults\n", action, faults);
    return 0;
}
#endif
