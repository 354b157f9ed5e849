#include "serving/store/sqlite/sqlite_decisions.h"

#include <fmt/core.h>

#include <thread>

#include "serving/store/decision_recorder.h"
#include "serving/store/sql_rows.h"
#include "serving/store/sqlite/sqlite_schema.h"
#include "serving/store/truncation.h"

namespace turnout::serving::sqlite {
namespace {

// Feedback on a decision waits for at most one such deletion.
constexpr std::int64_t kDeleteBatchRows = 1000;
constexpr std::int64_t kSearchBatchRows = 1000;

std::string select_decisions(std::string_view rest) {
  return fmt::format("SELECT {}, request FROM decisions AS d {}", kDecisionColumns, rest);
}

}  // namespace

Decisions::Decisions(const std::string& file) : writer_(file, kDecisionsSchema), reader_(writer_.another()) {
  writer_.execute("PRAGMA synchronous = NORMAL");
}

void Decisions::move_pins(const std::function<void(std::span<const Pin>)>& keep) {
  const std::scoped_lock lock(writing_);
  std::vector<Pin> pins;
  for (Statement rows(writer_, "SELECT key, time, value FROM unmoved_pins"); rows.step();)
    pins.push_back({rows.text(0), rows.integer(1), rows.text(2)});
  if (pins.empty()) return;
  keep(pins);
  writer_.execute("DELETE FROM unmoved_pins");
}

void Decisions::log(std::span<const LoggedDecision> decisions) {
  const std::scoped_lock lock(writing_);
  Transaction transaction(writer_);
  Statement insert(writer_,
                   "INSERT OR IGNORE INTO decisions VALUES "
                   "(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const LoggedDecision& row : decisions) {
    const std::optional<Request>& request = row.request;
    insert
        .with(row.id, row.request_id, row.time, row.router, row.version, row.route,
              row.candidates.empty() ? std::string_view() : row.candidates[0].route,
              static_cast<std::int64_t>(row.verdict), row.confidence, row.in_scope, is_doubtful(row),
              row.reviewed, request ? std::optional(request_key(*request)) : std::nullopt,
              as_limit(request ? request->messages.size() : 0), encode(row.candidates),
              request ? std::optional(encode(*request)) : std::nullopt,
              row.gateway ? std::optional(encode(*row.gateway)) : std::nullopt,
              row.gateway && !row.gateway->matches.empty(), row.certainty, row.declined, doubt_column(row),
              row.sampled_fit, row.skipped, row.own_routes,
              row.answer ? std::optional(encode(*row.answer)) : std::nullopt)
        .step();
  }
  transaction.commit();
}

void Decisions::log_answers(std::span<const LateAnswer> answers) {
  const std::scoped_lock lock(writing_);
  Transaction transaction(writer_);
  Statement update(writer_, "UPDATE decisions SET answer = ?2 WHERE id = ?1");
  for (const auto& [id, answer] : answers) update.with(id, encode(answer)).step();
  transaction.commit();
}

// Feedback needs this, and so it does not queue behind the reader's long searches.
std::optional<LoggedDecision> Decisions::decision(const std::string& id) {
  const std::scoped_lock lock(writing_);
  Statement row(writer_, select_decisions("WHERE id = ?"));
  return row.with(id).step() ? std::optional(decision_in(row)) : std::nullopt;
}

std::vector<LoggedDecision> Decisions::decisions(const DecisionQuery& query) {
  constexpr std::string_view kForReview =
      "AND doubtful AND NOT reviewed AND text_key IS NOT NULL AND NOT EXISTS (SELECT 1 FROM decisions AS "
      "later WHERE later.text_key = d.text_key AND later.router = d.router AND later.doubtful = 1 AND "
      "later.reviewed = 0 AND later.position > d.position)";
  const bool backwards = query.newest_first;
  const std::scoped_lock lock(reading_);
  // The plus keeps SQLite from using the index of times, after which it would sort every row for each page.
  Statement rows(
      reader_,
      select_decisions(fmt::format(
          "WHERE position {} ?1 AND router = ?2 AND +time BETWEEN ?3 AND ?4 AND (?5 IS "
          "NULL OR verdict = ?5) AND (?6 = '' OR request_id = ?6) {} {} ORDER BY position {} LIMIT ?7",
          backwards ? '<' : '>', query.confined ? "AND confined" : "", query.for_review ? kForReview : "",
          backwards ? "DESC" : "ASC")));
  const std::int64_t start = backwards && query.after == 0 ? INT64_MAX : query.after;
  rows.with(start, query.router, query.since, query.until,
            query.verdict ? std::optional(static_cast<std::int64_t>(*query.verdict)) : std::nullopt,
            query.request_id, as_limit(query.limit));
  std::vector<LoggedDecision> found;
  while (rows.step()) {
    LoggedDecision& decision = found.emplace_back(decision_in(rows));
    if (decision.request) decision.request = truncated(*std::move(decision.request));
  }
  return found;
}

void Decisions::mark_reviewed(const std::string& id, bool is_reviewed) {
  const std::scoped_lock lock(writing_);
  Statement(
      writer_,
      "UPDATE decisions SET reviewed = ?2 WHERE reviewed <> ?2 AND position IN (SELECT position FROM "
      "decisions WHERE id = ?1 UNION SELECT same.position FROM decisions AS given JOIN decisions AS same "
      "ON same.text_key = given.text_key AND same.router = given.router WHERE given.id = ?1)")
      .with(id, is_reviewed)
      .step();
}

std::vector<SampledDecision> Decisions::sample(const std::string& router, std::size_t limit) {
  const std::scoped_lock lock(reading_);
  Statement rows(reader_, fmt::format("SELECT {} FROM decisions WHERE router = ? AND sampled_fit IS NOT NULL "
                                      "ORDER BY position DESC LIMIT ?",
                                      kSampledColumns));
  std::vector<SampledDecision> found;
  for (rows.with(router, as_limit(limit)); rows.step();) found.push_back(sampled_in(rows));
  return found;
}

void Decisions::mark_skipped(const std::string& id, bool is_skipped) {
  const std::scoped_lock lock(writing_);
  Statement(writer_, "UPDATE decisions SET skipped = ?2 WHERE id = ?1").with(id, is_skipped).step();
}

void Decisions::rename_router(const std::string& from, const std::string& to) {
  const std::scoped_lock lock(writing_);
  Statement(writer_, "UPDATE decisions SET router = ?2 WHERE router = ?1").with(from, to).step();
}

std::map<std::string, RouteTraffic> Decisions::traffic(const std::string& router, std::int64_t since) {
  const std::scoped_lock lock(reading_);
  Statement rows(
      reader_,
      "SELECT coalesce(route, declined, first_candidate), verdict, declined IS NOT NULL FROM decisions "
      "WHERE router = ? AND time >= ? AND NOT own_routes");
  std::map<std::string, RouteTraffic> routes;
  for (rows.with(router, since); rows.step();)
    routes[rows.text(0)].add(static_cast<Verdict>(rows.integer(1)), rows.integer(2) != 0, 1);
  return routes;
}

bool Decisions::trim_decisions(std::int64_t before, std::size_t max_rows, std::uint64_t max_bytes) {
  const std::scoped_lock lock(writing_);
  if (delete_batch("time < ?", before) == kDeleteBatchRows) return true;
  const std::int64_t last = writer_.number("SELECT max(position) FROM decisions");
  if (delete_batch("position <= ?", last - as_limit(max_rows)) == kDeleteBatchRows) return true;

  const std::int64_t bytes = (writer_.number("PRAGMA page_count") - writer_.number("PRAGMA freelist_count")) *
                             writer_.number("PRAGMA page_size");
  if (bytes <= as_limit(max_bytes)) return false;
  const std::int64_t first = writer_.number("SELECT min(position) FROM decisions");
  const std::int64_t row_bytes = 1 + bytes / (last - first + 1);
  return delete_batch("position <= ?", first + (bytes - as_limit(max_bytes)) / row_bytes) > 0;
}

std::int64_t Decisions::delete_batch(std::string_view condition, std::int64_t value) {
  Statement(writer_, fmt::format("DELETE FROM decisions WHERE position IN (SELECT position FROM decisions "
                                 "WHERE {} LIMIT {})",
                                 condition, kDeleteBatchRows))
      .with(value)
      .step();
  return writer_.rows_changed();
}

void Decisions::put_spend(std::span<const SpendRow> rows) {
  const std::scoped_lock lock(writing_);
  Transaction transaction(writer_);
  Statement replace(
      writer_, "REPLACE INTO spend VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const SpendRow& row : rows)
    with_spend_columns(row, [&](const auto&... values) { replace.with(values...).step(); });
  transaction.commit();
}

std::vector<SpendRow> Decisions::spend(std::int64_t since, std::int64_t until) {
  const std::scoped_lock lock(reading_);
  Statement rows(reader_, select_spend("spend", "day BETWEEN ? AND ?"));
  std::vector<SpendRow> found;
  for (rows.with(since, until); rows.step();) found.push_back(spend_in(rows));
  return found;
}

void Decisions::forget_spend(std::int64_t before) {
  const std::scoped_lock lock(writing_);
  Statement(writer_, "DELETE FROM spend WHERE day < ?").with(before).step();
}

// A page at a time, so that other searches get their turn and the write-ahead log can be emptied. It ends
// where the log ended at its start, however fast decisions come.
std::vector<std::string> Decisions::find(const Erasure& erasure) {
  std::unique_lock lock(reading_);
  const std::int64_t last = reader_.number("SELECT max(position) FROM decisions");
  std::vector<std::string> ids;
  for (std::int64_t position = reader_.number("SELECT min(position) FROM decisions"); position <= last;
       position += kSearchBatchRows) {
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
    Statement rows(
        reader_,
        "SELECT id, request FROM decisions WHERE position >= ? AND position < ? AND request IS NOT NULL");
    for (rows.with(position, position + kSearchBatchRows); rows.step();) {
      std::string id = rows.text(0);
      if (erasure.matches_decision(id) || erasure.matches(decode_request(rows.text(1))))
        ids.push_back(std::move(id));
    }
  }
  return ids;
}

void Decisions::erase_requests(std::span<const std::string> ids) {
  const std::scoped_lock lock(writing_);
  Transaction transaction(writer_);
  Statement update(writer_, "UPDATE decisions SET request = NULL, text_key = NULL WHERE id = ?");
  for (const std::string& id : ids) update.with(id).step();
  transaction.commit();
}

void Decisions::purge() {
  const std::scoped_lock lock(reading_, writing_);
  writer_.purge();
}

}  // namespace turnout::serving::sqlite
