/* The controller as an FMI 2.0 co-simulation slave. Each instance has its own, which ticks at its own period. */
#include "oaktd.h"

#include <stdlib.h>
#include <string.h>

#include "fmu/fmi_types.h"

#define GUID "@guid@"
#define SLACK 1e-3 /* of a step or a period, whichever is shorter: a master's times are sums, with their rounding */
#define COUNT(array) (sizeof(array) / sizeof(array)[0])

/* Each variable is a double here, and its value reference is its place in `all`. */
typedef union variables {
    double all[@variable_count@];
    struct {
@variable_members@
    } of;
} variables;

static const variables starts = {@variable_starts@};
static const char types[] = @variable_types@;             /* Real, Integer or Boolean */
static const char causalities[] = @variable_causalities@; /* parameter, input or output */

/* All that changes, and so what fmi2GetFMUstate copies. */
typedef struct snapshot {
    struct around {
        variables v;
        double origin, time, ticks; /* tick k is due at origin + k * period */
        int32_t initialised, driving;
    } around;
    oaktd_@learner@ controller;
} snapshot;

typedef struct slave {
    snapshot now;
    fmi2CallbackFunctions master;
    char name[];
} slave;

static const oaktd_real *narrowed(oaktd_real *to, const double *from, size_t count) {
    for (size_t k = 0; k < count; k++) to[k] = (oaktd_real)from[k];
    return to;
}

/* The learner's part: `begin` follows oaktd_init, and `tick` steps on the inputs, sets the outputs and gives a status. */
#include "fmu.c"
static fmi2Status say(fmi2Component c, fmi2Status status, const char *message) {
    const slave *s = c;
    if (s && s->master.logger) {
        const char *category = status == fmi2Warning ? "logStatusWarning" : "logStatusError";
        s->master.logger(s->master.componentEnvironment, s->name, status, category, "%s", message);
    }
    return status;
}

/* ---- life cycle ---- */

FMI2_Export const char *fmi2GetTypesPlatform(void) { return "default"; }
FMI2_Export const char *fmi2GetVersion(void) { return "2.0"; }

FMI2_Export fmi2Status fmi2SetDebugLogging(fmi2Component c, int on, size_t count, const fmi2String categories[]) {
    (void)on, (void)count, (void)categories; /* it logs only warnings and errors */
    return c ? fmi2OK : fmi2Error;
}

FMI2_Export fmi2Status fmi2Reset(fmi2Component c) {
    if (!c) return fmi2Error;
    snapshot *now = &((slave *)c)->now;
    memset(&now->around, 0, sizeof now->around);
    now->around.v = starts;
    oaktd_init(&now->controller);
    begin(&now->controller, &now->around.v);
    return fmi2OK;
}

FMI2_Export fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                                          const fmi2CallbackFunctions *master, int visible, int logging) {
    (void)resources, (void)visible, (void)logging;
    slave *s = name && master ? calloc(1, sizeof *s + strlen(name) + 1) : NULL;
    if (!s) return NULL;
    memcpy(&s->master, master, sizeof *master);
    memcpy(s->name, name, strlen(name));
    if (type != fmi2CoSimulation || !guid || strcmp(guid, GUID) != 0) {
        say(s, fmi2Error, "this binary is for co-simulation, and for the modelDescription.xml with the GUID " GUID);
        free(s);
        return NULL;
    }
    fmi2Reset(s);
    return s;
}

FMI2_Export void fmi2FreeInstance(fmi2Component c) { free(c); }

FMI2_Export fmi2Status fmi2SetupExperiment(fmi2Component c, int has_tolerance, double tolerance, double start,
                                           int has_stop, double stop) {
    (void)has_tolerance, (void)tolerance, (void)has_stop, (void)stop;
    if (!c) return fmi2Error;
    struct around *a = &((slave *)c)->now.around;
    a->origin = a->time = start;
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2EnterInitializationMode(fmi2Component c) { return c ? fmi2OK : fmi2Error; }

FMI2_Export fmi2Status fmi2ExitInitializationMode(fmi2Component c) {
    if (!c) return fmi2Error;
    struct around *a = &((slave *)c)->now.around;
    const double period = a->v.of.period[0];
    if (!(period > 0 && period <= 1e9)) return say(c, fmi2Error, "period must be a positive number of seconds");
    a->initialised = true;
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2Terminate(fmi2Component c) { return c ? fmi2OK : fmi2Error; }

/* Run the ticks that are due from `time` up to, but not at, the end of the step. The inputs are held meanwhile. */
FMI2_Export fmi2Status fmi2DoStep(fmi2Component c, double time, double step, int never_back) {
    (void)never_back;
    if (!c) return fmi2Error;
    snapshot *now = &((slave *)c)->now;
    struct around *a = &now->around;
    if (!a->initialised) return say(c, fmi2Error, "fmi2DoStep must follow fmi2ExitInitializationMode");
    const double period = a->v.of.period[0], slack = SLACK * (step < period ? step : period);
    const double due = (time + step - slack - a->origin) / period;
    if (!(step >= 0 && due > -1 && due < 1e15)) return say(c, fmi2Error, "fmi2DoStep must go forward, by a finite step");
    fmi2Status result = fmi2OK;
    for (; step > 0 && a->ticks < due; a->ticks++) {
        const int status = tick(&now->controller, &a->v, &a->driving);
        if (status < 0 && a->v.of.status[0] != status)
            result = say(c, fmi2Warning, "an input was refused, so the output is the fallback; `status` says which");
        a->v.of.status[0] = status;
    }
    a->time = time + step;
    return result;
}

/* ---- variables ---- */

/* Check a whole call before any of it is carried out. Return the variables, or NULL. */
static double *reach(fmi2Component c, char type, bool setting, const fmi2ValueReference places[], size_t count) {
    if (!c) return NULL;
    struct around *a = &((slave *)c)->now.around;
    for (size_t k = 0; k < count; k++) {
        const char *refusal = NULL;
        if (places[k] >= COUNT(a->v.all) || types[places[k]] != type)
            refusal = "no variable of this type has that value reference";
        else if (setting && causalities[places[k]] == 'o')
            refusal = "an output cannot be set";
        else if (setting && causalities[places[k]] == 'p' && a->initialised)
            refusal = "a parameter cannot be set after initialisation";
        if (refusal) {
            say(c, fmi2Error, refusal);
            return NULL;
        }
    }
    return a->v.all;
}

#define ACCESSORS(getter, setter, letter, type)                                                                  \
    FMI2_Export fmi2Status getter(fmi2Component c, const fmi2ValueReference at[], size_t n, type values[]) {       \
        const double *all = reach(c, letter, false, at, n);                                                      \
        for (size_t k = 0; all && k < n; k++) values[k] = (type)all[at[k]];                                      \
        return all ? fmi2OK : fmi2Error;                                                                         \
    }                                                                                                            \
    FMI2_Export fmi2Status setter(fmi2Component c, const fmi2ValueReference at[], size_t n, const type values[]) { \
        double *all = reach(c, letter, true, at, n);                                                             \
        for (size_t k = 0; all && k < n; k++) all[at[k]] = values[k];                                            \
        return all ? fmi2OK : fmi2Error;                                                                         \
    }
ACCESSORS(fmi2GetReal, fmi2SetReal, 'R', double)
ACCESSORS(fmi2GetInteger, fmi2SetInteger, 'I', int)
ACCESSORS(fmi2GetBoolean, fmi2SetBoolean, 'B', int)

FMI2_Export fmi2Status fmi2GetString(fmi2Component c, const fmi2ValueReference at[], size_t n, fmi2String values[]) {
    (void)values;
    return reach(c, 'S', false, at, n) ? fmi2OK : fmi2Error;
}

FMI2_Export fmi2Status fmi2SetString(fmi2Component c, const fmi2ValueReference at[], size_t n, const fmi2String values[]) {
    (void)values;
    return reach(c, 'S', true, at, n) ? fmi2OK : fmi2Error;
}

/* ---- the state ---- */

FMI2_Export fmi2Status fmi2GetFMUstate(fmi2Component c, fmi2FMUstate *state) {
    if (!c || !state) return fmi2Error;
    if (!*state && !(*state = malloc(sizeof(snapshot)))) return say(c, fmi2Error, "out of memory");
    memcpy(*state, &((slave *)c)->now, sizeof(snapshot));
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2SetFMUstate(fmi2Component c, fmi2FMUstate state) {
    if (!c || !state) return fmi2Error;
    memcpy(&((slave *)c)->now, state, sizeof(snapshot));
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2FreeFMUstate(fmi2Component c, fmi2FMUstate *state) {
    if (state) {
        free(*state);
        *state = NULL;
    }
    return c ? fmi2OK : fmi2Error;
}

#if LEARNS
/* As bytes, a state is the controller's dump, and then what is around it. */
#define STATE_BYTES ((size_t)OAKTD_DUMP_BYTES + sizeof(struct around))

FMI2_Export fmi2Status fmi2SerializedFMUstateSize(fmi2Component c, fmi2FMUstate state, size_t *size) {
    if (!c || !state || !size) return fmi2Error;
    *size = STATE_BYTES;
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2SerializeFMUstate(fmi2Component c, fmi2FMUstate state, char bytes[], size_t size) {
    const snapshot *from = state;
    if (!from || size < STATE_BYTES || oaktd_dump(&from->controller, bytes, size) != OAKTD_OK)
        return say(c, fmi2Error, "there is no state, or too little room for it");
    memcpy(bytes + OAKTD_DUMP_BYTES, &from->around, sizeof from->around);
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2DeSerializeFMUstate(fmi2Component c, const char bytes[], size_t size, fmi2FMUstate *state) {
    snapshot *to = state && size == STATE_BYTES ? malloc(sizeof *to) : NULL;
    if (!to || oaktd_restore(&to->controller, bytes, size) != OAKTD_OK) {
        free(to);
        return say(c, fmi2Error, "these bytes are damaged, or are not a state of this FMU");
    }
    memcpy(&to->around, bytes + OAKTD_DUMP_BYTES, sizeof to->around);
    *state = to;
    return fmi2OK;
}
#else
static fmi2Status frozen(fmi2Component c) { return say(c, fmi2Error, "a frozen controller has no dump"); }

FMI2_Export fmi2Status fmi2SerializedFMUstateSize(fmi2Component c, fmi2FMUstate state, size_t *size) {
    (void)state, (void)size;
    return frozen(c);
}

FMI2_Export fmi2Status fmi2SerializeFMUstate(fmi2Component c, fmi2FMUstate state, char bytes[], size_t size) {
    (void)state, (void)bytes, (void)size;
    return frozen(c);
}

FMI2_Export fmi2Status fmi2DeSerializeFMUstate(fmi2Component c, const char bytes[], size_t size, fmi2FMUstate *state) {
    (void)bytes, (void)size, (void)state;
    return frozen(c);
}
#endif

/* ---- what the standard has every FMU define, and modelDescription.xml says that this one cannot do ---- */

static fmi2Status underived(fmi2Component c) { return say(c, fmi2Error, "a sampled controller has no derivatives"); }

FMI2_Export fmi2Status fmi2GetDirectionalDerivative(fmi2Component c, const fmi2ValueReference of[], size_t unknowns,
                                                    const fmi2ValueReference by[], size_t knowns, const double seed[],
                                                    double values[]) {
    (void)of, (void)unknowns, (void)by, (void)knowns, (void)seed, (void)values;
    return underived(c);
}

FMI2_Export fmi2Status fmi2SetRealInputDerivatives(fmi2Component c, const fmi2ValueReference at[], size_t n,
                                                   const int orders[], const double values[]) {
    (void)at, (void)n, (void)orders, (void)values;
    return underived(c);
}

FMI2_Export fmi2Status fmi2GetRealOutputDerivatives(fmi2Component c, const fmi2ValueReference at[], size_t n,
                                                    const int orders[], double values[]) {
    (void)at, (void)n, (void)orders, (void)values;
    return underived(c);
}

FMI2_Export fmi2Status fmi2CancelStep(fmi2Component c) { return say(c, fmi2Error, "no step is ever pending"); }

/* A status that is not to be had is fmi2Discard. */
#define STATUS(name, type, available, answer)                                          \
    FMI2_Export fmi2Status name(fmi2Component c, const fmi2StatusKind kind, type *value) { \
        (void)kind;                                                                    \
        if (!c || !value) return fmi2Error;                                            \
        if (!(available)) return fmi2Discard;                                          \
        *value = answer;                                                               \
        return fmi2OK;                                                                 \
    }
STATUS(fmi2GetStatus, fmi2Status, false, fmi2OK)
STATUS(fmi2GetRealStatus, double, kind == fmi2LastSuccessfulTime, ((slave *)c)->now.around.time)
STATUS(fmi2GetIntegerStatus, int, false, 0)
STATUS(fmi2GetBooleanStatus, int, kind == fmi2Terminated, false)
STATUS(fmi2GetStringStatus, fmi2String, false, "")
