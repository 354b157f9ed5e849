#pragma once

#include "serving/store/postgres/postgres_pool.h"
#include "serving/store/write_health.h"

namespace turnout::serving::postgres {

// Creates or migrates the schema, under a lock, since replicas start together.
void migrate_schema(Connection& connection);

// These write as the store does, within whatever transaction is open.
void log_on(Connection& connection, std::span<const LoggedDecision> decisions);
void pin_on(Connection& connection, std::span<const Pin> pins);
void put_spend_on(Connection& connection, std::span<const SpendRow> rows);
// Adds one that is not there yet. `read` gives its bytes to a sink.
void add_blob_on(Connection& connection, const Blob& blob, const std::function<void(const ByteSink&)>& read);
void drop_snapshots_on(Connection& connection, const std::string& router);

// Large values are kept in chunks, under a name for their content. PostgreSQL, libpq and pg_dump each hold a
// row several times over, and take none of more than 1 GB.
void write_chunks(Connection& connection, const std::string& content, Pieces pieces);
// Drops the chunks of each content that the rows name in their first column.
void drop_chunks(Connection& connection, const Result& contents);
// Returns false if the chunks are no longer there.
bool read_chunks(Pool& pool, const std::string& content, std::uint64_t size, const ByteSink& sink);

// The key of the advisory lock of that name.
std::int64_t lock_key(const std::string& name);
// Notifies the replicas that follow the router, once the transaction is committed.
void notify_on(Connection& connection, const std::string& router);
// Drops a router's file or its refit, within the open transaction.
void drop_file_on(Connection& connection, const std::string& router, bool is_fit);

class PostgresStore final : public SharedStore {
 public:
  PostgresStore(const std::string& url, const Log& log);

  bool is_reachable() const override { return pool_.is_up(); }
  bool is_writable() const override { return health_.is_writable(); }

  // postgres_changes.cpp
  Entry append(const std::string& router, Entry entry) override;
  std::vector<Entry> entries(const std::string& router, std::int64_t after) override;
  LogSummary summary(const std::string& router) override;
  std::vector<std::string> routers() override;
  void rename_router(const std::string& from, const std::string& to) override;
  Head head(const std::string& router) override { return head_since(router, {}).first; }
  Tail tail(const std::string& router, const Head& known) override;
  std::optional<Head> commit(const std::string& router, const Head& expected, const Commit& commit) override;
  std::optional<std::string> read_router(const std::string& router, const std::string& key,
                                         const ByteSink& sink) override;
  bool has_had_file(const std::string& router, const std::string& note) override;
  std::vector<std::string> all_routers() override;
  void subscribe(const std::string& router, const std::shared_ptr<Notifier>& notifier) override;
  std::shared_ptr<void> lock(const std::string& name, const LockTerms& terms) override;

  // postgres_blobs.cpp
  using Store::put_blob;
  std::optional<Blob> put_blob(Blob blob, Pieces pieces,
                               const std::optional<std::string>& if_version) override;
  std::optional<Blob> find_blob(const std::string& router, const std::string& name) override;
  bool read_blob(const Blob& blob, const ByteSink& sink) override;
  void drop_blob(const std::string& router, const std::string& name) override;
  std::vector<Blob> blobs() override;

  // postgres_erasing.cpp
  Erased count(const Erasure& erasure) override;
  Erased erase(const Erasure& erasure) override;
  bool purge() override;
  void begin_erasure(const StoredChange& record) override;
  void mark_applied(const StoredChange& record) override;
  std::vector<StoredErasure> erasures() override;
  std::string ticket_of_erasures() override;

  // postgres_decisions.cpp
  void log(std::span<const LoggedDecision> decisions) override;
  void log_answers(std::span<const LateAnswer> answers) override;
  std::optional<LoggedDecision> decision(const std::string& id) override;
  std::vector<LoggedDecision> decisions(const DecisionQuery& query) override;
  void mark_reviewed(const std::string& id, bool is_reviewed) override;
  std::vector<SampledDecision> sample(const std::string& router, std::size_t limit) override;
  void mark_skipped(const std::string& id, bool is_skipped) override;
  std::map<std::string, RouteTraffic> traffic(const std::string& router, std::int64_t since) override;
  bool trim_decisions(std::int64_t before, std::size_t max_rows, std::uint64_t max_bytes) override;
  void pin(std::span<const Pin> pins) override;
  std::optional<Pin> pinned(const std::string& key) override;
  void forget_pins(std::int64_t before, std::size_t max_rows) override;

  // postgres_spend.cpp
  void put_spend(std::span<const SpendRow> rows) override;
  std::vector<SpendRow> spend(std::int64_t since, std::int64_t until) override;
  void forget_spend(std::int64_t before) override;

 private:
  // The head, and the number up to which the entries are as they were at `known`.
  std::pair<Head, std::int64_t> head_since(const std::string& router, const Head& known);
  std::vector<Entry> entries_between(const std::string& router, std::int64_t after, std::int64_t last);
  std::size_t erase_changes(const Erasure& erasure);
  // Gives `take` the positions of some of the decisions that match at a time. Returns how many there were.
  std::size_t find_decisions(const Erasure& erasure, const std::function<void(const Columns&)>& take);
  // The request of a row that selected kRequestUnlessLong. A long one takes another query.
  std::optional<Request> request_at(std::int64_t position, const std::optional<std::string>& selected);
  // Pool::run() for work that needs room on the disk.
  void write(const std::function<void(Connection&)>& work);
  // Empties the table that takes urgent entries on a full disk, and sets its room aside. It looks at most
  // once a minute, and leaves a failure for the next time.
  void maintain_spare_table();

  // libpq holds all of a result, and earlier releases logged requests of any size.
  static constexpr std::string_view kRequestUnlessLong =
      "CASE WHEN octet_length(request) > 65536 THEN '' ELSE request END";

  WriteHealth health_;
  Pool pool_;
  std::atomic<std::int64_t> last_full_{0};  // a time, as is the next
  std::atomic<std::int64_t> last_maintained_{0};
};

}  // namespace turnout::serving::postgres
