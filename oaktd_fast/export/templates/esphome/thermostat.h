// The regulator as an ESPHome climate device.
#pragma once

#include <functional>

#include "esphome/components/climate/climate.h"
#include "esphome/components/output/float_output.h"
#include "esphome/components/sensor/sensor.h"
#include "esphome/components/text_sensor/text_sensor.h"
#include "esphome/core/component.h"
#include "./oaktd_probe.h"
#if LEARNS
#include "./oaktd_store.h"
#endif
#include "oaktd.h"

namespace esphome::oaktd_platform {

// An output, and the values of its actuator at which it is off and full.
struct Wire {
  output::FloatOutput *output{nullptr};
  int actuator{0};
  float off{0}, full{1};
};

class Thermostat : public climate::Climate, public Component {
 public:
  void setup() override;
  void loop() override;
  void dump_config() override;
  void on_safe_shutdown() override;
  void on_shutdown() override { this->write_off_(); }

  // Go back to the regulator as it was exported, as after a change to the plant.
  void forget();
  // For a simulated plant. `callback` follows each tick.
  void set_on_tick(std::function<void()> &&callback) { this->on_tick_ = std::move(callback); }
  // From -1 for full cooling to 1 for full heating.
  float get_output_value() const { return this->heat_level_ - this->cool_level_; }

  void set_sensor(int place, sensor::Sensor *sensor, float timeout) { this->probes_[place].attach(sensor, timeout); }
  void set_humidity_sensor(sensor::Sensor *sensor) { this->humidity_ = sensor; }
  void set_heat_output(output::FloatOutput *to, int actuator, float off, float full) { this->heat_ = {to, actuator, off, full}; }
  void set_cool_output(output::FloatOutput *to, int actuator, float off, float full) { this->cool_ = {to, actuator, off, full}; }
  void set_regulator_mode_entity(text_sensor::TextSensor *entity) { this->mode_entity_ = entity; }
  void set_alarm_entity(text_sensor::TextSensor *entity) { this->alarm_entity_ = entity; }
  void set_output_entity(sensor::Sensor *entity) { this->output_entity_ = entity; }
  void set_steps_entity(sensor::Sensor *entity) { this->steps_entity_ = entity; }
  void set_default_target_temperature(float temperature) { this->target_temperature = temperature; }
  void set_save_interval(float seconds) { this->save_interval_ = seconds; }
  void set_speed(float speed) { this->speed_ = speed; }

 protected:
  void control(const climate::ClimateCall &call) override;
  climate::ClimateTraits traits() override;

  void tick_();
  void write_(const oaktd_real *wanted);
  void write_off_();
  void show_status_(const char *mode, int alarm);
  void show_numbers_();
  void save_();

  oaktd_regulator regulator_;
#if LEARNS
  Store store_;
  int64_t saved_steps_{0};
  uint32_t unsaved_ticks_{0};
  bool saved_in_charge_{false};
#endif
  Probe probes_[1 + OAKTD_SENSORS];
  oaktd_real further_[OAKTD_SENSORS + 1] = @further@;  // C++ has no empty arrays
  Wire heat_, cool_;
  oaktd_real applied_[OAKTD_ACTUATORS]{};
  sensor::Sensor *humidity_{nullptr}, *output_entity_{nullptr}, *steps_entity_{nullptr};
  text_sensor::TextSensor *mode_entity_{nullptr}, *alarm_entity_{nullptr};
  std::function<void()> on_tick_;
  float heat_level_{0}, cool_level_{0}, save_interval_{0}, speed_{1};
  uint32_t last_loop_{0}, last_shown_{0};  // milliseconds
  uint64_t elapsed_{0};                    // microseconds of the plant's time since a tick was last due
  bool driving_{false}, halted_{false};
};

}  // namespace esphome::oaktd_platform
