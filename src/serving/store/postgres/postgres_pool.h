#pragma once

#include <functional>
#include <thread>

#include "serving/store/postgres/postgres.h"

namespace turnout::serving::postgres {

// Connections to one database, opened as callers need them, and one more that listens for notifications and
// finds out whether the database answers. While it does not, callers fail at once. Thread-safe.
class Pool {
 public:
  static constexpr const char* kChannel = "turnout";
  // It goes back to the pool when it is destroyed, and a transaction that is still open is rolled back.
  using Lease = std::shared_ptr<Connection>;

  Pool(std::string url, Store::Log log);
  ~Pool() { is_open_ = false; }

  // Does the work again on a new connection if the first is lost, so it must be safe to repeat.
  Lease run(const std::function<void(Connection&)>& work);
  Result query(const std::string& sql, const std::vector<Value>& values = {},
               std::chrono::seconds timeout = Connection::kTimeout);
  // A connection that never comes back to the pool, so that its settings may be changed.
  std::unique_ptr<Connection> new_connection() { return std::make_unique<Connection>(url_, &is_up_); }

  bool is_up() const { return is_up_; }
  void subscribe(const std::string& payload, const std::shared_ptr<Notifier>& notifier);

 private:
  using Clock = std::chrono::steady_clock;
  struct Idle {
    std::unique_ptr<Connection> connection;
    Clock::time_point since;
  };

  Lease borrow();
  void give_back(std::unique_ptr<Connection> connection) noexcept;
  void close_idle(Clock::time_point before);
  std::unique_ptr<Connection> new_listener();
  void listen(Connection& listener);
  void watch(const std::stop_token& stop, std::unique_ptr<Connection> listener);
  void notify(const std::optional<std::string>& payload);
  void set_up(bool is_up, const std::string& line);

  const std::string url_;
  const Store::Log log_;
  std::atomic<bool> is_up_{true};
  std::atomic<bool> is_open_{true};
  std::mutex mutex_;
  std::vector<Idle> idle_;  // oldest first
  std::vector<std::pair<std::string, std::weak_ptr<Notifier>>> subscribers_;
  std::jthread watcher_;
};

}  // namespace turnout::serving::postgres
