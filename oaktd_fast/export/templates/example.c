/* How to call the controller. Copy this file, and put your own plant in place of the stand-in. */
#define _CRT_SECURE_NO_WARNINGS /* with which MSVC takes fopen */
#include "oaktd.h"

/* Firmware projects compile every file in a folder, and have a main of their own. So this one is there only
 * in a program for a desktop system, unless OAKTD_EXAMPLE is defined as 1 or 0. */
#ifndef OAKTD_EXAMPLE
#if defined(ARDUINO) || defined(PLATFORMIO) || defined(ESP_PLATFORM) || defined(__ZEPHYR__) || defined(__NuttX__)
#define OAKTD_EXAMPLE 0
#elif defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#define OAKTD_EXAMPLE 1
#else
#define OAKTD_EXAMPLE 0
#endif
#endif

#if OAKTD_EXAMPLE
#include <stdio.h>
#ifdef _WIN32
#include <windows.h>
#endif

static oaktd_@learner@ @learner@; /* static, since it is too large for a small stack */

#include "loop.c"
#if LEARNS
#include "files.c"
/* With a file's name, it goes on from the dump there, if there is one, and leaves a new one. */
int main(int argc, char **argv) {
#else
int main(void) {
#endif
#if TESTED
    const bool passed = oaktd_self_test(&@learner@) == OAKTD_OK;
    puts(passed ? "self-test passed" : "self-test FAILED");
    if (!passed) return 1;
#endif
    oaktd_init(&@learner@);
#if LEARNS
    if (argc > 1 && !resume(argv[1])) return 1;
    control();
    if (argc > 1 && !save(argv[1])) {
        perror(argv[1]);
        return 1;
    }
#else
    control();
#endif
    return 0;
}
#endif
