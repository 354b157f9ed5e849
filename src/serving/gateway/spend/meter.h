// Takes bills to the metrics, the store and the decision log.
#pragma once

#include "serving/api/services.h"
#include "serving/gateway/spend/prompt_cache.h"
#include "serving/http/metrics.h"

namespace turnout::serving::gateway {

// Thread-safe, and never blocks.
class Accounts {
 public:
  Accounts(const Settings& settings, Services& services, prometheus::Registry& registry);

  // `decision` is its id, or empty if none was logged.
  void add(const Bill& bill, const std::string& route, const std::string& key, const std::string& decision);

 private:
  void add_to_metrics(const SpendGroup& group, const SpendTotals& totals);

  const Settings& settings_;
  Services& services_;
  http::Counter spend_;
  http::Counter unpriced_;
  http::Counter baseline_;
  http::Counter cache_loss_;
  http::Gauge saving_;
};

// Makes one request's bill from its reply and from the router's choice. In shadow mode either may come first,
// and on another thread. If only the reply comes, it is billed when this is destroyed.
class Meter {
 public:
  struct Choice {
    std::string decision{};  // as in Accounts::add()
    std::string route{};
    std::optional<Destination> chosen{};  // these two as in Bill
    std::optional<Destination> best{};
    bool is_confined = false;
  };

  Meter(Accounts& accounts, Pins& pins, std::string key, PromptCache cache)
      : accounts_(accounts), pins_(pins), key_(std::move(key)), cache_(std::move(cache)) {}
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  // Each is called at most once.
  void note_reply(const Destination& answered, const Usage& usage);
  void note_choice(Choice choice);  // after its decision was logged

 private:
  void settle() noexcept;

  Accounts& accounts_;
  Pins& pins_;
  const std::string key_;
  const PromptCache cache_;
  std::mutex mutex_;  // guards what follows
  std::optional<Bill> bill_;
  std::optional<Choice> choice_;
};

}  // namespace turnout::serving::gateway
