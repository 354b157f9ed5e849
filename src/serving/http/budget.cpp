#include "serving/http/budget.h"

#include <algorithm>

namespace turnout::serving::http {

bool Budget::exchange(const std::string& caller, std::size_t held, std::size_t wanted) {
  const std::scoped_lock lock(mutex_);
  const auto own = by_caller_.try_emplace(caller).first;
  const std::size_t left_by_others = bytes_ - std::min(bytes_, used_ - own->second);
  const bool fits =
      wanted <= held || used_ == held || own->second - held + wanted <= left_by_others - left_by_others / 4;
  if (fits) {
    own->second = own->second - held + wanted;
    used_ = used_ - held + wanted;
  }
  if (own->second == 0) by_caller_.erase(own);
  return fits;
}

std::size_t Budget::used() const {
  const std::scoped_lock lock(mutex_);
  return used_;
}

Reservation::~Reservation() {
  set(0);
}

bool Reservation::resize(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  return set(bytes);
}

bool Reservation::grow_by(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  return set(bytes_ + bytes);
}

bool Reservation::grow_to(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  return set(std::max(bytes_, bytes));
}

void Reservation::shrink_by(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  set(bytes_ - std::min(bytes_, bytes));
}

bool Reservation::set(std::size_t bytes) {
  const std::size_t held = std::max(bytes_, kFreeBytes) - kFreeBytes;
  const std::size_t wanted = std::max(bytes, kFreeBytes) - kFreeBytes;
  if (budget_ && wanted != held && !budget_->exchange(caller_, held, wanted)) return false;
  bytes_ = bytes;
  return true;
}

}  // namespace turnout::serving::http
