#pragma once

#include <atomic>
#include <mutex>

#include "serving/live/live_support.h"
#include "serving/store/forwarding_store.h"
#include "support/wait_until.h"

namespace turnout::test {

using Kind = serving::StoredChange::Kind;
using Status = serving::EntryState::Status;
using Outcome = serving::Attempt::Outcome;

// Passes calls on, but for writes while it is full.
struct FillingStore final : ForwardingStore {
  explicit FillingStore(const std::filesystem::path& file)
      : ForwardingStore(serving::open_sqlite_store(file)) {}

  serving::Entry append(const std::string& router, serving::Entry entry) override {
    if (is_full) throw serving::StoreError("the disk is full");
    return real->append(router, std::move(entry));
  }
  std::vector<serving::Entry> entries(const std::string& router, std::int64_t after) override {
    std::vector<serving::Entry> found = real->entries(router, after);
    if (on_reading) on_reading();
    return found;
  }
  serving::Entry append_with_blob(const std::string& router, serving::Entry entry, serving::Blob blob,
                                  serving::Pieces pieces) override {
    if (is_full) throw serving::StoreError("the disk is full");
    return real->append_with_blob(router, std::move(entry), std::move(blob), pieces);
  }
  using Store::put_blob;
  std::optional<serving::Blob> put_blob(serving::Blob blob, serving::Pieces pieces,
                                        const std::optional<std::string>& if_version) override {
    if (is_full) throw serving::StoreError("the disk is full");
    return real->put_blob(std::move(blob), pieces, if_version);
  }
  bool read_blob(const serving::Blob& blob, const serving::ByteSink& sink) override {
    ++blobs_read;
    return real->read_blob(blob, sink);
  }
  void log(std::span<const serving::LoggedDecision> decisions) override { real->log(decisions); }
  std::vector<serving::LoggedDecision> decisions(const serving::DecisionQuery& query) override {
    return real->decisions(query);
  }

  std::atomic<bool> is_full = false;
  std::atomic<std::size_t> blobs_read = 0;
  std::function<void()> on_reading;
};

class Live : public testing::Test {
 protected:
  Live() {
    train(usual_and({})).save(options.file);
    restart();
  }

  std::unique_ptr<serving::LiveRouter> another(const std::vector<Router>& peers = {}) {
    return std::make_unique<serving::LiveRouter>(options, store, Runtime{1}, peers,
                                                 [this](const std::string& line) {
                                                   const std::scoped_lock lock(mutex);
                                                   lines.push_back(line);
                                                 });
  }
  void restart() {
    live.reset();
    live = another();
  }
  void use_check_file() {
    options.check = {folder.write("check.jsonl", lines_of(toy_examples(10, 7)))};
    restart();
  }

  serving::EntryState add_example(const Request& request, const std::optional<std::string>& route,
                                  const serving::Author& by = admin) {
    return live->submit({.request = request, .route = route}, by);
  }
  serving::EntryState act(Kind kind, const std::vector<std::int64_t>& entries = {}) {
    return live->submit({.kind = kind, .entries = entries}, admin);
  }
  serving::EntryState act_on(Kind kind, const std::string& route) {
    return live->submit({.kind = kind, .route = route}, admin);
  }
  serving::EntryState roll_back(const std::string& version) {
    return live->submit({.kind = Kind::kRollBack, .version = version}, admin);
  }
  std::size_t erase(const std::string& text) {
    store.erase(text);
    const std::size_t in_file = live->erase(text);
    store.purge();
    return in_file;
  }
  serving::Attempt finished_refit() {
    wait_until([&] { return live->last_refit().outcome != Outcome::kRunning; });
    return live->last_refit();
  }
  serving::Attempt refit() {
    EXPECT_TRUE(live->start_refit());
    return finished_refit();
  }

  Router router() const { return live->snapshot()->router; }
  std::optional<std::string> route(const Request& request) const { return router().route(request).route; }
  std::vector<Status> statuses() const {
    std::vector<Status> found;
    for (const serving::EntryState& state : live->history(0, SIZE_MAX, {})) found.push_back(state.status);
    return found;
  }
  std::string listed() const { return lines_of(export_dataset(router()).examples); }

  void expect_same_after_restart() { EXPECT_EQ(all_of(*another()), all_of(*live)); }

  test::TempDir folder;
  FillingStore store{folder / "store.db"};
  serving::LiveOptions options{.name = "main", .file = folder / "router", .watch_every = {}};
  std::mutex mutex;
  std::vector<std::string> lines;
  std::unique_ptr<serving::LiveRouter> live;
};

}  // namespace turnout::test
