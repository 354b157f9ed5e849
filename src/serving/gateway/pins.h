#pragma once

#include <atomic>
#include <initializer_list>

#include "base/recent_map.h"
#include "serving/gateway/settings.h"
#include "serving/http/fair_queue.h"
#include "serving/store/store.h"

namespace turnout::serving::gateway {

// Where a conversation went, and what it had matched by then.
struct Placement {
  Destination to{};  // empty if only the confinement is known
  std::string route{};
  Confinement confinement = 0;
  std::int64_t input_tokens = 0;       // only in the pin of a prompt cache
  std::vector<std::uint64_t> tools{};  // only in that of a conversation's tools: the hashes of their names
};

// These keys are stored, so the way they are made must not change.
std::uint64_t pin_key(std::initializer_list<std::string_view> parts);

// Maps keys to placements. The recent pins are cached in memory, and all are written behind to the store.
// Thread-safe.
class Pins {
 public:
  struct Sought {
    std::uint64_t key;
    // A final pin is written only once, though perhaps by another replica a moment ago. Any other may be new,
    // may have moved, and may have been given to confine().
    bool is_final;
    bool is_awaited = is_final;  // if the store lacks it, another replica is given a moment to write it
  };
  struct Found {
    std::vector<std::optional<Placement>> pins;  // for each that was sought
    bool store_failed = false;
    // The store has failed lately, so other replicas may have pins that they could not write.
    bool may_be_stale = false;
  };

  Pins(const Settings& settings, Store& store, const http::Log& log);
  ~Pins();

  // Without a `life`, it lasts for Settings::pin_age.
  void put(std::uint64_t key, const Placement& placement, std::optional<std::chrono::milliseconds> life = {});
  // Confines a conversation permanently. Each restriction is a pin of its own, so that no later or concurrent
  // write can take it back.
  void confine(std::uint64_t key, Confinement confinement);
  // Never blocks. `done` is called here or on another thread.
  void find(const std::vector<Sought>& sought, const std::function<void(Found)>& done);
  void stop();

 private:
  struct Timed {
    std::int64_t time;
    Placement placement;
  };
  struct Lookup {
    std::uint64_t key;
    std::size_t sought;  // its index among those sought
    bool is_final;
    bool is_awaited;
    std::optional<Timed> pin;
  };

  std::uint64_t key_of_match(std::uint64_t key, std::size_t restriction) const;
  Found found_in(std::vector<Lookup> lookups, bool store_failed) const;
  Pin as_stored(std::uint64_t key, const Timed& pin) const;
  std::optional<Timed> read(const std::optional<Pin>& pin) const;
  void ask_store(Lookup& lookup, bool& has_waited);
  bool write();  // false if the store did not take them
  void keep_writing();

  const Settings& settings_;
  Store& store_;
  RecentMap<Timed> recent_{50'000};
  std::atomic<std::int64_t> stale_until_{0};
  std::int64_t next_expiry_ = 0;  // used only by the writer
  std::mutex mutex_;              // guards the two below
  std::vector<std::pair<std::uint64_t, Timed>> unwritten_;
  bool is_stopping_ = false;
  std::condition_variable wake_;
  http::BlockingPool pool_;
  std::thread writer_;
};

}  // namespace turnout::serving::gateway
