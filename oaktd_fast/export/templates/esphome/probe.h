// A sensor as the regulator meets it: in each tick there is a new reading, or none, or the sensor has failed.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "esphome/components/sensor/sensor.h"

namespace esphome::oaktd_platform {

constexpr float PERIOD = @period@;  // seconds

class Probe {
 public:
  // With a `timeout` of 0 it is stale after a few of its own longest intervals, since sensors and their filters
  // report at any pace.
  void attach(sensor::Sensor *sensor, float timeout) {
    this->sensor_ = sensor;
    this->timeout_ = timeout;
    this->intervals_.fill(USUAL_INTERVAL);
    sensor->add_on_state_callback([this](float) { this->reported_ = true; });
  }

  // Call once in each tick. Return whether it has reported since the last.
  bool poll() {
    const bool reported = this->reported_;
    this->silent_ticks_ += this->silent_ticks_ < UINT32_MAX;
    if (reported) {
      // An outage counts only up to the timeout, so that it hardly delays the notice of the next.
      this->intervals_[this->next_++ % this->intervals_.size()] = std::min(this->silence_(), this->patience_());
      this->silent_ticks_ = 0;
    }
    this->reported_ = false;
    return reported;
  }

  bool stale() const { return this->silence_() > this->patience_(); }
  bool starting() const { return !this->sensor_->has_state() && !this->stale(); }
  float value() const { return this->stale() ? NAN : this->sensor_->state; }

 protected:
  static constexpr float USUAL_INTERVAL = 60;  // seconds: ESPHome's default for a sensor
  static constexpr float INTERVALS = 3, LEAST_TICKS = 10;

  float silence_() const { return this->silent_ticks_ * PERIOD; }
  float patience_() const {
    const float longest = *std::max_element(this->intervals_.begin(), this->intervals_.end());
    return this->timeout_ > 0 ? this->timeout_ : std::max(INTERVALS * longest, LEAST_TICKS * PERIOD);
  }

  sensor::Sensor *sensor_{nullptr};
  std::array<float, 8> intervals_{};  // between its last reports
  float timeout_{0};
  uint32_t silent_ticks_{0}, next_{0};
  bool reported_{false};
};

}  // namespace esphome::oaktd_platform
