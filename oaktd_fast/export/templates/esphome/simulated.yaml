# The thermostat on this computer, with a simulated plant: `esphome run simulated.yaml`.
# Home Assistant, or any client of ESPHome's API, can then connect to it.
substitutions:
  port: "6053"
  speed: "@speed@"  # times faster than real time
  # The plant, @plant_origin@.
  ambient: "@ambient@"  # the temperature that it settles at with no output
  heating: "@heating@"  # degrees that full heating adds
  cooling: "@cooling@"  # degrees that full cooling takes away
  lag: "@lag@"  # seconds
  dead_time: "@dead_time@"  # seconds
  noise: "@noise@"  # degrees either way

esphome:
  name: simulated
  on_boot:
    - lambda: |-
        id(oaktd_thermostat).set_on_tick([]() {
          const double period = oaktd_platform::PERIOD;
          static double temperature = ${ambient};
          static std::vector<double> pipe(1 + ${dead_time} / period);
          static size_t tick = 0;
          const double output = id(oaktd_thermostat).get_output_value();
          pipe[tick++ % pipe.size()] = output * (output > 0 ? ${heating} : ${cooling});
          temperature += (${ambient} + pipe[tick % pipe.size()] - temperature) * -std::expm1(-period / ${lag});
@further_readings@          if (id(oaktd_silent).state) return;
          id(oaktd_probe).publish_state(id(oaktd_broken).state ? NAN : temperature + ${noise} * (2 * random_float() - 1));
        });

host:

external_components:
  - source: components

logger:
  level: INFO

mdns:
  disabled: true

api:
  port: ${port}
  reboot_timeout: 0s

sensor:
  - platform: template
    id: oaktd_probe
    update_interval: never
@further_sensors@
switch:
  - platform: template
    id: oaktd_broken
    name: Sensor fails
    optimistic: true
  - platform: template
    id: oaktd_silent
    name: Sensor goes silent
    optimistic: true

output:
@outputs@
climate:
  - platform: @platform@
    id: oaktd_thermostat
    name: Thermostat
    sensor: oaktd_probe
    default_target_temperature: @target@
    speed: ${speed}
@wiring@
button:
  - platform: template
    name: Forget what was learnt
    on_press:
      - lambda: id(oaktd_thermostat).forget();
