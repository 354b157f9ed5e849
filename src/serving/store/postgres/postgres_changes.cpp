// Each commit updates its router's row first. That row's lock orders commits, so entries have no gaps.
#include "base/fail.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "serving/store/postgres/postgres_store.h"
#include "serving/store/sql_rows.h"

namespace turnout::serving::postgres {
namespace {

using Head = SharedStore::Head;
using Commit = SharedStore::Commit;

// A notification's payload is limited to 8,000 bytes, and a router's name is not.
std::string payload_of(const std::string& router) {
  return std::to_string(fast_hash(router));
}

Head after(Head head, const Commit& commit) {
  if (commit.entry) {
    ++head.last;
    head.ticket = commit.ticket;
  }
  if (commit.file) {
    head.file = commit.file->key;
    head.file_note = commit.file->note;
  }
  if (commit.fit) head.fit = commit.fit->key;
  return head;
}

// Returns the name of its chunks.
std::string upload(Connection& connection, const std::optional<StoredRouter>& file) {
  if (!file || file->key.empty()) return {};
  std::string content = unique_id();
  write_chunks(connection, content, file->pieces);
  return content;
}

void replace_file(Connection& connection, const std::string& router, bool is_fit, const StoredRouter& file,
                  const std::string& content) {
  drop_file_on(connection, router, is_fit);
  if (file.key.empty()) return;
  connection.query("INSERT INTO turnout.files VALUES ($1, $2, $3, $4, $5, $6)",
                   {router, is_fit, file.key, file.note, content, as_limit(size_of(file.pieces))});
}

std::optional<Head> commit_on(Connection& connection, const std::string& router, const Head& expected,
                              const Commit& commit, std::string_view table) {
  const bool has_files = commit.file || commit.fit;
  if (has_files) {
    connection.timeout = Connection::kLongTimeout;
    connection.execute("BEGIN");
  }
  // Before the router's row is locked, so that no switch waits for them.
  const std::string file = upload(connection, commit.file);
  const std::string fit = upload(connection, commit.fit);
  if (expected == Head())
    connection.query("INSERT INTO turnout.routers (name) VALUES ($1) ON CONFLICT DO NOTHING", {router});
  Head next = after(expected, commit);
  const Entry entry = commit.entry.value_or(Entry());
  const Result moved = connection.query(
      fmt::format(R"(WITH moved AS (
           UPDATE turnout.routers SET last = $5, ticket = $6, file = $7, file_note = $8, fit = $9,
             files_had = CASE WHEN file_note = $8 THEN files_had ELSE array_remove(files_had, $8) || $8 END
           WHERE name = $1 AND ticket = $2 AND rewrites = $3 AND file = $4 RETURNING name, last, ticket),
         added AS (
           INSERT INTO turnout.{} SELECT name, last, $10, $11, $12, $13, ticket FROM moved WHERE $14)
         SELECT pg_notify($15, $16) FROM moved)",
                  table),
      {router, expected.ticket, expected.rewrites, expected.file, next.last, next.ticket, next.file,
       next.file_note, next.fit, entry.time, entry.key, entry.waits, encode(entry.change),
       commit.entry.has_value(), std::string(Pool::kChannel), payload_of(router)});
  if (!moved.rows.empty()) {
    if (commit.file) replace_file(connection, router, false, *commit.file, file);
    if (commit.fit) replace_file(connection, router, true, *commit.fit, fit);
    if (has_files) connection.execute("COMMIT");
    return next;
  }
  if (has_files) connection.execute("ROLLBACK");
  // It may be this very commit that has moved the router on, in a try whose answer was lost.
  const Result own =
      connection.query("SELECT FROM turnout.changes WHERE router = $1 AND number = $2 AND ticket = $3",
                       {router, next.last, commit.ticket});
  return own.rows.empty() ? std::nullopt : std::optional(next);
}

std::string name_in(const Row& row) {
  return row.text(0);
}

}  // namespace

std::int64_t lock_key(const std::string& name) {
  return static_cast<std::int64_t>(fast_hash("turnout " + name));
}

void notify_on(Connection& connection, const std::string& router) {
  connection.query("SELECT pg_notify($1, $2)", {std::string(Pool::kChannel), payload_of(router)});
}

void drop_file_on(Connection& connection, const std::string& router, bool is_fit) {
  drop_chunks(connection, connection.query(
                              "DELETE FROM turnout.files WHERE router = $1 AND is_fit = $2 RETURNING content",
                              {router, is_fit}));
}

std::optional<Head> PostgresStore::commit(const std::string& router, const Head& expected,
                                          const Commit& commit) {
  std::optional<Head> next;
  try {
    write([&](Connection& connection) { next = commit_on(connection, router, expected, commit, "changes"); });
  } catch (const StoreFull&) {
    if (commit.file || commit.fit || !commit.entry || !is_urgent(*commit.entry)) throw;
    pool_.run([&](Connection& connection) {
      next = commit_on(connection, router, expected, commit, "spare_changes");
    });
  }
  return next;
}

// Rows that are rolled back leave their pages to the table. The lock keeps a renaming out.
void PostgresStore::maintain_spare_table() try {
  constexpr std::int64_t kCheckInterval = 60'000;
  if (record_time() - last_maintained_ < kCheckInterval) return;
  last_maintained_ = record_time();
  const Result due = pool_.query(R"(
    SELECT WHERE pg_relation_size('turnout.spare_changes') < 131072 OR EXISTS (SELECT FROM turnout.spare_changes))");
  if (due.rows.empty()) return;
  pool_.run([](Connection& connection) {
    connection.execute(R"(
      BEGIN; LOCK turnout.routers IN ROW SHARE MODE;
      WITH moved AS (DELETE FROM turnout.spare_changes RETURNING *) INSERT INTO turnout.changes TABLE moved;
      COMMIT;
      BEGIN;
      INSERT INTO turnout.spare_changes SELECT '', 0, 0, '', false, repeat(' ', 1900), '' FROM generate_series(1, 64)
        WHERE pg_relation_size('turnout.spare_changes') < 131072;
      ROLLBACK)");
    connection.execute("VACUUM (SKIP_LOCKED) turnout.spare_changes");
  });
} catch (const StoreError&) {
  return;
}

Entry PostgresStore::append(const std::string& router, Entry entry) {
  for (const Commit one{.entry = entry};;) {
    if (const std::optional<Head> next = commit(router, head(router), one)) {
      entry.number = next->last;
      return entry;
    }
  }
}

// The ticket shows a log that has gone another way, as after a failover that lost its last commits.
std::pair<Head, std::int64_t> PostgresStore::head_since(const std::string& router, const Head& known) {
  const Result found = pool_.query(
      R"(SELECT last, ticket, rewrites, file, file_note, fit,
           EXISTS (SELECT FROM turnout.changes WHERE router = $1 AND number = $2 AND ticket = $3)
         FROM turnout.routers WHERE name = $1)",
      {router, known.last, known.ticket});
  if (found.rows.empty()) return {};
  const Row& row = found.rows[0];
  const Head head{row.integer(0), row.text(1), row.integer(2), row.text(3), row.text(4), row.text(5)};
  return {head, row.integer(6) != 0 && head.rewrites == known.rewrites ? known.last : 0};
}

SharedStore::Tail PostgresStore::tail(const std::string& router, const Head& known) {
  const auto [head, unchanged] = head_since(router, known);
  return {head,
          unchanged == head.last ? std::vector<Entry>() : entries_between(router, unchanged, head.last)};
}

std::vector<Entry> PostgresStore::entries_between(const std::string& router, std::int64_t after,
                                                  std::int64_t last) {
  const Result found = pool_.query(
      R"(SELECT number, time, key, waits, change FROM turnout.changes
         WHERE router = $1 AND number > $2 AND number <= $3 ORDER BY number)",
      {router, after, last});
  return found.map([](const Row& row) {
    return Entry{row.integer(0), row.integer(1), row.text(2), row.integer(3) != 0,
                 decode_change(row.text(4))};
  });
}

std::vector<Entry> PostgresStore::entries(const std::string& router, std::int64_t after) {
  return entries_between(router, after, INT64_MAX);
}

LogSummary PostgresStore::summary(const std::string& router) {
  const std::int64_t last = head(router).last;
  const Result found = pool_.query(
      fmt::format("SELECT change FROM turnout.changes WHERE router = $1 AND number <= $2 AND {}", kIsErasure),
      {router, last});
  return {found.map([](const Row& row) { return decode_change(row.text(0)); }),
          last > std::ssize(found.rows)};
}

std::vector<std::string> PostgresStore::routers() {
  return pool_.query("SELECT name FROM turnout.routers WHERE last > 0 ORDER BY name").map(name_in);
}

std::vector<std::string> PostgresStore::all_routers() {
  return pool_.query("SELECT name FROM turnout.routers ORDER BY name").map(name_in);
}

void PostgresStore::rename_router(const std::string& from, const std::string& to) {
  write([&](Connection& connection) {
    connection.timeout = Connection::kLongTimeout;
    connection.execute("BEGIN; LOCK turnout.routers, turnout.blobs IN EXCLUSIVE MODE");
    const Result facts = connection.query(
        R"(SELECT EXISTS (SELECT FROM turnout.routers WHERE name = $1)
             OR EXISTS (SELECT FROM turnout.blobs WHERE router = $1),
           EXISTS (SELECT FROM turnout.changes WHERE router = $2))",
        {from, to});
    // Another replica may have moved it, or a try whose answer was lost.
    if (from == to || facts.rows.at(0).integer(0) == 0) return connection.execute("ROLLBACK");
    if (facts.rows[0].integer(1) != 0)
      fail<StoreError>("the store already has changes to '{}'; choose another name", excerpt(to));
    drop_chunks(connection,
                connection.query("DELETE FROM turnout.files WHERE router = $1 RETURNING content", {to}));
    drop_chunks(connection,
                connection.query("DELETE FROM turnout.blobs WHERE router = $1 RETURNING version", {to}));
    connection.query("DELETE FROM turnout.routers WHERE name = $1", {to});
    connection.query("UPDATE turnout.routers SET name = $2 WHERE name = $1", {from, to});
    for (const char* table : {"changes", "files", "blobs"})
      connection.query(fmt::format("UPDATE turnout.{} SET router = $2 WHERE router = $1", table), {from, to});
    notify_on(connection, to);
    connection.execute("COMMIT");
  });
  pool_.query("UPDATE turnout.decisions SET router = $2 WHERE router = $1", {from, to},
              Connection::kLongTimeout);
}

std::optional<std::string> PostgresStore::read_router(const std::string& router, const std::string& key,
                                                      const ByteSink& sink) {
  const Result found = pool_.query(
      "SELECT note, content, size FROM turnout.files WHERE router = $1 AND key = $2", {router, key});
  if (found.rows.empty()) return std::nullopt;
  const Row& row = found.rows[0];
  if (!read_chunks(pool_, row.text(1), row.integer(2), sink)) return std::nullopt;
  return row.text(0);
}

bool PostgresStore::has_had_file(const std::string& router, const std::string& note) {
  return !pool_.query("SELECT FROM turnout.routers WHERE name = $1 AND $2 = ANY (files_had)", {router, note})
              .rows.empty();
}

void PostgresStore::subscribe(const std::string& router, const std::shared_ptr<Notifier>& notifier) {
  pool_.subscribe(payload_of(router), notifier);
}

// The lock is a transaction's, which the server ends once it has been idle for the lease.
std::shared_ptr<void> PostgresStore::lock(const std::string& name, const LockTerms& terms) {
  const auto milliseconds = [](std::chrono::milliseconds time) {
    return std::to_string(std::max<std::int64_t>(time.count(), 1));  // 0 would mean no limit
  };
  try {
    return pool_.run([&](Connection& connection) {
      connection.timeout += terms.wait;
      connection.execute("BEGIN");
      connection.query(
          "SELECT set_config('lock_timeout', $1, true), set_config('idle_in_transaction_session_timeout', "
          "$2, true)",
          {milliseconds(terms.wait), milliseconds(terms.lease)});
      connection.query(
          terms.is_exclusive ? "SELECT pg_advisory_xact_lock($1)" : "SELECT pg_advisory_xact_lock_shared($1)",
          {lock_key(name)});
      connection.execute("SELECT");  // ends that query's snapshot, which would keep erased rows on the disk
    });
  } catch (const LockTimeout&) {
    return nullptr;
  }
}

}  // namespace turnout::serving::postgres
