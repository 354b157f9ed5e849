// Each batch of decisions updates the one row of `log_end`, which gives it its positions, in the order of
// commits, counts the log's bytes, and tells it what was erased while it waited.
#include <fmt/format.h>

#include <algorithm>

#include "serving/store/decision_recorder.h"
#include "serving/store/postgres/postgres_store.h"
#include "serving/store/sql_rows.h"
#include "serving/store/truncation.h"

namespace turnout::serving::postgres {
namespace {

constexpr std::string_view kSelectDecisions = "SELECT {}, {} FROM turnout.decisions AS d WHERE {}";

constexpr std::size_t kDeleteBatchRows = 1000;
constexpr std::int64_t kRowOverhead = 250;  // bytes of a row's header, numbers and index entries
constexpr std::chrono::seconds kSearchTimeout{60};

// What has been erased since the oldest of some decisions was made.
struct RecentErasures {
  std::string ticket;
  std::int64_t until = INT64_MIN;
  Erasure erasure{};
};

RecentErasures erasures_since(Connection& connection, std::int64_t time) {
  const Result found = connection.query(
      "SELECT erasures, until, change FROM turnout.log_end LEFT JOIN turnout.erasures ON until >= $1",
      {time});
  RecentErasures recent{found.rows.at(0).text(0)};
  for (const Row& row : found.rows) {
    const std::optional<std::string> change = row.text_or_null(2);
    if (!change) continue;
    recent.until = std::max(recent.until, row.integer(1));
    recent.erasure.add(decode_change(*change));
  }
  return recent;
}

// False, having written nothing, if there has been another erasure.
bool try_to_log(Connection& connection, std::span<const LoggedDecision> decisions,
                const RecentErasures& recent) {
  Columns columns;
  std::int64_t bytes = 0;
  for (const LoggedDecision& row : decisions) {
    const bool has_text = row.request && (row.time > recent.until || !recent.erasure.matches(*row.request));
    const std::string candidates = encode(row.candidates);
    const auto request = has_text ? std::optional(encode(*row.request)) : std::nullopt;
    const auto gateway = row.gateway ? std::optional(encode(*row.gateway)) : std::nullopt;
    columns.add({bytes,
                 row.time,
                 row.id,
                 row.request_id,
                 row.router,
                 row.version,
                 row.route,
                 row.candidates.empty() ? std::string() : row.candidates[0].route,
                 static_cast<std::int64_t>(row.verdict),
                 row.confidence,
                 row.in_scope,
                 is_doubtful(row),
                 row.reviewed,
                 candidates,
                 gateway,
                 has_text ? std::optional(request_key(*row.request)) : std::nullopt,
                 request,
                 row.gateway && !row.gateway->matches.empty(),
                 row.certainty,
                 row.declined,
                 doubt_column(row),
                 row.sampled_fit,
                 row.skipped,
                 row.own_routes,
                 row.answer ? std::optional(encode(*row.answer)) : std::nullopt});
    bytes += kRowOverhead + std::ssize(row.request_id) + std::ssize(candidates) +
             (request ? std::ssize(*request) : 0) + (gateway ? std::ssize(*gateway) : 0);
  }
  std::vector<Value> values = columns.arrays();
  values.emplace_back(static_cast<std::int64_t>(decisions.size()));
  values.emplace_back(bytes);
  values.emplace_back(recent.ticket);
  const Result started = connection.query(
      R"(WITH start AS (
           UPDATE turnout.log_end SET position = position + $26, bytes = bytes + $27 WHERE erasures = $28
           RETURNING position - $26 AS position, bytes - $27 AS bytes,
             set_config('synchronous_commit', 'off', true)),
         added AS (
           INSERT INTO turnout.decisions
           SELECT start.position + place, start.bytes + bytes_before, time, id, request_id, router, version, route,
             first_candidate, verdict, confidence, in_scope, doubtful, reviewed, candidates, gateway, text_key,
             request, confined, certainty, declined, doubt, sampled_fit, skipped, own_routes, answer
           FROM start,
             unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[],
               $8::text[], $9::smallint[], $10::real[], $11::real[], $12::boolean[], $13::boolean[], $14::text[],
               $15::text[], $16::bigint[], $17::text[], $18::boolean[], $19::real[], $20::text[], $21::smallint[],
               $22::text[], $23::boolean[], $24::boolean[], $25::text[])
             WITH ORDINALITY AS given (bytes_before, time, id, request_id, router, version, route, first_candidate,
               verdict, confidence, in_scope, doubtful, reviewed, candidates, gateway, text_key, request, confined,
               certainty, declined, doubt, sampled_fit, skipped, own_routes, answer, place)
           ON CONFLICT (id) DO NOTHING)
         SELECT FROM start)",
      values);
  return !started.rows.empty();
}

}  // namespace

void log_on(Connection& connection, std::span<const LoggedDecision> decisions) {
  if (decisions.empty()) return;
  const std::int64_t oldest = std::ranges::min_element(decisions, {}, &LoggedDecision::time)->time;
  while (!try_to_log(connection, decisions, erasures_since(connection, oldest))) continue;
}

void pin_on(Connection& connection, std::span<const Pin> pins) {
  if (pins.empty()) return;
  Columns columns;
  for (const Pin& pin : pins) columns.add({pin.key, pin.time, pin.value});
  // In the order of their keys, so that two replicas cannot deadlock.
  connection.query(
      R"(INSERT INTO turnout.pins AS kept
         SELECT DISTINCT ON (key) key, time, value
         FROM unnest($1::text[], $2::bigint[], $3::text[]) WITH ORDINALITY AS given (key, time, value, place),
           set_config('synchronous_commit', 'off', true)
         ORDER BY key, time DESC, place DESC
         ON CONFLICT (key) DO UPDATE SET time = excluded.time, value = excluded.value
         WHERE kept.time <= excluded.time)",
      columns.arrays());
}

void PostgresStore::log(std::span<const LoggedDecision> decisions) {
  write([&](Connection& connection) { log_on(connection, decisions); });
}

void PostgresStore::log_answers(std::span<const LateAnswer> answers) {
  if (answers.empty()) return;
  Columns columns;
  for (const auto& [id, answer] : answers) columns.add({id, encode(answer)});
  write([&](Connection& connection) {
    connection.query(R"(UPDATE turnout.decisions AS d SET answer = given.answer
                        FROM unnest($1::text[], $2::text[]) AS given (id, answer),
                          set_config('synchronous_commit', 'off', true)
                        WHERE d.id = given.id)",
                     columns.arrays());
  });
}

std::optional<LoggedDecision> PostgresStore::decision(const std::string& id) {
  const Result found =
      pool_.query(fmt::format(kSelectDecisions, kDecisionColumns, "request", "id = $1"), {id});
  return found.rows.empty() ? std::nullopt : std::optional(decision_in(found.rows[0]));
}

std::optional<Request> PostgresStore::request_at(std::int64_t position,
                                                 const std::optional<std::string>& selected) {
  if (!selected) return std::nullopt;
  if (!selected->empty()) return decode_request(*selected);
  const Result found = pool_.query(
      "SELECT request FROM turnout.decisions WHERE position = $1 AND request IS NOT NULL", {position});
  return found.rows.empty() ? std::nullopt : std::optional(decode_request(found.rows[0].text(0)));
}

std::vector<LoggedDecision> PostgresStore::decisions(const DecisionQuery& query) {
  // The offset keeps the search for a later one from becoming a join of the whole log with itself.
  constexpr std::string_view kForReview = R"(
    AND doubtful AND NOT reviewed AND text_key IS NOT NULL AND NOT EXISTS (
      SELECT FROM turnout.decisions AS later WHERE later.text_key = d.text_key AND later.router = d.router
      AND later.position > d.position AND later.doubtful AND NOT later.reviewed OFFSET 0))";
  const bool backwards = query.newest_first;
  const std::string wanted = fmt::format(
      R"(position {} $1 AND router = $2 AND time BETWEEN $3 AND $4 AND ($5::smallint IS NULL OR verdict = $5)
         AND ($6 = '' OR request_id = $6) {} {} ORDER BY position {} LIMIT $7)",
      backwards ? '<' : '>', query.confined ? "AND confined" : "", query.for_review ? kForReview : "",
      backwards ? "DESC" : "ASC");
  const Result found = pool_.query(
      fmt::format(kSelectDecisions, kDecisionColumns, kRequestUnlessLong, wanted),
      {backwards && query.after == 0 ? INT64_MAX : query.after, query.router, query.since, query.until,
       query.verdict ? std::optional(static_cast<std::int64_t>(*query.verdict)) : std::nullopt,
       query.request_id, as_limit(query.limit)},
      kSearchTimeout);
  return found.map([this](const Row& row) {
    LoggedDecision decision = decision_in(row);
    if (!decision.request) decision.request = request_at(decision.position, row.text_or_null(kRequestColumn));
    if (decision.request) decision.request = truncated(*std::move(decision.request));
    return decision;
  });
}

void PostgresStore::mark_reviewed(const std::string& id, bool is_reviewed) {
  pool_.query(
      R"(WITH given AS (SELECT text_key, router FROM turnout.decisions WHERE id = $1)
         UPDATE turnout.decisions SET reviewed = $2 WHERE reviewed <> $2
         AND (id = $1 OR (text_key = (SELECT text_key FROM given) AND router = (SELECT router FROM given))))",
      {id, is_reviewed});
}

std::vector<SampledDecision> PostgresStore::sample(const std::string& router, std::size_t limit) {
  const std::string sql = fmt::format(
      "SELECT {} FROM turnout.decisions WHERE router = $1 AND sampled_fit IS NOT NULL ORDER BY position DESC "
      "LIMIT $2",
      kSampledColumns);
  return pool_.query(sql, {router, as_limit(limit)}, kSearchTimeout).map([](const Row& row) {
    return sampled_in(row);
  });
}

void PostgresStore::mark_skipped(const std::string& id, bool is_skipped) {
  pool_.query("UPDATE turnout.decisions SET skipped = $2 WHERE id = $1", {id, is_skipped});
}

std::map<std::string, RouteTraffic> PostgresStore::traffic(const std::string& router, std::int64_t since) {
  const Result found = pool_.query(
      R"(SELECT coalesce(route, declined, first_candidate), verdict, declined IS NOT NULL, count(*) FROM turnout.decisions
         WHERE router = $1 AND time >= $2 AND NOT own_routes GROUP BY 1, 2, 3)",
      {router, since}, kSearchTimeout);
  std::map<std::string, RouteTraffic> routes;
  for (const Row& row : found.rows)
    routes[row.text(0)].add(static_cast<Verdict>(row.integer(1)), row.integer(2) != 0, row.integer(3));
  return routes;
}

// Every replica trims, and leaves alone the rows that another has in hand.
bool PostgresStore::trim_decisions(std::int64_t before, std::size_t max_rows, std::uint64_t max_bytes) {
  maintain_spare_table();  // this is the call that comes regularly, and that nobody waits for
  const Result ends = pool_.query(
      R"(SELECT (SELECT min(time) FROM turnout.decisions) < $1, log_end.position - $2, bytes - $3,
           first.position <= log_end.position - $2 OR bytes_before < bytes - $3
         FROM turnout.log_end, (SELECT position, bytes_before FROM turnout.decisions ORDER BY position LIMIT 1) AS first)",
      {before, as_limit(max_rows), as_limit(max_bytes)});
  if (ends.rows.empty()) return false;
  const Row& end = ends.rows[0];
  const auto forget = [&](std::string_view condition, const std::vector<Value>& values) {
    const std::string sql = fmt::format(
        R"(DELETE FROM turnout.decisions WHERE position = ANY (ARRAY(
             SELECT position FROM turnout.decisions WHERE {} LIMIT {} FOR UPDATE SKIP LOCKED))
           AND (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL)",
        condition, kDeleteBatchRows);
    return pool_.query(sql, values).changed;
  };
  if (end.integer(0) != 0 && forget("time < $1 ORDER BY time", {before}) == kDeleteBatchRows) return true;
  const std::string among_the_first = fmt::format(
      R"(position = ANY (ARRAY(SELECT position FROM turnout.decisions ORDER BY position LIMIT {}))
         AND (position <= $1 OR bytes_before < $2))",
      kDeleteBatchRows);
  return end.integer(3) != 0 && forget(among_the_first, {end.integer(1), end.integer(2)}) == kDeleteBatchRows;
}

void PostgresStore::pin(std::span<const Pin> pins) {
  write([&](Connection& connection) { pin_on(connection, pins); });
}

std::optional<Pin> PostgresStore::pinned(const std::string& key) {
  const Result found = pool_.query("SELECT time, value FROM turnout.pins WHERE key = $1", {key});
  if (found.rows.empty()) return std::nullopt;
  return Pin{key, found.rows[0].integer(0), found.rows[0].text(1)};
}

void PostgresStore::forget_pins(std::int64_t before, std::size_t max_rows) {
  const auto forget = [&](std::string_view condition, std::int64_t value) {
    pool_.query(fmt::format(R"(DELETE FROM turnout.pins WHERE key IN (
                                 SELECT key FROM turnout.pins WHERE {} FOR UPDATE SKIP LOCKED))",
                            condition),
                {value}, kSearchTimeout);
  };
  forget("time < $1", before);
  // Pins of one millisecond go together.
  forget("time <= (SELECT time FROM turnout.pins ORDER BY time DESC OFFSET $1 LIMIT 1)", as_limit(max_rows));
}

}  // namespace turnout::serving::postgres
