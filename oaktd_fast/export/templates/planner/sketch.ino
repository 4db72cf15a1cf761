// The planner in a loop with a fixed period. Put your own plant into sense() and actuate().
#include <oaktd.h>

const unsigned long PERIOD_US = 50000;  // the period that it was trained at
const oaktd_real SAFE[OAKTD_ACTUATORS] = @safe@;  // the action after a fault

oaktd_planner planner;
oaktd_real action[OAKTD_ACTUATORS];
unsigned long due;
bool driving = false;

// Fill in the sensors, in the order and the units that the top of oaktd.h gives. Return the reward.
oaktd_real sense(oaktd_real *obs) {
  for (int k = 0; k < OAKTD_SENSORS; k++) obs[k] = analogRead(A0) / (oaktd_real)1023;
  return -obs[0];
}

// Each action lies between oaktd_low and oaktd_high.
void actuate() {
  Serial.println(action[0]);
}

void setup() {
  Serial.begin(115200);
  oaktd_init(&planner);
  due = micros();
}

void loop() {
  if ((long)(micros() - due) < 0) return;
  const bool late = micros() - due >= PERIOD_US;
  due = (late ? micros() : due) + PERIOD_US;

  oaktd_real obs[OAKTD_SENSORS];
  const oaktd_real reward = sense(obs);
  // After a fault or a missed tick, start afresh: never learn across a gap.
  const int status = driving && !late ? oaktd_step(&planner, obs, reward, NULL, action) : oaktd_start(&planner, obs, action);
  driving = status == OAKTD_OK;
  if (!driving) memcpy(action, SAFE, sizeof action);
  actuate();
}
