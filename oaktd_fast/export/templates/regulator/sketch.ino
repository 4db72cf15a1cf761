// The regulator in a loop with a fixed period. Put your own plant into sense() and actuate().
#include <oaktd.h>

const unsigned long PERIOD_US = 1000000;  // the period that it learnt at, or that its log was sampled at
const oaktd_real SAFE[OAKTD_ACTUATORS] = @start@;  // the outputs at the start, and after a fault

oaktd_regulator regulator;
oaktd_real setpoint[OAKTD_MEASUREMENTS] = @middle@;
oaktd_real output[OAKTD_ACTUATORS];
unsigned long due;
bool driving = false;

// Fill in the readings, in the order and the units that the top of oaktd.h gives.
void sense(oaktd_real *measured, oaktd_real *sensors) {
  for (int i = 0; i < OAKTD_MEASUREMENTS; i++) measured[i] = analogRead(A0);
  for (int k = 0; k < OAKTD_SENSORS; k++) sensors[k] = analogRead(A0);
}

// Each output lies between oaktd_low and oaktd_high.
void actuate() {
  Serial.println(output[0]);
}

void setup() {
  Serial.begin(115200);
  oaktd_init(&regulator);
  memcpy(output, SAFE, sizeof output);
  actuate();
  due = micros();
}

void loop() {
  if ((long)(micros() - due) < 0) return;
  const bool late = micros() - due >= PERIOD_US;
  due = (late ? micros() : due) + PERIOD_US;

  oaktd_real measured[OAKTD_MEASUREMENTS], sensors[OAKTD_SENSORS + 1];
  sense(measured, sensors);
  if (!driving || late) oaktd_reset(&regulator);  // never learn across a gap
  // `output` still holds what the actuators have, so it also serves as `applied`.
  driving = oaktd_step(&regulator, measured, setpoint, sensors, NULL, output, output) == OAKTD_OK;
  if (!driving) memcpy(output, SAFE, sizeof output);
  actuate();
}
