// What the regulator has learnt, in ESPHome's preferences. Saves go to two slots in turn, so a power cut in the
// middle of one leaves the other whole.
#pragma once

#include <cstring>

#include "esphome/core/application.h"
#include "esphome/core/entity_base.h"
#include "esphome/core/preferences.h"
#include "oaktd.h"

namespace esphome::oaktd_platform {

class Store {
 public:
  void attach(EntityBase *owner) {
    uint32_t key = FIRST_KEY;
    this->newest_ = owner->make_entity_preference<uint8_t>(key);
    for (size_t page = 0; page < PAGES; page++)  // so that a later release's longer dump moves no key
      for (auto &slot : this->slots_) slot[page] = owner->make_entity_preference<Page>(++key);
  }

  // Return the status of the newer slot, or OAKTD_OK if either was whole.
  int restore(oaktd_regulator *regulator) {
    uint8_t newest = 0;
    this->newest_.load(&newest);
    const int status = this->restore_slot_(regulator, newest & 1);
    if (status == OAKTD_OK || this->restore_slot_(regulator, !(newest & 1)) == OAKTD_OK) return OAKTD_OK;
    return status;
  }

  bool save(const oaktd_regulator *regulator) {
    this->slot_ = !this->whole_;
    if (oaktd_dump_to(regulator, write_, this) != OAKTD_OK) return false;
    this->whole_ = this->slot_;
    return this->newest_.save(&this->whole_) && global_preferences->sync();
  }

 protected:
#ifdef USE_HOST
  static constexpr size_t PAGE_BYTES = 192;  // the host takes up to 255 bytes in a preference
#else
  static constexpr size_t PAGE_BYTES = 1024;
#endif
  static_assert(PAGE_BYTES % 64 == 0, "a dump moves in pieces of 64 bytes, and none may straddle two pages");
  static constexpr size_t PAGES = (OAKTD_DUMP_BYTES + PAGE_BYTES - 1) / PAGE_BYTES;
  static constexpr size_t PAGES_A_SYNC = 4096 / PAGE_BYTES;  // ESPHome holds each in RAM until then
  static constexpr uint32_t FIRST_KEY = 0x6F616B00;
  struct Page {
    uint8_t bytes[PAGE_BYTES];
  };

  int restore_slot_(oaktd_regulator *regulator, uint8_t slot) {
    this->slot_ = slot;
    const int status = oaktd_restore_from(regulator, read_, this);
    if (status == OAKTD_OK) this->whole_ = slot;
    return status;
  }

  static bool read_(void *context, uint32_t offset, void *bytes, size_t size) {
    auto *self = static_cast<Store *>(context);
    if (offset % PAGE_BYTES == 0 && !self->slots_[self->slot_][offset / PAGE_BYTES].load(&self->page_)) return false;
    std::memcpy(bytes, self->page_.bytes + offset % PAGE_BYTES, size);
    return true;
  }

  static bool write_(void *context, uint32_t offset, const void *bytes, size_t size) {
    auto *self = static_cast<Store *>(context);
    std::memcpy(self->page_.bytes + offset % PAGE_BYTES, bytes, size);
    const size_t page = offset / PAGE_BYTES;
    const bool last = offset + size == OAKTD_DUMP_BYTES;
    if (!last && (offset + size) % PAGE_BYTES != 0) return true;
    App.feed_wdt();
    if (!self->slots_[self->slot_][page].save(&self->page_)) return false;
    return (!last && (page + 1) % PAGES_A_SYNC != 0) || global_preferences->sync();
  }

  ESPPreferenceObject newest_, slots_[2][PAGES];
  Page page_{};
  uint8_t slot_{0}, whole_{1};  // the one in use, and the last that was restored or saved in full
};

}  // namespace esphome::oaktd_platform
