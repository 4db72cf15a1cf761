/* Each part mirrors the file of its name in oaktd_fast/kernels, function for function. */
#include "oaktd.h"

#include <math.h>
#include <string.h>

typedef oaktd_agent state;
typedef oaktd_real real;
typedef @bits@ real_bits;

/* R marks a literal, so that a float build does no arithmetic in double. */
#define R(x) @literal@
#define MANTISSA_BITS @mantissa_bits@
#define EXPONENT_BIAS @exponent_bias@

/* The agent's settings, and the constants of the rule. */
#undef HUGE /* an old name in some math.h */
@constants@

const @action_type@ oaktd_action_values[OAKTD_ACTIONS][OAKTD_ACTION_SIZE] = @action_values@;

#include "simd.c"
#include "rows.c"
#if LEARNS
#include "rng.c"
#include "schedule.c"
#endif
#include "scaling.c"
#include "attention.c"
#include "features.c"
#include "td.c"
#include "policy.c"
#if LEARNS
#include "dictionary.c"
#include "step.c"
#endif
#include "entry.c"
#include "memory.c"
#if LEARNS
#include "dump.c"
#endif
