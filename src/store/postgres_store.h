#pragma once

#include "store/postgres_pool.h"

namespace turnout::postgres {

// Under a lock, since replicas start together.
void migrate_schema(Connection& connection);

// These write as the store does, within whatever transaction is open.
void log_on(Connection& connection, std::span<const LoggedDecision> decisions);
void pin_on(Connection& connection, std::span<const Pin> pins);

class PostgresStore final : public SharedStore {
 public:
  PostgresStore(const std::string& url, const Log& log);

  bool is_reachable() const override { return pool_.is_up(); }

  // postgres_changes.cpp
  Entry append(const std::string& router, Entry entry) override;
  std::vector<Entry> entries(const std::string& router, std::int64_t after) override;
  std::vector<std::string> routers() override;
  Tail tail(const std::string& router, const Head& known) override;
  std::optional<Head> commit(const std::string& router, const Head& expected, const Commit& commit) override;
  std::optional<StoredRouter> stored_router(const std::string& router, const std::string& key) override;
  bool has_had_file(const std::string& router, const std::string& note) override;
  void subscribe(const std::string& router, const std::shared_ptr<Bell>& bell) override;
  std::shared_ptr<void> lock(const std::string& name, const LockTerms& terms) override;
  Erased erase(const std::string& text) override;

  // postgres_decisions.cpp
  void log(std::span<const LoggedDecision> decisions) override;
  std::optional<LoggedDecision> decision(const std::string& id) override;
  std::vector<LoggedDecision> decisions(const DecisionQuery& query) override;
  void mark_reviewed(const std::string& id) override;
  std::map<std::string, RouteTraffic> traffic(const std::string& router, std::int64_t since) override;
  void forget_decisions(std::int64_t before, std::size_t most_kept) override;
  bool trim_decisions(std::int64_t before, std::size_t most_kept, std::uint64_t most_bytes) override;
  void pin(std::span<const Pin> pins) override;
  std::optional<Pin> pinned(const std::string& key) override;
  void forget_pins(std::int64_t before, std::size_t most_kept) override;

 private:
  // With the number up to which the entries are as they were at `known`.
  std::pair<Head, std::int64_t> head_since(const std::string& router, const Head& known);
  std::vector<Entry> entries_between(const std::string& router, std::int64_t after, std::int64_t last);
  std::size_t erase_changes(std::int64_t key);
  std::size_t erase_decisions(std::int64_t key);

  Pool pool_;
};

}  // namespace turnout::postgres
