#define OAKTD_MEASUREMENTS @measurements@
#define OAKTD_ACTUATORS @actuators@
#define OAKTD_SENSORS @sensors@
