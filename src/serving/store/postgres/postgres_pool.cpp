#include "serving/store/postgres/postgres_pool.h"

#include <utility>

#include "base/fail.h"

namespace turnout::serving::postgres {
namespace {

constexpr std::chrono::seconds kIdleLife{10};
constexpr std::chrono::milliseconds kGlance{50};
constexpr std::chrono::seconds kBetweenPings{1};
constexpr std::chrono::seconds kPingPatience{2};
constexpr std::chrono::milliseconds kBetweenTries{250};

}  // namespace

Pool::Pool(std::string url, Store::Log log)
    : url_(std::move(url)), log_(std::move(log)), watcher_(&Pool::watch, this, new_listener()) {}

Pool::~Pool() {
  is_open_ = false;
  closing_.ring();
  watcher_.join();
}

Pool::Loan Pool::run(const std::function<void(Connection&)>& work) {
  Loan connection = borrow();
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

Result Pool::query(const std::string& sql, const std::vector<Value>& values, std::chrono::seconds patience) {
  Result result;
  run([&](Connection& connection) {
    connection.patience = patience;
    result = connection.query(sql, values);
  });
  return result;
}

void Pool::subscribe(const std::string& payload, const std::shared_ptr<Bell>& bell) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(bells_, [](const auto& pair) { return pair.second.expired(); });
  bells_.emplace_back(payload, bell);
}

// Nobody waits for a connection, since whoever holds a lock on one needs another. The callers' threads bound
// their number.
Pool::Loan Pool::borrow() {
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
    connection->patience = Connection::kPatience;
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
  listener->patience = kPingPatience;
  listener->execute(fmt::format("LISTEN {}", kChannel));
  return listener;
}

void Pool::listen(Connection& listener) {
  for (Clock::time_point pinged = Clock::now(); is_open_;) {
    for (const std::string& payload : listener.notifications(kGlance)) ring(payload);
    if (Clock::now() < pinged + kBetweenPings) continue;
    listener.execute("SELECT 1");
    pinged = Clock::now();
    close_idle(pinged - kIdleLife);
  }
}

// The loss of one connection is no outage; the failure to make the next is.
void Pool::watch(std::unique_ptr<Connection> listener) {
  while (is_open_) {
    try {
      if (!listener) {
        listener = new_listener();
        set_up(true, "the store answers again");
        ring(std::nullopt);
      }
      listen(*listener);
    } catch (const std::exception& error) {
      close_idle(Clock::time_point::max());
      if (std::exchange(listener, nullptr) || !is_open_) continue;
      set_up(false, fmt::format("routing goes on, and changes are refused until the store is back: {}",
                                error.what()));
      closing_.wait(kBetweenTries);
    }
  }
}

// Without a payload, all of them.
void Pool::ring(const std::optional<std::string>& payload) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [wanted, subscribed] : bells_) {
    const std::shared_ptr<Bell> bell = subscribed.lock();
    if (bell && (!payload || *payload == wanted)) bell->ring();
  }
}

void Pool::set_up(bool is_up, const std::string& line) {
  if (is_up_.exchange(is_up) != is_up && log_) log_(line);
}

}  // namespace turnout::serving::postgres
