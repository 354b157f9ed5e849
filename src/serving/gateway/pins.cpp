#include "serving/gateway/pins.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "base/json.h"

namespace turnout::serving::gateway {
namespace {

constexpr std::size_t kMaxStored = 5'000'000;
constexpr std::size_t kMaxUnwritten = 100'000;
constexpr std::chrono::milliseconds kBetweenExpiries = std::chrono::minutes(10);
constexpr std::chrono::milliseconds kTimeToWrite{25};
// A reply leaves several pins, which are then one commit, made after the reply has gone out.
constexpr std::chrono::milliseconds kTimeToGather{2};
constexpr std::chrono::milliseconds kBetweenTries{500};
// After an outage, every replica gets this long to find the store again and write what it has.
constexpr std::chrono::milliseconds kTimeToCatchUp{5000};

std::string in_hex(std::uint64_t key) {
  return fmt::format("{:016x}", key);
}

// A restriction is stored by its name, since an edit of the configuration changes its index.
Json name_of(const Restriction& restriction) {
  return Json::array({restriction.router, restriction.rule.route});
}

}  // namespace

std::uint64_t pin_key(std::initializer_list<std::string_view> parts) {
  std::uint64_t key = 0;
  for (const std::string_view part : parts) key = fast_hash(part, key);
  return key;
}

Pins::Pins(const Settings& settings, Store& store, const http::Log& log)
    : settings_(settings),
      store_(store),
      pool_(log, settings.max_requests),
      writer_([this] { keep_writing(); }) {}

Pins::~Pins() {  // NOLINT(bugprone-exception-escape): only without memory
  stop();
  write();
}

void Pins::stop() {
  pool_.stop();
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  wake_.notify_one();
  if (writer_.joinable()) writer_.join();
}

void Pins::put(std::uint64_t key, const Placement& placement, std::optional<std::chrono::milliseconds> life) {
  // A pin with a shorter life is made that much older, so it expires, and makes room, as any other does.
  const std::chrono::milliseconds age = settings_.pin_age - life.value_or(settings_.pin_age);
  Timed pin{record_time() - age.count(), placement};
  recent_.put(key, pin);
  const std::scoped_lock lock(mutex_);
  // What confines a conversation is the last to be dropped.
  if (unwritten_.size() < (placement.confinement != 0 ? kMaxUnwritten : kMaxUnwritten / 2))
    unwritten_.emplace_back(key, std::move(pin));
  wake_.notify_one();
}

Pin Pins::as_stored(std::uint64_t key, const Timed& pin) const {
  const Placement& placement = pin.placement;
  Json value = {{"upstream", placement.to.upstream},
                {"model", placement.to.model},
                {"route", placement.route},
                {"confined", Json::array()}};
  for (const Restriction* one : settings_.matched(placement.confinement))
    value["confined"].push_back(name_of(*one));
  if (placement.input_tokens > 0) value["input_tokens"] = placement.input_tokens;
  if (!placement.tools.empty()) value["tools"] = placement.tools;
  return {in_hex(key), pin.time, dump_json(value)};
}

// It also watches for outages, which a replica with no traffic would otherwise miss.
void Pins::keep_writing() {
  for (bool has_failed = false;;) {
    {
      std::unique_lock lock(mutex_);
      wake_.wait_for(lock, kBetweenTries,
                     [&] { return is_stopping_ || (!has_failed && !unwritten_.empty()); });
      if (is_stopping_) return;
    }
    std::this_thread::sleep_for(kTimeToGather);
    has_failed = !write();
    if (!store_.is_reachable()) stale_until_ = record_time() + kTimeToCatchUp.count();
  }
}

bool Pins::write() {
  std::unique_lock lock(mutex_);
  auto pins = std::exchange(unwritten_, {});
  lock.unlock();
  if (pins.empty()) return true;
  try {
    std::vector<Pin> rows;
    rows.reserve(pins.size());
    for (const auto& [key, pin] : pins) rows.push_back(as_stored(key, pin));
    store_.pin(rows);
    if (const std::int64_t now = record_time(); now >= next_expiry_) {
      next_expiry_ = now + kBetweenExpiries.count();
      store_.forget_pins(now - std::chrono::milliseconds(settings_.pin_age).count(), kMaxStored);
    }
    return true;
  } catch (const StoreError&) {
    lock.lock();
    std::ranges::move(unwritten_, std::back_inserter(pins));
    pins.resize(std::min(pins.size(), kMaxUnwritten));
    unwritten_ = std::move(pins);
    return false;
  }
}

std::optional<Pins::Timed> Pins::read(const std::optional<Pin>& pin) const {
  if (!pin) return std::nullopt;
  const Json value = Json::parse(pin->value, nullptr, false);
  if (!value.is_object()) return std::nullopt;
  Placement found{{value.value("upstream", ""), value.value("model", "")}, value.value("route", "")};
  found.input_tokens = value.value("input_tokens", std::int64_t{0});
  found.tools = value.value("tools", found.tools);
  if (settings_.find(found.to.upstream) == nullptr) found.to = {};
  const Json confined = value.value("confined", Json::array());
  for (std::size_t i = 0; i < settings_.restrictions.size(); ++i) {
    if (std::count(confined.begin(), confined.end(), name_of(settings_.restrictions[i])) > 0)
      found.confinement |= 1U << i;
  }
  return Timed{pin->time, std::move(found)};
}

std::uint64_t Pins::key_of_match(std::uint64_t key, std::size_t restriction) const {
  const Restriction& matched = settings_.restrictions[restriction];
  return pin_key({"match", in_hex(key), matched.router, matched.rule.route});
}

void Pins::confine(std::uint64_t key, Confinement confinement) {
  for (std::size_t i = 0; i < settings_.restrictions.size(); ++i) {
    if ((confinement >> i & 1U) != 0) put(key_of_match(key, i), {.confinement = 1U << i});
  }
}

void Pins::ask_store(Lookup& lookup, bool& has_waited) {
  std::optional<Timed> stored = read(store_.pinned(in_hex(lookup.key)));
  if (!stored && lookup.is_awaited && store_.is_shared() && !std::exchange(has_waited, true)) {
    std::this_thread::sleep_for(kTimeToWrite);
    stored = read(store_.pinned(in_hex(lookup.key)));
  }
  // A long conversation asks for the same hundreds again with each request.
  if (stored && lookup.is_final && !recent_.find(lookup.key)) recent_.put(lookup.key, *stored);
  if (stored && (!lookup.pin || stored->time > lookup.pin->time)) lookup.pin = std::move(stored);
}

Pins::Found Pins::found_in(std::vector<Lookup> lookups, bool store_failed) const {
  const std::int64_t now = record_time();
  Found found{{}, store_failed, store_failed || now < stale_until_};
  for (Lookup& lookup : lookups) {
    std::optional<Placement> pin;
    if (lookup.pin && lookup.pin->time >= now - std::chrono::milliseconds(settings_.pin_age).count())
      pin = std::move(lookup.pin->placement);
    if (lookup.sought == found.pins.size()) {
      found.pins.push_back(std::move(pin));
    } else if (pin && found.pins.back()) {
      found.pins.back()->confinement |= pin->confinement;
    } else if (pin) {
      found.pins.back() = std::move(pin);
    }
  }
  return found;
}

void Pins::find(const std::vector<Sought>& sought, const std::function<void(Found)>& done) {
  std::vector<Lookup> lookups;
  for (std::size_t place = 0; place < sought.size(); ++place) {
    const auto [key, is_final, is_awaited] = sought[place];
    lookups.push_back({key, place, is_final, is_awaited, recent_.find(key)});
    for (std::size_t i = 0; !is_final && i < settings_.restrictions.size(); ++i)
      lookups.push_back({key_of_match(key, i), place, false, false, recent_.find(key_of_match(key, i))});
  }
  // Another replica may have moved the conversation since.
  const auto is_sure = [this](const Lookup& lookup) {
    return lookup.pin && (lookup.is_final || !store_.is_shared());
  };
  if (std::ranges::all_of(lookups, is_sure)) return done(found_in(std::move(lookups), false));
  const bool is_queued = pool_.push([this, lookups, is_sure, done]() mutable {
    bool has_failed = false;
    bool has_waited = false;
    try {
      for (Lookup& lookup : lookups) {
        if (!is_sure(lookup)) ask_store(lookup, has_waited);
      }
    } catch (const StoreError&) {
      has_failed = true;
      if (store_.is_shared()) stale_until_ = record_time() + kTimeToCatchUp.count();
    }
    done(found_in(std::move(lookups), has_failed));
  });
  if (!is_queued) done(found_in(lookups, true));
}

}  // namespace turnout::serving::gateway
