#pragma once

#include "serving/live/live_support.h"
#include "serving/store/test_database.h"
#include "support/wait_until.h"

namespace turnout::test {

using Kind = serving::StoredChange::Kind;
using Outcome = serving::Attempt::Outcome;

// With connections and a router file of its own.
struct Replica {
  Replica(const TestDatabase& database, const Router& file, serving::LiveOptions options,
          const SaveOptions& saving, const serving::LiveRouter::Log& log = {})
      : store(database.open()) {
    options.name = "main";
    options.file = *folder / "router";
    file.save(options.file, saving);
    live = std::make_unique<serving::LiveRouter>(options, *store, Runtime{1}, std::vector{file}, log);
  }

  serving::EntryState add_example(const Request& request, const std::optional<std::string>& route) const {
    return live->submit({.request = request, .route = route}, admin);
  }
  serving::EntryState act_on(Kind kind, const std::string& route) const {
    return live->submit({.kind = kind, .route = route}, admin);
  }
  serving::Attempt refit() const {
    EXPECT_TRUE(live->start_refit());
    wait_until([&] { return live->last_refit().outcome != Outcome::kRunning; });
    return live->last_refit();
  }
  serving::Attempt reload(const Router& file) const {
    file.save(live->options().file);
    return live->reload();
  }
  std::size_t erase(const std::string& text) const {
    store->erase(text);
    return live->erase(text);
  }
  std::string version() const { return live->snapshot()->version; }
  bool is_stuck() const { return live->is_stuck(); }
  std::string stored_bytes() const {
    const serving::SharedStore::Head head = store->tail("main", {}).head;
    return stored_router(*store, "main", head.file).value_or("") +
           stored_router(*store, "main", head.fit).value_or("");
  }

  std::unique_ptr<TempDir> folder = std::make_unique<TempDir>();
  std::unique_ptr<serving::SharedStore> store;
  std::unique_ptr<serving::LiveRouter> live;
};

class Replicas : public testing::Test {
 protected:
  void SetUp() override { database = std::make_unique<TestDatabase>(); }

  static const Router& usual() {
    static const Router trained = train(usual_and({}));
    return trained;
  }
  Replica start(const Router& file = usual(), const SaveOptions& saving = {}) const {
    return {*database, file, options, saving};
  }
  // It can load no router of another model.
  Replica start_on(const std::string& model) {
    options.loading.model = fixture("models/" + model);
    return start(train(usual_and({}), {.model = options.loading.model}));
  }
  void use_check_file() { options.check = {folder.write("check.jsonl", lines_of(toy_examples(10, 7)))}; }

  // The second follows by itself, and a third starts.
  void expect_alike(const Replica& one, const Replica& other) const {
    one.live->catch_up();
    wait_until([&] {
      return other.version() == one.version() &&
             other.live->history(0, SIZE_MAX, {}).size() == one.live->history(0, SIZE_MAX, {}).size();
    });
    EXPECT_EQ(all_of(*other.live), all_of(*one.live));
    EXPECT_EQ(all_of(*start(Router::load(one.live->options().file)).live), all_of(*one.live));
  }

  TempDir folder;
  serving::LiveOptions options{.name = "", .file = "", .watch_every = {}};
  std::unique_ptr<TestDatabase> database;
};

}  // namespace turnout::test
