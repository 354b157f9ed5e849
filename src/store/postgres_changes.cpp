// Each commit updates its router's row first. That row's lock orders commits, so entries have no gaps.
#include <set>

#include "base/fail.h"
#include "base/hash.h"
#include "store/encoding.h"
#include "store/postgres_store.h"

namespace turnout::postgres {
namespace {

using Head = SharedStore::Head;
using Commit = SharedStore::Commit;

std::int64_t lock_key(const std::string& name) {
  return static_cast<std::int64_t>(fast_hash("turnout " + name));
}

// A payload has less than 8,000 bytes, and a name may have any.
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

void replace_file(Connection& connection, const std::string& router, bool is_fit, const StoredRouter& file) {
  connection.query("DELETE FROM turnout.files WHERE router = $1 AND is_fit = $2", {router, is_fit});
  if (file.key.empty()) return;
  connection.query("INSERT INTO turnout.files VALUES ($1, $2, $3, $4, $5)",
                   {router, is_fit, file.key, file.note, Value::of_bytes(file.bytes)});
}

std::optional<Head> commit_on(Connection& connection, const std::string& router, const Head& expected,
                              const Commit& commit) {
  if (expected == Head())
    connection.query("INSERT INTO turnout.routers (name) VALUES ($1) ON CONFLICT DO NOTHING", {router});
  Head next = after(expected, commit);
  const Entry entry = commit.entry.value_or(Entry());
  const Result moved = connection.query(
      R"(WITH moved AS (
           UPDATE turnout.routers SET last = $5, ticket = $6, file = $7, file_note = $8, fit = $9,
             files_had = CASE WHEN file_note = $8 THEN files_had ELSE array_remove(files_had, $8) || $8 END
           WHERE name = $1 AND ticket = $2 AND rewrites = $3 AND file = $4 RETURNING name, last, ticket),
         added AS (
           INSERT INTO turnout.changes SELECT name, last, $10, $11, $12, $13, ticket FROM moved WHERE $14)
         SELECT pg_notify($15, $16) FROM moved)",
      {router, expected.ticket, expected.rewrites, expected.file, next.last, next.ticket, next.file,
       next.file_note, next.fit, entry.time, entry.key, entry.waits, encode(entry.change),
       commit.entry.has_value(), std::string(Pool::kChannel), payload_of(router)});
  if (!moved.rows.empty()) {
    if (commit.file) replace_file(connection, router, false, *commit.file);
    if (commit.fit) replace_file(connection, router, true, *commit.fit);
    return next;
  }
  // It may be this very commit that has moved the router on, in a try whose answer was lost.
  const Result own =
      connection.query("SELECT FROM turnout.changes WHERE router = $1 AND number = $2 AND ticket = $3",
                       {router, next.last, commit.ticket});
  return own.rows.empty() ? std::nullopt : std::optional(next);
}

}  // namespace

std::optional<Head> PostgresStore::commit(const std::string& router, const Head& expected,
                                          const Commit& commit) {
  const bool has_files = commit.file || commit.fit;
  std::optional<Head> next;
  pool_.run([&](Connection& connection) {
    if (has_files) {
      connection.patience = Connection::kLongPatience;
      connection.execute("BEGIN");
    }
    next = commit_on(connection, router, expected, commit);
    if (has_files) connection.execute("COMMIT");
  });
  return next;
}

Entry PostgresStore::append(const std::string& router, Entry entry) {
  for (const Commit one{.entry = entry};;) {
    if (const std::optional<Head> next = commit(router, head_since(router, {}).first, one)) {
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
  std::vector<Entry> entries;
  entries.reserve(found.rows.size());
  for (const Row& row : found.rows)
    entries.push_back(
        {row.integer(0), row.integer(1), row.text(2), row.integer(3) != 0, decode_change(row.text(4))});
  return entries;
}

std::vector<Entry> PostgresStore::entries(const std::string& router, std::int64_t after) {
  return entries_between(router, after, INT64_MAX);
}

std::vector<std::string> PostgresStore::routers() {
  const Result found = pool_.query("SELECT name FROM turnout.routers WHERE last > 0 ORDER BY name");
  std::vector<std::string> names;
  names.reserve(found.rows.size());
  for (const Row& row : found.rows) names.push_back(row.text(0));
  return names;
}

std::optional<StoredRouter> PostgresStore::stored_router(const std::string& router, const std::string& key) {
  const Result found = pool_.query("SELECT note, bytes FROM turnout.files WHERE router = $1 AND key = $2",
                                   {router, key}, Connection::kLongPatience);
  if (found.rows.empty()) return std::nullopt;
  return StoredRouter{key, found.rows[0].text(0), found.rows[0].text(1)};
}

bool PostgresStore::has_had_file(const std::string& router, const std::string& note) {
  return !pool_.query("SELECT FROM turnout.routers WHERE name = $1 AND $2 = ANY (files_had)", {router, note})
              .rows.empty();
}

void PostgresStore::subscribe(const std::string& router, const std::shared_ptr<Bell>& bell) {
  pool_.subscribe(payload_of(router), bell);
}

// The lock is a transaction's, which the server ends once it has been idle for the lease.
std::shared_ptr<void> PostgresStore::lock(const std::string& name, const LockTerms& terms) {
  const auto milliseconds = [](std::chrono::milliseconds time) {
    return std::to_string(std::max<std::int64_t>(time.count(), 1));  // 0 would be for ever
  };
  try {
    return pool_.run([&](Connection& connection) {
      connection.patience += terms.wait;
      connection.execute("BEGIN");
      connection.query(
          "SELECT set_config('lock_timeout', $1, true), set_config('idle_in_transaction_session_timeout', "
          "$2, true)",
          {milliseconds(terms.wait), milliseconds(terms.lease)});
      connection.query(
          terms.is_exclusive ? "SELECT pg_advisory_xact_lock($1)" : "SELECT pg_advisory_xact_lock_shared($1)",
          {lock_key(name)});
    });
  } catch (const LockTimeout&) {
    return nullptr;
  }
}

Store::Erased PostgresStore::erase(const std::string& text) {
  const std::int64_t key = key_to_erase(text);
  const std::size_t entries = erase_changes(key);
  return {erase_decisions(key), entries};
}

std::size_t PostgresStore::erase_changes(std::int64_t key) {
  // Of both tries, since the first may have been committed though its answer was lost.
  std::set<std::pair<std::string, std::int64_t>> rewritten;
  pool_.run([&](Connection& connection) {
    connection.patience = Connection::kLongPatience;
    connection.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1min'");
    // Two erasures of one entry would each put back the other's text.
    connection.query("SELECT pg_advisory_xact_lock($1)", {lock_key("rewriting")});
    const Result all = connection.query("SELECT router, number, change FROM turnout.changes");
    std::set<std::string> routers;
    for (const Row& row : all.rows) {
      StoredChange change = decode_change(row.text(2));
      if (!erase_from(change, key)) continue;
      connection.query("UPDATE turnout.changes SET change = $3 WHERE router = $1 AND number = $2",
                       {row.text(0), row.integer(1), encode(change)});
      routers.insert(row.text(0));
      rewritten.emplace(row.text(0), row.integer(1));
    }
    for (const std::string& router : routers) {
      connection.query("UPDATE turnout.routers SET rewrites = rewrites + 1, fit = '' WHERE name = $1",
                       {router});
      replace_file(connection, router, true, {});
      connection.query("SELECT pg_notify($1, $2)", {std::string(Pool::kChannel), payload_of(router)});
    }
    connection.execute("COMMIT");
  });
  return rewritten.size();
}

}  // namespace turnout::postgres
