#include "serving/store/migration.h"

#include "base/fail.h"
#include "serving/store/encoding.h"
#include "serving/store/postgres/postgres_store.h"

namespace turnout::serving {
namespace {

void write_log(postgres::Connection& target, const std::string& router, std::span<const Entry> entries) {
  constexpr std::size_t kRows = 200;
  const std::string ticket = unique_id();
  target.query("INSERT INTO turnout.routers (name, last, ticket) VALUES ($1, $2, $3)",
               {router, entries.back().number, ticket});
  for (std::size_t first = 0; first < entries.size(); first += kRows) {
    postgres::Columns columns;
    for (const Entry& entry : entries.subspan(first, std::min(kRows, entries.size() - first)))
      columns.add({router, entry.number, entry.time, entry.key, entry.waits, encode(entry.change), ticket});
    target.query(R"(INSERT INTO turnout.changes SELECT * FROM unnest(
                      $1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::boolean[], $6::text[], $7::text[]))",
                 columns.arrays());
  }
}

}  // namespace

Migrated migrate_store(const std::filesystem::path& file, const std::string& url) {
  if (is_database_url(file.string()) || !is_database_url(url))
    fail<UsageError>("give the SQLite file first, and then a URL that starts with postgresql://");
  check_sqlite_store(file);
  postgres::Connection target(url);
  postgres::migrate_schema(target);
  target.execute(R"(
    BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min';
    LOCK turnout.routers, turnout.log_end, turnout.pins, turnout.blobs IN EXCLUSIVE MODE)");
  const postgres::Result used = target.query(R"(
    SELECT WHERE EXISTS (SELECT FROM turnout.routers) OR EXISTS (SELECT FROM turnout.decisions)
      OR EXISTS (SELECT FROM turnout.pins) OR EXISTS (SELECT FROM turnout.blobs))");
  if (!used.rows.empty()) {
    fail<StoreError>(
        "PostgreSQL: the database already has a store, which was left as it is; migrate into a new database "
        "before any replica starts on it");
  }

  Migrated counts;
  const auto copy_entries = [&](const std::string& router, std::span<const Entry> entries) {
    if (entries.back().number != std::ssize(entries))
      fail<StoreError>("{}: lacks some of its entries; restore it from a copy", file.string());
    write_log(target, router, entries);
    ++counts.routers;
    counts.entries += entries.size();
  };
  const auto copy_decisions = [&](std::span<const LoggedDecision> decisions) {
    postgres::log_on(target, decisions);
    counts.decisions += decisions.size();
  };
  const auto copy_pins = [&](std::span<const Pin> pins) {
    postgres::pin_on(target, pins);
    counts.pins += pins.size();
  };
  const auto copy_blob = [&](const Blob& blob, const std::function<void(const ByteSink&)>& read) {
    postgres::add_blob_on(target, blob, read);
  };
  const auto copy_spend = [&](std::span<const SpendRow> rows) { postgres::put_spend_on(target, rows); };
  read_sqlite_store(file, {copy_entries, copy_decisions, copy_pins, copy_blob, copy_spend});
  // Decisions and pins have switched the sync off.
  target.execute("ANALYZE turnout.decisions; SET LOCAL synchronous_commit = on; COMMIT");
  return counts;
}

}  // namespace turnout::serving
