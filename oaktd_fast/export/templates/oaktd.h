#include "intro.h"
#ifndef OAKTD_H_INCLUDED
#define OAKTD_H_INCLUDED

#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if @digits_macro@ != @digits@
#error "This compiler's @real@ is not IEEE 754's @dtype@. On AVR, where double has 4 bytes, export in float32."
#endif

#ifdef __cplusplus
extern "C" {
#endif

#include "sizes.h"
#if LEARNS
#define OAKTD_DUMP_BYTES @dump_bytes@
#endif
#if TESTED
#define OAKTD_HAS_SELF_TEST 1
#endif
@name_macros@
typedef @real@ oaktd_real;

enum oaktd_status {
@statuses@
};

#include "calls.h"
#if LEARNS

/* Dumps: the whole state as OAKTD_DUMP_BYTES checksummed bytes, the same on every processor.
 * `oaktd import` turns them into a checkpoint. Each function returns a status. */

int oaktd_dump(const oaktd_@learner@ *@learner@, void *bytes, size_t size);
/* A dump that is refused leaves the @learner@ as it was. Bytes after its end are ignored. */
int oaktd_restore(oaktd_@learner@ *@learner@, const void *bytes, size_t size);

/* The same without a buffer. A callback moves `size` bytes at `offset`, and returns whether it could.
 * Pieces come in order, 64 bytes each but for the last, and never pass OAKTD_DUMP_BYTES.
 * Restoring reads the dump twice: to check it, and then to store it. */
typedef bool (*oaktd_writer)(void *context, uint32_t offset, const void *bytes, size_t size);
typedef bool (*oaktd_reader)(void *context, uint32_t offset, void *bytes, size_t size);
int oaktd_dump_to(const oaktd_@learner@ *@learner@, oaktd_writer writer, void *context);
int oaktd_restore_from(oaktd_@learner@ *@learner@, oaktd_reader reader, void *context);
#endif
#if TESTED

/* Check this processor and compiler: replay calls that Python made, and compare the answers. Return a status.
 * It overwrites the @learner@, and leaves it as after oaktd_init, so call it before restoring a dump. */
int oaktd_self_test(oaktd_@learner@ *@learner@);
#endif

#ifdef __cplusplus
}
#endif

#endif
