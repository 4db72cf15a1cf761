/* The learning rule here is translated from the Python of oaktd_fast's kernels, with their names and comments. */
#include "oaktd.h"

#include <math.h>
#include <string.h>

typedef oaktd_agent state;
typedef oaktd_real real;

const @action_type@ oaktd_action_values[OAKTD_ACTIONS][OAKTD_ACTION_SIZE] = @action_values@;

#include "lanes.c"
/* ---- the settings, and the constants of the rule ---- */

#undef HUGE /* an old name in some math.h */
@constants@

@kernels@

#include "memory.c"
#include "entry.c"
#if LEARNS
#include "dump.c"
#endif
