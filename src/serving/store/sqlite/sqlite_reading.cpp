// Reading a SQLite store as it is, to move it elsewhere.
#include "base/fail.h"
#include "serving/store/migration.h"
#include "serving/store/sql_rows.h"
#include "serving/store/sqlite/sqlite_blobs.h"
#include "serving/store/sqlite/sqlite_files.h"
#include "serving/store/sqlite/sqlite_schema.h"

namespace turnout::serving {
namespace {

using sqlite::Database;

constexpr std::size_t kBatchRows = 200;
constexpr std::size_t kBatchBytes = std::size_t{8} << 20;

bool has_contents(const std::filesystem::path& file) {
  std::error_code error;
  return std::filesystem::exists(file, error) && !std::filesystem::is_empty(file, error);
}

void read_changes(const sqlite::StoreFiles& files, const StoreReader& reader) {
  sqlite::SyncedDatabase synced{Database::for_reading(files.changes, sqlite::kChangesSchema)};
  WriteHealth unused({});
  sqlite::Changes changes(synced, files.spare, unused);
  for (const std::string& router : changes.routers()) reader.entries(router, changes.entries(router, 0));
  if (synced.database.version() < 2) return;
  sqlite::Blobs blobs(synced, files.blob_prefix);
  for (const Blob& blob : blobs.all()) {
    // A start would drop it too.
    if (blob.kind != BlobKind::kPlain && !has_contents(files.blob_prefix + blob.version)) continue;
    reader.blob(blob, [&](const ByteSink& sink) {
      if (!blobs.read(blob, sink))
        fail<StoreError>("{}{}: cannot be read; restore it from a copy", files.blob_prefix, blob.version);
    });
  }
}

void read_decisions(Database& database, const StoreReader& reader) {
  // The columns that later versions have added.
  const std::string lacking =
      std::string(database.version() < 2 ? ", NULL AS gateway" : "") +
      (database.version() < 4 ? ", NULL AS certainty, NULL AS declined, NULL AS doubt" : "") +
      (database.version() < 5 ? ", NULL AS sampled_fit, 0 AS skipped, 0 AS own_routes, NULL AS answer" : "");
  const std::string sql = fmt::format("SELECT {}, request FROM (SELECT *{} FROM decisions) ORDER BY position",
                                      kDecisionColumns, lacking);
  std::vector<LoggedDecision> batch;
  std::size_t bytes = 0;
  for (sqlite::Statement rows(database, sql); rows.step();) {
    if (const std::optional<Request>& request = batch.emplace_back(decision_in(rows)).request) {
      for (const Message& message : request->messages) bytes += message.content.size();
    }
    if (batch.size() < kBatchRows && bytes < kBatchBytes) continue;
    reader.decisions(batch);
    batch.clear();
    bytes = 0;
  }
  reader.decisions(batch);
}

template <typename Record>
void read_table(Database& database, std::string_view table, Record (*record_in)(const sqlite::Statement&),
                const std::function<void(std::span<const Record>)>& take) {
  std::vector<Record> batch;
  for (sqlite::Statement rows(database, fmt::format("SELECT * FROM {}", table)); rows.step();) {
    batch.push_back(record_in(rows));
    if (batch.size() < kBatchRows) continue;
    take(batch);
    batch.clear();
  }
  take(batch);
}

Pin pin_in(const sqlite::Statement& row) {
  return {row.text(0), row.integer(1), row.text(2)};
}

}  // namespace

void check_sqlite_store(const std::filesystem::path& file) {
  if (!has_contents(file))
    fail<StoreError>("{}: there is no such store; name the file that `turnout serve` used", file.string());
  sqlite::StoreFiles(file).refuse_foreign();
}

std::vector<std::string> changed_routers(const std::filesystem::path& file) {
  const sqlite::StoreFiles files(file);
  sqlite::SyncedDatabase synced{Database::for_reading(files.changes, sqlite::kChangesSchema)};
  WriteHealth unused({});
  return sqlite::Changes(synced, files.spare, unused).routers();
}

void read_sqlite_store(const std::filesystem::path& file, const StoreReader& reader) {
  const sqlite::StoreFiles files(file);
  const sqlite::StoreLock lock(files, sqlite::StoreLock::Use::kReading);
  read_changes(files, reader);
  if (has_contents(files.decisions)) {
    Database database = Database::for_reading(files.decisions, sqlite::kDecisionsSchema);
    if (database.version() >= 1) read_decisions(database, reader);
    if (database.version() >= 2)
      read_table(database, database.version() == 2 ? "pins" : "unmoved_pins", pin_in, reader.pins);
    if (database.version() >= 5) read_table(database, "spend", spend_in<sqlite::Statement>, reader.spend);
  }
  if (has_contents(files.pins)) {
    Database database = Database::for_reading(files.pins, sqlite::kPinsSchema);
    read_table(database, "pins", pin_in, reader.pins);
  }
}

}  // namespace turnout::serving
