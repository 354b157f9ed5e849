#pragma once

#include <sys/resource.h>

#include <csignal>

#include "base/file.h"
#include "serving/store/sample_records.h"
#include "serving/store/test_database.h"

namespace turnout::test {

inline void forget_decisions(serving::Store& store, std::int64_t before, std::size_t max_rows) {
  while (store.trim_decisions(before, max_rows, UINT64_MAX)) continue;
}

// Makes writes past a size fail, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

class AnyStore : public testing::Test {
 protected:
  void reopen() {
    store.reset();
    store = serving::open_store(database ? database->url : file.string(), [this](const std::string& line) {
      const std::scoped_lock lock(logging);
      lines.push_back(line);
    });
  }

  std::vector<std::string> ids(serving::DecisionQuery query = {}) const {
    query.router = "main";
    std::vector<std::string> found;
    for (const serving::LoggedDecision& decision : store->decisions(query)) found.push_back(decision.id);
    return found;
  }

  std::string all_bytes() const {
    std::string bytes;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
      bytes += read_file(entry.path());
    return bytes;
  }

  TempDir folder;
  std::filesystem::path file = folder / "store.db";
  std::mutex logging;
  std::vector<std::string> lines;
  std::optional<TestDatabase> database;
  std::unique_ptr<serving::Store> store;
};

class SqliteStores : public AnyStore {
  void SetUp() override { reopen(); }
};

class Stores : public AnyStore, public testing::WithParamInterface<std::string> {
  void SetUp() override {
    if (GetParam() == "Postgres") database.emplace();
    reopen();
  }
};

}  // namespace turnout::test
