#include "./oaktd_thermostat.h"

#include "esphome/core/hal.h"
#include "esphome/core/log.h"

namespace esphome::oaktd_platform {

static const char *const TAG = "@platform@.climate";
static const char *const MODES[] = @modes@;
static const char *const ALARMS[] = @alarms@;
static constexpr uint64_t PERIOD_US = @period_us@;
static constexpr uint64_t STALL_TICKS = 10;        // nothing is learnt across a longer stall, as in an update
static constexpr uint64_t MOST_TICKS_A_LOOP = 200;  // of a simulation
static constexpr uint32_t SHOW_EVERY_MS = 1000;

void Thermostat::setup() {
  oaktd_init(&this->regulator_);
#if LEARNS
  if (this->save_interval_ > 0) {
    this->store_.attach(this);
    const int status = this->store_.restore(&this->regulator_);
    if (status != OAKTD_OK && status != OAKTD_IO_FAILED)  // which is what an empty store gives
      ESP_LOGW(TAG, "What was saved is damaged or has other settings (status %d), so it starts as exported", status);
  }
  this->saved_steps_ = this->regulator_.steps;
  this->saved_in_charge_ = this->regulator_.in_charge;
#endif
  this->mode = !this->cool_.output   ? climate::CLIMATE_MODE_HEAT
               : !this->heat_.output ? climate::CLIMATE_MODE_COOL
                                     : climate::CLIMATE_MODE_HEAT_COOL;
  if (auto restored = this->restore_state_(); restored.has_value()) restored->to_call(this).perform();
  this->write_off_();
  this->show_status_("waiting", OAKTD_ALARM_NONE);
  this->show_numbers_();
  this->last_loop_ = millis();
}

// Tick k is due k periods after the start, so delays do not add up. Only a simulation makes up for those that went by.
void Thermostat::loop() {
  const uint32_t now = millis();
  this->elapsed_ += static_cast<uint64_t>((now - this->last_loop_) * 1000.0f * this->speed_);
  this->last_loop_ = now;
  if (this->elapsed_ < PERIOD_US || this->halted_) return;
  const uint64_t due = this->elapsed_ / PERIOD_US;
  this->elapsed_ %= PERIOD_US;
  const bool simulated = this->speed_ > 1;
  if (due > STALL_TICKS && !simulated) this->driving_ = false;
  for (uint64_t left = simulated ? std::min(due, MOST_TICKS_A_LOOP) : 1; left > 0; left--) {
    this->tick_();
    if (this->on_tick_) this->on_tick_();
  }
  if ((now - this->last_shown_) * this->speed_ >= SHOW_EVERY_MS) this->show_numbers_();
}

void Thermostat::tick_() {
  const bool fresh = this->probes_[0].poll();
  bool starting = this->probes_[0].starting();
  for (int k = 0; k < OAKTD_SENSORS; k++) {  // it can do without these, so one that fails keeps its last value
    Probe &probe = this->probes_[1 + k];
    probe.poll();
    starting |= probe.starting();
    if (std::isfinite(probe.value())) this->further_[k] = probe.value();
  }
  const oaktd_real reading = this->probes_[0].value();
  oaktd_real wanted[OAKTD_ACTUATORS];
  const bool failed = !std::isfinite(reading), driving = this->driving_;
  const int alarm = failed && !starting ? OAKTD_ALARM_SENSOR : OAKTD_ALARM_NONE;
  this->driving_ = false;
  if (this->mode == climate::CLIMATE_MODE_OFF) {
    this->write_off_();
    return this->show_status_("off", alarm);
  }
  if (starting || !std::isfinite(this->target_temperature)) {
    this->write_off_();
    return this->show_status_("waiting", alarm);
  }
  if (!driving) oaktd_reset(&this->regulator_);  // never learn across a gap
  const oaktd_real *measured = fresh || failed || !driving ? &reading : nullptr;
  const oaktd_real setpoint = this->target_temperature;
  this->driving_ =
      oaktd_step(&this->regulator_, measured, &setpoint, this->further_, nullptr, this->applied_, wanted) == OAKTD_OK;
  if (!this->driving_) {  // it refuses NaN, from a sensor that has failed or is stale
    this->write_(this->regulator_.fallback);
    this->show_status_(MODES[OAKTD_MODE_FALLBACK], OAKTD_ALARM_SENSOR);
  } else {
    this->write_(wanted);
    this->show_status_(MODES[this->regulator_.mode], this->regulator_.alarm);
  }
#if LEARNS
  // The first take-over is saved at once, since a power cut would otherwise cost the whole start.
  const bool took_charge = this->regulator_.in_charge && !this->saved_in_charge_;
  if (took_charge || ++this->unsaved_ticks_ * PERIOD >= this->save_interval_) this->save_();
#endif
}

// Drive the outputs as far as the climate's mode allows, and note what the actuators then have.
void Thermostat::write_(const oaktd_real *wanted) {
  const auto level = [&](const Wire &wire, climate::ClimateMode own) {
    if (!wire.output || !wanted || (this->mode != own && this->mode != climate::CLIMATE_MODE_HEAT_COOL)) return 0.0f;
    return clamp((wanted[wire.actuator] - wire.off) / (wire.full - wire.off), 0.0f, 1.0f);
  };
  this->heat_level_ = level(this->heat_, climate::CLIMATE_MODE_HEAT);
  this->cool_level_ = level(this->cool_, climate::CLIMATE_MODE_COOL);
  // The lower level first: one output is off before the other comes on, and the other then decides `applied_`.
  std::pair<const Wire *, float> levels[] = {{&this->heat_, this->heat_level_}, {&this->cool_, this->cool_level_}};
  if (this->heat_level_ > this->cool_level_) std::swap(levels[0], levels[1]);
  for (const auto &[wire, share] : levels) {
    if (!wire->output) continue;
    wire->output->set_level(share);
    this->applied_[wire->actuator] = wire->off + share * (wire->full - wire->off);
  }
}

void Thermostat::write_off_() { this->write_(nullptr); }

void Thermostat::control(const climate::ClimateCall &call) {
  const auto before = this->mode;
  this->mode = call.get_mode().value_or(this->mode);
  this->target_temperature = call.get_target_temperature().value_or(this->target_temperature);
  // What the new mode forbids goes off now, and not at the next tick.
  if (this->mode != before) this->write_off_();
  this->show_numbers_();
  this->publish_state();
}

climate::ClimateTraits Thermostat::traits() {
  climate::ClimateTraits traits;
  traits.add_feature_flags(climate::CLIMATE_SUPPORTS_CURRENT_TEMPERATURE | climate::CLIMATE_SUPPORTS_ACTION);
  if (this->humidity_) traits.add_feature_flags(climate::CLIMATE_SUPPORTS_CURRENT_HUMIDITY);
  traits.add_supported_mode(climate::CLIMATE_MODE_OFF);
  if (this->heat_.output) traits.add_supported_mode(climate::CLIMATE_MODE_HEAT);
  if (this->cool_.output) traits.add_supported_mode(climate::CLIMATE_MODE_COOL);
  if (this->heat_.output && this->cool_.output) traits.add_supported_mode(climate::CLIMATE_MODE_HEAT_COOL);
  traits.set_visual_min_temperature(@coldest@);
  traits.set_visual_max_temperature(@hottest@);
  return traits;
}

void Thermostat::show_status_(const char *mode, int alarm) {
  if (this->mode_entity_->get_raw_state() != mode) this->mode_entity_->publish_state(mode);
  if (this->alarm_entity_->get_raw_state() == ALARMS[alarm]) return;
  this->alarm_entity_->publish_state(ALARMS[alarm]);
  if (alarm == OAKTD_ALARM_NONE) return this->status_clear_warning();
  ESP_LOGW(TAG, "Alarm: %s%s", ALARMS[alarm], this->probes_[0].stale() ? " (it has stopped reporting)" : "");
  this->status_set_warning();
}

// Only what has changed enough to be seen, to spare the network and the history.
void Thermostat::show_numbers_() {
  const auto differs = [](float a, float b, float grain) {
    return std::isnan(a) != std::isnan(b) || std::fabs(a - b) >= grain;
  };
  this->last_shown_ = millis();
  const float output = 100 * this->get_output_value(), before = this->output_entity_->get_raw_state();
  if (differs(output, before, 0.1f) || (output == 0 && before != 0)) this->output_entity_->publish_state(output);
#if LEARNS
  const float steps = static_cast<float>(this->regulator_.steps);
  if (differs(steps, this->steps_entity_->get_raw_state(), 1)) this->steps_entity_->publish_state(steps);
#endif
  const float temperature = this->probes_[0].value(), humidity = this->humidity_ ? this->humidity_->state : NAN;
  const auto action = output > 0                                ? climate::CLIMATE_ACTION_HEATING
                      : output < 0                              ? climate::CLIMATE_ACTION_COOLING
                      : this->mode == climate::CLIMATE_MODE_OFF ? climate::CLIMATE_ACTION_OFF
                                                                : climate::CLIMATE_ACTION_IDLE;
  if (action != this->action || differs(temperature, this->current_temperature, 0.01f) ||
      differs(humidity, this->current_humidity, 0.1f)) {
    this->action = action;
    this->current_temperature = temperature;
    this->current_humidity = humidity;
    this->publish_state();
  }
}

void Thermostat::save_() {
#if LEARNS
  this->unsaved_ticks_ = 0;
  this->saved_in_charge_ |= this->regulator_.in_charge;
  if (this->save_interval_ == 0 || this->regulator_.steps == this->saved_steps_) return;
  if (this->store_.save(&this->regulator_)) {
    this->saved_steps_ = this->regulator_.steps;
  } else {
    ESP_LOGW(TAG, "Could not save what it has learnt: the preferences may be full");
  }
#endif
}

void Thermostat::forget() {
  oaktd_init(&this->regulator_);
  this->driving_ = false;
#if LEARNS
  this->saved_steps_ = -1;
  this->saved_in_charge_ = false;
#endif
  this->save_();
}

void Thermostat::on_safe_shutdown() {
  this->halted_ = true;
  this->write_off_();
  this->save_();
}

void Thermostat::dump_config() {
  LOG_CLIMATE("", "Self-tuning climate", this);
  ESP_LOGCONFIG(TAG, "  Period: %g s\n  Save interval: %g s", PERIOD, this->save_interval_);
}

}  // namespace esphome::oaktd_platform
