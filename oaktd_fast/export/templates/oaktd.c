/* The learning rule here is translated from the Python of oaktd_fast's kernels, with their names and comments. */
#include "oaktd.h"

#include <math.h>
#include <string.h>

typedef oaktd_@learner@ state;
typedef oaktd_real real;

#include "lanes.c"
/* ---- the settings, and the constants of the rule ---- */

#undef HUGE /* an old name in some math.h */
@constants@

@kernels@

#include "memory.c"
#include "guards.c"
#include "entry.c"
#if LEARNS
#include "dump.c"
#endif
#if TESTED
#include "self_test.c"
#endif
#include "tables_in_ram.c"
