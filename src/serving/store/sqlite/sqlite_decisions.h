#pragma once

#include <mutex>

#include "serving/store/sqlite/sqlite.h"
#include "serving/store/store.h"

namespace turnout::serving::sqlite {

// A store's decisions and spend, as Store describes them. Their file is not synced, and nothing else waits
// for its writes. Thread-safe.
class Decisions {
 public:
  explicit Decisions(const std::string& file);

  bool is_exclusive() const { return writer_.is_exclusive(); }
  // Hands over the pins that an earlier schema kept here, if there are any left.
  void move_pins(const std::function<void(std::span<const Pin>)>& keep);

  void log(std::span<const LoggedDecision> decisions);
  void log_answers(std::span<const LateAnswer> answers);
  std::optional<LoggedDecision> decision(const std::string& id);
  std::vector<LoggedDecision> decisions(const DecisionQuery& query);
  void mark_reviewed(const std::string& id, bool is_reviewed);
  std::vector<SampledDecision> sample(const std::string& router, std::size_t limit);
  void mark_skipped(const std::string& id, bool is_skipped);
  void rename_router(const std::string& from, const std::string& to);
  std::map<std::string, RouteTraffic> traffic(const std::string& router, std::int64_t since);
  bool trim_decisions(std::int64_t before, std::size_t max_rows, std::uint64_t max_bytes);

  void put_spend(std::span<const SpendRow> rows);
  std::vector<SpendRow> spend(std::int64_t since, std::int64_t until);
  void forget_spend(std::int64_t before);

  // The ids of those whose request is to be erased.
  std::vector<std::string> find(const Erasure& erasure);
  void erase_requests(std::span<const std::string> ids);
  void purge();

 private:
  std::int64_t delete_batch(std::string_view condition, std::int64_t value);

  std::mutex writing_;
  Database writer_;
  std::mutex reading_;
  Database reader_;
};

}  // namespace turnout::serving::sqlite
