/* Restore a dump from standard input, and write to standard output the state after init and after that.
 * Debian has no C library for big-endian aarch64, so this needs none. */
#include <string.h>

#include "oaktd.h"

static oaktd_agent agent;
static uint8_t bytes[OAKTD_DUMP_BYTES];

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int value, size_t size) {
    for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = (char)value;
    return to;
}

enum { READ = 63, WRITE = 64, EXIT = 93 };

static void system_call(long number, long first, void *second, long third) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x2 __asm__("x2") = third;
    register void *x1 __asm__("x1") = second;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
}

void _start(void) {
    oaktd_init(&agent);
    int status = oaktd_dump(&agent, bytes, sizeof bytes);
    system_call(WRITE, 1, bytes, sizeof bytes);
    system_call(READ, 0, bytes, sizeof bytes);
    status |= oaktd_restore(&agent, bytes, sizeof bytes) | (agent.steps != EXPECTED_STEPS);
    memset(bytes, 0, sizeof bytes);
    status |= oaktd_dump(&agent, bytes, sizeof bytes);
    system_call(WRITE, 1, bytes, sizeof bytes);
    system_call(EXIT, status, NULL, 0);
}
