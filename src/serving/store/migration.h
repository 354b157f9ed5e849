// Moving a SQLite store into PostgreSQL.
#pragma once

#include "serving/store/store.h"

namespace turnout::serving {

struct Migrated {
  std::size_t routers = 0;
  std::size_t entries = 0;
  std::size_t decisions = 0;
  std::size_t pins = 0;
};

// Copies all of it or nothing, into a database that has none of turnout's data. The file is only read.
Migrated migrate_store(const std::filesystem::path& file, const std::string& url);

// Each is given its records in order: all the entries of one router, or some of the others at a time.
struct StoreReader {
  std::function<void(const std::string& router, std::span<const Entry>)> entries;
  std::function<void(std::span<const LoggedDecision>)> decisions;
  std::function<void(std::span<const Pin>)> pins;
  // `read` gives its bytes to a sink, in whole chunks.
  std::function<void(const Blob&, const std::function<void(const ByteSink&)>& read)> blob;
  std::function<void(std::span<const SpendRow>)> spend;
};

// Throws unless the file is a store.
void check_sqlite_store(const std::filesystem::path& file);
// The routers that have entries, sorted. The store may be in use, and nothing is written.
std::vector<std::string> changed_routers(const std::filesystem::path& file);
// Reads it where it is, in whatever schema it has, and writes nothing. Throws if it is in use.
void read_sqlite_store(const std::filesystem::path& file, const StoreReader& reader);

}  // namespace turnout::serving
