// libpq's connections and results, with failures as StoreErrors. None of these is thread-safe.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "serving/store/shared_store.h"

struct pg_conn;
struct pg_result;

namespace turnout::serving::postgres {

// A wait for a lock reached `lock_timeout`.
class LockTimeout : public StoreError {
 public:
  using StoreError::StoreError;
};

// The value of a parameter.
struct Value {
  Value(std::int64_t number) : text(std::to_string(number)) {}
  Value(bool flag) : text(flag ? "t" : "f") {}
  Value(float number);
  // PostgreSQL's text has neither invalid UTF-8 nor NUL, so each becomes U+FFFD.
  Value(const std::string& any);
  Value(const char*) = delete;
  template <typename T>
  Value(const std::optional<T>& maybe) {
    if (maybe) *this = Value(*maybe);
  }
  static Value of_bytes(std::string_view kept_alive);

  std::optional<std::string> text{};  // none: NULL, unless there are bytes
  std::optional<std::string_view> bytes{};
};

// Gathers rows as one array for each column, which unnest() turns back into rows.
class Columns {
 public:
  void add(std::initializer_list<Value> row);
  std::vector<Value> arrays() const;

 private:
  std::vector<std::string> literals_;  // without their closing braces
};

class Row {
 public:
  Row(const pg_result* result, int row) : result_(result), row_(row) {}

  bool is_null(int column) const;
  std::int64_t integer(int column) const;  // of any width, or a boolean
  float real(int column) const;
  std::string text(int column) const;  // or bytes
  std::optional<std::string> text_or_null(int column) const;

 private:
  const pg_result* result_;
  int row_;
};

struct Result {
  // What `read` makes of each row.
  template <typename Read>
  auto map(const Read& read) const {
    std::vector<decltype(read(rows[0]))> values;
    values.reserve(rows.size());
    for (const Row& row : rows) values.push_back(read(row));
    return values;
  }

  std::vector<Row> rows;
  std::size_t changed = 0;
  std::shared_ptr<pg_result> owner;
};

class Connection {
 public:
  // How long the server may stay silent before a call fails.
  static constexpr std::chrono::seconds kTimeout{10};
  static constexpr std::chrono::seconds kLongTimeout{600};

  // Waiting for an answer ends early once `is_wanted` is false. No error has the URL's password.
  explicit Connection(const std::string& url, const std::atomic<bool>* is_wanted = nullptr);

  // One statement, with the values as $1, $2 and so on.
  Result query(const std::string& sql, const std::vector<Value>& values = {});
  // Any number of statements, whose rows are not wanted.
  void execute(const std::string& sql);
  // The payloads of notifications, waiting at most that long for one.
  std::vector<std::string> notifications(std::chrono::milliseconds wait);

  bool is_lost() const { return is_lost_; }  // the other end has closed it
  bool is_idle() const;                      // and so neither lost, nor busy, nor in a transaction
  bool is_in_transaction() const;

  std::chrono::seconds timeout = kTimeout;

 private:
  Result finish(int was_sent);
  bool poll_socket(short events, std::chrono::milliseconds wait);
  void await(short events);
  [[noreturn]] void fail_as_lost();

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  const std::atomic<bool>* is_wanted_;
  bool is_lost_ = false;
};

}  // namespace turnout::serving::postgres
