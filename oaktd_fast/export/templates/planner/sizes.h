#define OAKTD_SENSORS @sensors@
#define OAKTD_ACTUATORS @actuators@
