// The controller in a loop with a fixed period. Put your own plant into sense() and actuate().
#include <oaktd.h>

const unsigned long PERIOD_US = 20000;  // the period that the agent was trained at
const int FALLBACK = 0;                 // the action that is safe after a fault

oaktd_agent agent;
unsigned long due;
int action = -1;

// Fill in the sensors, in the order and the units that the top of oaktd.h gives. Return the reward.
oaktd_real sense(oaktd_real *obs) {
  for (int k = 0; k < OAKTD_SENSORS; k++) obs[k] = analogRead(A0) / (oaktd_real)1023;
  return -obs[0];
}

// oaktd_action_values[index] is what the agent's action was in Python.
void actuate(int index) {
  Serial.println((double)oaktd_action_values[index][0]);
}

void setup() {
  Serial.begin(115200);
  oaktd_init(&agent);
  due = micros();
}

void loop() {
  if ((long)(micros() - due) < 0) return;
  const bool late = micros() - due >= PERIOD_US;
  due = (late ? micros() : due) + PERIOD_US;

  oaktd_real obs[OAKTD_SENSORS];
#if LEARNS
  const oaktd_real reward = sense(obs);
  // After a fault or a missed tick, start afresh: never learn across a gap.
  action = action < 0 || late ? oaktd_start(&agent, obs, NULL) : oaktd_step(&agent, obs, reward, NULL, OAKTD_AS_CHOSEN);
#else
  sense(obs);
  action = oaktd_act(&agent, obs);
#endif
  actuate(action < 0 ? FALLBACK : action);
}
