#include "serving/store/postgres/postgres_pool.h"

#include <utility>

#include "base/fail.h"

namespace turnout::serving::postgres {
namespace {

constexpr std::chrono::seconds kIdleTimeout{10};
constexpr std::chrono::milliseconds kListenTimeout{50};
constexpr std::chrono::seconds kPingInterval{1};
constexpr std::chrono::seconds kPingTimeout{2};
constexpr std::chrono::milliseconds kRetryInterval{250};

}  // namespace

Pool::Pool(std::string url, Store::Log log)
    : url_(std::move(url)),
      log_(std::move(log)),
      watcher_(std::bind_front(&Pool::watch, this), new_listener()) {}

Pool::Lease Pool::run(const std::function<void(Connection&)>& work) {
  Lease connection = borrow();
  try {
    work(*connection);
    return connection;
  } catch (const StoreUnreachable&) {
    if (!connection->is_lost()) throw;
  }
  close_idle(Clock::time_point::max());  // they have most likely gone the same way
  connection = borrow();
  work(*connection);
  return connection;
}

Result Pool::query(const std::string& sql, const std::vector<Value>& values, std::chrono::seconds timeout) {
  Result result;
  run([&](Connection& connection) {
    connection.timeout = timeout;
    result = connection.query(sql, values);
  });
  return result;
}

void Pool::subscribe(const std::string& payload, const std::shared_ptr<Notifier>& notifier) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(subscribers_, [](const auto& pair) { return pair.second.expired(); });
  subscribers_.emplace_back(payload, notifier);
}

// Nobody waits for a connection, since whoever holds a lock on one needs another. The callers' threads bound
// their number.
Pool::Lease Pool::borrow() {
  if (!is_up_) fail<StoreUnreachable>("PostgreSQL: cannot be reached; try again");
  std::unique_ptr<Connection> connection;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back().connection);
    idle_.pop_back();
  }
  if (!connection) connection = new_connection();
  return {connection.release(), [this](Connection* lent) { give_back(std::unique_ptr<Connection>(lent)); }};
}

void Pool::give_back(std::unique_ptr<Connection> connection) noexcept {
  try {
    connection->timeout = Connection::kTimeout;
    if (connection->is_in_transaction()) connection->execute("ROLLBACK");
    if (!connection->is_idle()) return;
    const std::scoped_lock lock(mutex_);
    idle_.push_back({std::move(connection), Clock::now()});
  } catch (const std::exception&) {
    return;  // closing it rolls back too
  }
}

void Pool::close_idle(Clock::time_point before) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(idle_, [before](const Idle& idle) { return idle.since < before; });
}

std::unique_ptr<Connection> Pool::new_listener() {
  auto listener = std::make_unique<Connection>(url_, &is_open_);
  listener->timeout = kPingTimeout;
  listener->execute(fmt::format("LISTEN {}", kChannel));
  return listener;
}

void Pool::listen(Connection& listener) {
  for (Clock::time_point pinged = Clock::now(); is_open_;) {
    for (const std::string& payload : listener.notifications(kListenTimeout)) notify(payload);
    if (Clock::now() < pinged + kPingInterval) continue;
    listener.execute("SELECT 1");
    pinged = Clock::now();
    close_idle(pinged - kIdleTimeout);
  }
}

// The loss of one connection is no outage; the failure to make the next is.
void Pool::watch(const std::stop_token& stop, std::unique_ptr<Connection> listener) {
  while (is_open_) {
    try {
      if (!listener) {
        listener = new_listener();
        set_up(true, "the store answers again");
        notify(std::nullopt);
      }
      listen(*listener);
    } catch (const std::exception& error) {
      close_idle(Clock::time_point::max());
      if (std::exchange(listener, nullptr) || !is_open_) continue;
      set_up(false, fmt::format("routing goes on, and changes are refused until the store is back: {}",
                                error.what()));
      sleep_unless_stopped(stop, kRetryInterval);
    }
  }
}

// Without a payload, it notifies every subscriber.
void Pool::notify(const std::optional<std::string>& payload) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [wanted, subscribed] : subscribers_) {
    const std::shared_ptr<Notifier> notifier = subscribed.lock();
    if (notifier && (!payload || *payload == wanted)) notifier->notify();
  }
}

void Pool::set_up(bool is_up, const std::string& line) {
  if (is_up_.exchange(is_up) != is_up && log_) log_(line);
}

}  // namespace turnout::serving::postgres
