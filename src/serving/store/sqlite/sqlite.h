// SQLite's connections and statements, with failures as StoreErrors. None of these is thread-safe.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace turnout::serving::sqlite {

struct Schema {
  std::uint32_t application_id;
  // The first makes version 1 from nothing, and each further one the next version. None may ever be changed.
  std::span<const char* const> migrations;
};

// Throws, having written nothing, if the file has contents that are not of this schema's application.
void refuse_foreign_file(const std::filesystem::path& file, const Schema& schema);

// What is bound as a BLOB.
struct Bytes {
  std::string_view view;
};

class Database {
 public:
  // Creates the file, for its owner alone, or migrates it. It has a write-ahead log, and overwrites what it
  // deletes.
  Database(const std::filesystem::path& file, const Schema& schema);
  // A second connection to its file.
  Database another() const;
  // Leaves every file as it is, so the schema may be an earlier one. Nobody may write to it meanwhile.
  static Database for_reading(const std::filesystem::path& file, const Schema& schema);

  std::int64_t version() { return number("PRAGMA user_version"); }  // of its schema
  // Whether it was opened on a full disk, which keeps other programs out of it until it is closed.
  bool is_exclusive() const { return is_exclusive_; }

  void execute(const char* sql);
  std::int64_t number(const char* sql);  // that a query gives
  std::int64_t rows_changed() const;     // by the last statement
  // Rewrites the files, so that nothing that was deleted is left in them. This process may have no query
  // under way.
  void purge();

 private:
  friend class Statement;
  friend class Transaction;

  explicit Database(std::string file);

  void connect(const std::string& name, int flags, const char* vfs);
  void open_to_write();
  std::int64_t checked_version(const Schema& schema);
  void migrate(const Schema& schema);
  void check(int status) const;

  std::string file_;
  bool is_exclusive_ = false;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class Statement {
 public:
  Statement(Database& database, std::string_view sql);

  // Starts it afresh with these as ?1, ?2 and so on.
  template <typename... Values>
  Statement& with(const Values&... values) {
    restart();
    int place = 0;
    (bind(++place, values), ...);
    return *this;
  }
  // Runs it up to its next row. False if there is none.
  bool step();

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  float real(int column) const;
  std::string text(int column) const { return text_or_null(column).value_or(""); }
  std::optional<std::string> text_or_null(int column) const;

 private:
  void restart();
  void bind(int place, std::int64_t value);
  void bind(int place, bool value) { bind(place, std::int64_t{value}); }
  void bind(int place, float value);
  void bind(int place, std::string_view value);
  void bind(int place, Bytes value);
  template <typename T>
  void bind(int place, const std::optional<T>& value) {
    if (value) bind(place, *value);
  }

  Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

// Rolls back unless it was committed.
class Transaction {
 public:
  explicit Transaction(Database& database);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  void commit() { database_.execute("COMMIT"); }

 private:
  Database& database_;
};

}  // namespace turnout::serving::sqlite
