// Texts are matched here and not by the database, so its rows are read a page at a time.
#include <fmt/format.h>

#include <set>

#include "serving/store/encoding.h"
#include "serving/store/postgres/postgres_store.h"

namespace turnout::serving::postgres {
namespace {

constexpr std::int64_t kPageRows = 500;
constexpr std::int64_t kClockSkew = 2000;  // milliseconds

using Stage = StoredErasure::Stage;

Value value_of(Stage stage) {
  return static_cast<std::int64_t>(stage);
}

// Around a statement that changes the table `erasures`, and has $1 free for their new ticket.
std::string with_new_ticket(std::string_view statement) {
  return fmt::format("WITH changed AS ({}) UPDATE turnout.log_end SET erasures = $1", statement);
}

// Calls `take` with each entry that matches, as it is without the text.
void find_changes(Connection& connection, const Erasure& erasure,
                  const std::function<void(const std::string&, std::int64_t, const StoredChange&)>& take) {
  connection.timeout = Connection::kLongTimeout;
  std::string router;
  for (std::int64_t number = 0;;) {
    const Result page = connection.query(
        R"(SELECT router, number, change FROM turnout.changes WHERE (router, number) > ($1, $2)
           ORDER BY router, number LIMIT $3)",
        {router, number, kPageRows});
    for (const Row& row : page.rows) {
      router = row.text(0);
      number = row.integer(1);
      if (StoredChange change = decode_change(row.text(2)); erasure.erase_from(change))
        take(router, number, change);
    }
    if (std::ssize(page.rows) < kPageRows) return;
  }
}

// Repeats the query until it gives a row. Waiting within a query would hold a snapshot, which keeps erased
// rows on the disk.
bool await(Connection& connection, const std::string& sql, const Value& value, std::chrono::seconds at_most) {
  constexpr std::chrono::milliseconds kRetryInterval{30};
  const auto deadline = std::chrono::steady_clock::now() + at_most;
  for (; connection.query(sql, {value}).rows.empty(); std::this_thread::sleep_for(kRetryInterval)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

// A rewrite keeps the deleted rows that a transaction from before may still read. False if one goes on.
bool await_earlier_transactions(Connection& connection) {
  return await(connection,
               R"(SELECT WHERE NOT EXISTS (
                    SELECT FROM pg_stat_activity WHERE (datname = current_database() OR datname IS NULL)
                    AND backend_type IS DISTINCT FROM 'autovacuum worker' AND age(backend_xmin) > age($1::xid8::xid))
                  AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE age(xmin) > age($1::xid8::xid)))",
               connection.query("SELECT pg_current_xact_id()::text").rows.at(0).text(0),
               std::chrono::seconds(5));
}

// Returns false if the table is in use, has no room for its copy, or is another user's, which VACUUM passes
// over with a warning.
bool rewrite(Connection& connection, const std::string& table) {
  const auto file = [&] {
    return connection.query("SELECT pg_relation_filenode($1::regclass)", {table}).rows.at(0).text(0);
  };
  const std::string before = file();
  try {
    connection.execute("VACUUM FULL " + table);
  } catch (const LockTimeout&) {
    return false;
  } catch (const StoreFull&) {
    return false;
  }
  return file() != before;
}

}  // namespace

Store::Erased PostgresStore::count(const Erasure& erasure) {
  std::size_t entries = 0;
  pool_.run([&](Connection& connection) {
    entries = 0;
    find_changes(connection, erasure,
                 [&](const std::string&, std::int64_t, const StoredChange&) { ++entries; });
  });
  return {find_decisions(erasure, [](const Columns&) {}), entries};
}

// A batch of decisions either has committed before begin_erasure(), and is then searched, or learns of the
// text.
Store::Erased PostgresStore::erase(const Erasure& erasure) {
  const auto erase_requests = [this](const Columns& positions) {
    pool_.query(
        "UPDATE turnout.decisions SET request = NULL, text_key = NULL WHERE position = ANY ($1::bigint[])",
        positions.arrays(), Connection::kLongTimeout);
  };
  return health_.watching([&] {
    begin_erasure(erasure.record());
    const std::size_t entries = erase_changes(erasure);
    return Erased{find_decisions(erasure, erase_requests), entries};
  });
}

std::size_t PostgresStore::erase_changes(const Erasure& erasure) {
  // This counts both tries, since the first may have been committed though its answer was lost.
  std::set<std::pair<std::string, std::int64_t>> rewritten;
  pool_.run([&](Connection& connection) {
    connection.timeout = Connection::kLongTimeout;
    connection.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1min'");
    // Two erasures of one entry would each put back the other's text.
    connection.query("SELECT pg_advisory_xact_lock($1)", {lock_key("rewriting")});
    std::set<std::string> routers;
    find_changes(
        connection, erasure, [&](const std::string& router, std::int64_t number, const StoredChange& change) {
          connection.query("UPDATE turnout.changes SET change = $3 WHERE router = $1 AND number = $2",
                           {router, number, encode(change)});
          routers.insert(router);
          rewritten.emplace(router, number);
        });
    for (const std::string& router : routers) {
      connection.query("UPDATE turnout.routers SET rewrites = rewrites + 1, fit = '' WHERE name = $1",
                       {router});
      drop_file_on(connection, router, true);
      drop_snapshots_on(connection, router);
      notify_on(connection, router);
    }
    connection.execute("COMMIT");
  });
  return rewritten.size();
}

// It ends where the log ended at its start, however fast decisions come.
std::size_t PostgresStore::find_decisions(const Erasure& erasure,
                                          const std::function<void(const Columns&)>& take) {
  const std::int64_t last = pool_.query("SELECT position FROM turnout.log_end").rows.at(0).integer(0);
  const std::string sql = fmt::format(
      R"(SELECT position, id, {} FROM turnout.decisions
         WHERE position > $1 AND position <= $2 AND request IS NOT NULL ORDER BY position LIMIT $3)",
      kRequestUnlessLong);
  std::size_t found = 0;
  for (std::int64_t position = 0;;) {
    const Result page = pool_.query(sql, {position, last, kPageRows}, Connection::kLongTimeout);
    const std::size_t found_before = found;
    Columns positions;
    for (const Row& row : page.rows) {
      position = row.integer(0);
      const std::optional<Request> request = request_at(position, row.text(2));
      if (!request || (!erasure.matches_decision(row.text(1)) && !erasure.matches(*request))) continue;
      positions.add({position});
      ++found;
    }
    if (found > found_before) take(positions);
    if (std::ssize(page.rows) < kPageRows) return found;
  }
}

// Pins have a table of their own, which is not locked, so no chat waits for this.
bool PostgresStore::purge() {
  const std::unique_ptr<Connection> connection = pool_.new_connection();
  connection->timeout = Connection::kLongTimeout;
  // One rewrite at a time, or each would find the other in its way. The lock ends with the connection.
  if (!await(*connection, "SELECT WHERE pg_try_advisory_lock($1)", lock_key("purging"),
             std::chrono::seconds(60)))
    return false;
  // Whoever had the lock before may have done it.
  if (connection->query("SELECT FROM turnout.erasures WHERE stage <> $1", {value_of(Stage::kPurged)})
          .rows.empty())
    return true;
  connection->query("UPDATE turnout.erasures SET stage = $2 WHERE stage = $1",
                    {value_of(Stage::kApplied), value_of(Stage::kPurging)});
  if (!await_earlier_transactions(*connection)) return false;
  // Whoever comes later queues behind a wait for a table, as for one that is being backed up.
  connection->execute("SET lock_timeout = '2s'");
  bool is_purged = true;
  for (const char* table : {"turnout.changes", "turnout.chunks", "turnout.decisions"})
    is_purged = rewrite(*connection, table) && is_purged;
  if (!is_purged) return false;
  pool_.query(with_new_ticket("UPDATE turnout.erasures SET stage = $3 WHERE stage = $2"),
              {unique_id(), value_of(Stage::kPurging), value_of(Stage::kPurged)});
  return true;
}

void PostgresStore::begin_erasure(const StoredChange& record) {
  pool_.query(with_new_ticket(R"(INSERT INTO turnout.erasures AS known VALUES ($2, $3, $4)
                                 ON CONFLICT (change) DO UPDATE SET until = greatest(known.until, $3), stage = $4)"),
              {unique_id(), encode(record), record_time() + kClockSkew, value_of(Stage::kBegun)});
}

void PostgresStore::mark_applied(const StoredChange& record) {
  pool_.query(with_new_ticket("UPDATE turnout.erasures SET stage = $3 WHERE change = $2"),
              {unique_id(), encode(record), value_of(Stage::kApplied)});
}

std::vector<StoredErasure> PostgresStore::erasures() {
  const Result found = pool_.query("SELECT change, until, stage FROM turnout.erasures ORDER BY until DESC");
  return found.map([](const Row& row) {
    return StoredErasure{decode_change(row.text(0)), row.integer(1), static_cast<Stage>(row.integer(2))};
  });
}

std::string PostgresStore::ticket_of_erasures() {
  return pool_.query("SELECT erasures FROM turnout.log_end").rows.at(0).text(0);
}

}  // namespace turnout::serving::postgres
