#pragma once

#include <cstdlib>

#include "serving/store/postgres/postgres.h"
#include "support/support.h"

namespace turnout::test {

// The bytes of a router's file or refit, if the store has that key.
inline std::optional<std::string> stored_router(serving::SharedStore& store, const std::string& router,
                                                const std::string& key) {
  std::string bytes;
  if (!store.read_router(router, key, [&](std::string_view chunk) { bytes += chunk; })) return std::nullopt;
  return bytes;
}

// A new database on the server whose URL is TURNOUT_TEST_POSTGRES, until the end of the scope.
class TestDatabase {
 public:
  explicit TestDatabase(const std::string& options = "") {
    server_.timeout = serving::postgres::Connection::kLongTimeout;
    server_.execute("CREATE DATABASE " + name + " " + options);
  }
  ~TestDatabase() { EXPECT_NO_THROW(server_.execute("DROP DATABASE " + name + " WITH (FORCE)")); }

  std::unique_ptr<serving::SharedStore> open(const serving::Store::Log& log = {}) const {
    return serving::open_postgres_store(url, log);
  }
  void execute(const std::string& sql) const { serving::postgres::Connection(url).execute(sql); }

  void cut_connections() {
    server_.query("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = $1", {name});
  }
  void go_down() {
    server_.execute("ALTER DATABASE " + name + " ALLOW_CONNECTIONS false");
    cut_connections();
  }
  void come_back() { server_.execute("ALTER DATABASE " + name + " ALLOW_CONNECTIONS true"); }

  const std::string name = "turnout_test_" + serving::unique_id();
  const std::string url =
      server_url() + (server_url().find('?') == std::string::npos ? "?" : "&") + "dbname=" + name;

 private:
  static std::string server_url() {
    const char* const given = std::getenv("TURNOUT_TEST_POSTGRES");
    if (given != nullptr) return given;
    throw std::runtime_error("TURNOUT_TEST_POSTGRES is not set; run scripts/test, which starts PostgreSQL");
  }

  serving::postgres::Connection server_{server_url()};
};

}  // namespace turnout::test
