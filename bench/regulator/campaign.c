/* One tick of the exported regulator, for faults.py. */
#include "oaktd.h"

static oaktd_regulator regulator;

void start(void) { oaktd_init(&regulator); }

double tick(double measured, double setpoint, double baseline, int guided) {
    const oaktd_real reading = (oaktd_real)measured, wanted = (oaktd_real)setpoint, theirs = (oaktd_real)baseline;
    oaktd_real output = 0;
    oaktd_step(&regulator, &reading, &wanted, 0, guided ? &theirs : 0, 0, &output);
    return output;
}

int state(void) { return 8 * regulator.alarm + regulator.mode; }
