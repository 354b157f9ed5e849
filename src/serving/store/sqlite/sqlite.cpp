#include "serving/store/sqlite/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>

#include "base/fail.h"
#include "base/file.h"
#include "serving/store/sqlite/sqlite_files.h"
#include "serving/store/store.h"

namespace turnout::serving::sqlite {
namespace {

constexpr int kBusyMilliseconds = 2000;  // only another program, such as a backup, can be in the way

std::string_view remedy_for(int status) {
  switch (status) {
    case SQLITE_BUSY:
      return "try again when no other program has it open";
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return "restore it from a copy";
    default:
      return "check that it and its folder can be written";
  }
}

std::string uri_of(const std::filesystem::path& file) {
  std::string uri = "file://";
  for (const char c : std::filesystem::absolute(file).string())
    uri += c == '/' ? "/" : fmt::format("%{:02x}", static_cast<unsigned char>(c));
  return uri;
}

}  // namespace

// Merely opening a database with SQLite may write to it, so this reads the header.
void refuse_foreign_file(const std::filesystem::path& file, const Schema& schema) {
  constexpr std::size_t kApplicationIdAt = 68;
  std::error_code error;
  if (!std::filesystem::exists(file, error)) return;
  if (std::filesystem::is_regular_file(file, error)) {
    std::array<char, kApplicationIdAt + 4> header{};
    std::ifstream stream(file, std::ios::binary);
    if (!stream) fail<StoreError>("{}: cannot be read; check its owner and permissions", file.string());
    if (stream.read(header.data(), header.size()).gcount() == 0) return;
    std::uint32_t id = 0;
    for (const char byte : std::span(header).subspan(kApplicationIdAt))
      id = id << 8 | static_cast<unsigned char>(byte);
    if (std::string_view(header.data(), header.size()).starts_with("SQLite format 3") &&
        id == schema.application_id)
      return;
  }
  fail<StoreError>("{}: is not a store of turnout's, and was left as it is; name another file",
                   file.string());
}

Database::Database(std::string file) : file_(std::move(file)), handle_(nullptr, sqlite3_close) {}

Database::Database(const std::filesystem::path& file, const Schema& schema) : Database(file.string()) {
  // SQLite would let everybody read it. The files that it keeps beside this one get the same mode.
  if (!open_file(file_, O_RDWR | O_CREAT | O_EXCL) && errno != EEXIST) {
    fail<StoreError>("{}: cannot be created ({}); keep the store in a folder that can be written", file_,
                     system_error_text());
  }
  const auto open = [&] {
    open_to_write();
    // The application's id must be in the file itself, and so is written before there is a write-ahead log.
    migrate(schema);
    execute("PRAGMA journal_mode = WAL");
  };
  try {
    open();
  } catch (const StoreFull&) {
    is_exclusive_ = true;
    open();
  }
}

Database Database::another() const {
  Database second(file_);
  second.is_exclusive_ = is_exclusive_;
  second.open_to_write();
  return second;
}

// SQLite would make a write-ahead log that is missing, and a file for its index.
Database Database::for_reading(const std::filesystem::path& file, const Schema& schema) {
  std::error_code error;
  const bool has_log = std::filesystem::exists(std::filesystem::canonical(file, error) += "-wal", error);
  Database database(file.string());
  database.connect(uri_of(file) + (has_log ? "" : "?immutable=1"), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
                   "unix-none");
  sqlite3_db_config(database.handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  database.execute("PRAGMA locking_mode = EXCLUSIVE");
  database.checked_version(schema);
  return database;
}

void Database::connect(const std::string& name, int flags, const char* vfs) {
  handle_.reset();
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, vfs);
  handle_.reset(opened);
  check(status);
}

// An absolute path is never taken for a URI or for ":memory:". With "unix-excl" the index of the write-ahead
// log is kept in memory, so that reading needs no room on the disk.
void Database::open_to_write() {
  connect(std::filesystem::absolute(file_), SQLITE_OPEN_READWRITE, is_exclusive_ ? "unix-excl" : nullptr);
  sqlite3_busy_timeout(handle_.get(), kBusyMilliseconds);
  execute("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216");
}

std::int64_t Database::checked_version(const Schema& schema) {
  const std::int64_t found = version();
  if (found < 0 || found > std::ssize(schema.migrations)) {
    fail<StoreError>("{}: has schema version {}, and this release reads up to {}; upgrade turnout", file_,
                     found, schema.migrations.size());
  }
  return found;
}

void Database::migrate(const Schema& schema) {
  const std::int64_t found = checked_version(schema);
  const std::int64_t latest = std::ssize(schema.migrations);
  if (found == latest) return;
  Transaction transaction(*this);
  for (const char* migration : schema.migrations.subspan(found)) execute(migration);
  execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", schema.application_id, latest)
              .c_str());
  transaction.commit();
}

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  if (status == SQLITE_FULL || status == SQLITE_IOERR)
    fail<StoreFull>("{}: {}; make room on its disk", file_, sqlite3_errmsg(handle_.get()));
  fail<StoreError>("{}: {}; {}", file_, sqlite3_errmsg(handle_.get()), remedy_for(status));
}

void Database::execute(const char* sql) {
  check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr));
}

std::int64_t Database::number(const char* sql) {
  Statement query(*this, sql);
  return query.step() ? query.integer(0) : 0;
}

std::int64_t Database::rows_changed() const {
  return sqlite3_changes(handle_.get());
}

// secure_delete is not enough: a row that has moved between pages can leave a copy in the gap of its old one.
void Database::purge() {
  const auto empty_write_ahead_log = [this] {
    check(sqlite3_wal_checkpoint_v2(handle_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr));
  };
  empty_write_ahead_log();  // in case there is no room for the rest
  execute("VACUUM");
  empty_write_ahead_log();
}

Statement::Statement(Database& database, std::string_view sql)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  database.check(sqlite3_prepare_v2(database.handle_.get(), sql.data(), static_cast<int>(sql.size()),
                                    &prepared, nullptr));
  handle_.reset(prepared);
}

void Statement::restart() {
  sqlite3_reset(handle_.get());
  sqlite3_clear_bindings(handle_.get());
}

void Statement::bind(int place, std::int64_t value) {
  database_.check(sqlite3_bind_int64(handle_.get(), place, value));
}

void Statement::bind(int place, float value) {
  database_.check(sqlite3_bind_double(handle_.get(), place, std::isnan(value) ? 0 : value));
}

void Statement::bind(int place, std::string_view value) {
  const char* const bytes = value.empty() ? "" : value.data();  // a null pointer would bind NULL
  database_.check(
      sqlite3_bind_text64(handle_.get(), place, bytes, value.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(int place, Bytes value) {
  const char* const bytes = value.view.empty() ? "" : value.view.data();
  database_.check(sqlite3_bind_blob64(handle_.get(), place, bytes, value.view.size(), SQLITE_TRANSIENT));
}

bool Statement::step() {
  const int status = sqlite3_step(handle_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

bool Statement::is_null(int column) const {
  return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL;
}

float Statement::real(int column) const {
  return static_cast<float>(sqlite3_column_double(handle_.get(), column));
}

std::optional<std::string> Statement::text_or_null(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  if (bytes == nullptr) return std::nullopt;
  return std::string(bytes, sqlite3_column_bytes(handle_.get(), column));
}

Transaction::Transaction(Database& database) : database_(database) {
  database.execute("BEGIN IMMEDIATE");
}

Transaction::~Transaction() {
  sqlite3* const handle = database_.handle_.get();
  if (sqlite3_get_autocommit(handle) == 0) sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace turnout::serving::sqlite
