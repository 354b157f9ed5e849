// Each batch of decisions updates the one row of `log_end`, which gives it its positions, in the order of
// commits, counts the log's bytes, and tells it what was erased while it waited.
#include <algorithm>

#include "base/fail.h"
#include "store/decision_recorder.h"
#include "store/encoding.h"
#include "store/postgres_store.h"

namespace turnout::postgres {
namespace {

constexpr std::string_view kSelectDecisions =
    "SELECT id, request_id, time, router, version, request, route, verdict, confidence, in_scope, "
    "candidates, reviewed, position, gateway FROM turnout.decisions AS d";

constexpr std::size_t kDeletedAtOnce = 1000;
constexpr std::int64_t kRowOverhead = 250;  // bytes of a row's header, numbers and index entries
constexpr std::int64_t kClockSkew = 2000;   // milliseconds
constexpr std::chrono::seconds kSearchPatience{60};

LoggedDecision decision_in(const Row& row) {
  const std::optional<std::string> request = row.text_or_null(5);
  const std::optional<std::string> gateway = row.text_or_null(13);
  return {row.text(0),
          row.text(1),
          row.integer(2),
          row.text(3),
          row.text(4),
          request ? std::optional(decode_request(*request)) : std::nullopt,
          row.text_or_null(6),
          static_cast<Verdict>(row.integer(7)),
          row.real(8),
          row.real(9),
          decode_candidates(row.text(10)),
          row.integer(11) != 0,
          row.integer(12),
          gateway ? std::optional(decode_relayed(*gateway)) : std::nullopt};
}

// As an array's literal.
std::string message_keys(const Request& request) {
  std::string keys;
  for (const Message& message : request.messages)
    keys.append(keys.empty() ? "" : ",").append(std::to_string(text_key(message.content)));
  return '{' + keys + '}';
}

}  // namespace

void log_on(Connection& connection, std::span<const LoggedDecision> decisions) {
  if (decisions.empty()) return;
  Columns columns;
  std::int64_t bytes = 0;
  for (const LoggedDecision& row : decisions) {
    const std::string candidates = encode(row.candidates);
    const auto request = row.request ? std::optional(encode(*row.request)) : std::nullopt;
    const auto gateway = row.gateway ? std::optional(encode(*row.gateway)) : std::nullopt;
    columns.add({bytes, row.time, row.id, row.request_id, row.router, row.version, row.route,
                 row.candidates.empty() ? std::string() : row.candidates[0].route,
                 static_cast<std::int64_t>(row.verdict), row.confidence, row.in_scope,
                 is_doubtful(row.verdict, row.confidence), row.reviewed, candidates, gateway,
                 row.request ? std::optional(request_key(*row.request)) : std::nullopt,
                 row.request ? std::optional(message_keys(*row.request)) : std::nullopt, request});
    bytes += kRowOverhead + std::ssize(row.request_id) + std::ssize(candidates) +
             (request ? std::ssize(*request) : 0) + (gateway ? std::ssize(*gateway) : 0);
  }
  std::vector<Value> values = columns.arrays();
  values.emplace_back(static_cast<std::int64_t>(decisions.size()));
  values.emplace_back(bytes);
  connection.query(
      R"(WITH start AS (
           UPDATE turnout.log_end SET position = position + $19, bytes = bytes + $20
           RETURNING position - $19 AS position, bytes - $20 AS bytes, erased, erased_until,
             set_config('synchronous_commit', 'off', true))
         INSERT INTO turnout.decisions
         SELECT start.position + place, start.bytes + bytes_before, time, id, request_id, router, version, route,
           first_candidate, verdict, confidence, in_scope, doubtful, reviewed, candidates, gateway,
           CASE WHEN is_kept THEN text_key END, CASE WHEN is_kept THEN keys::bigint[] END,
           CASE WHEN is_kept THEN request END
         FROM start,
           unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[],
             $8::text[], $9::smallint[], $10::real[], $11::real[], $12::boolean[], $13::boolean[], $14::text[],
             $15::text[], $16::bigint[], $17::text[], $18::text[])
           WITH ORDINALITY AS given (bytes_before, time, id, request_id, router, version, route, first_candidate,
             verdict, confidence, in_scope, doubtful, reviewed, candidates, gateway, text_key, keys, request, place),
           LATERAL (SELECT time > erased_until OR NOT keys::bigint[] && erased AS is_kept) AS texts
         ON CONFLICT (id) DO NOTHING)",
      values);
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
  pool_.run([&](Connection& connection) { log_on(connection, decisions); });
}

std::optional<LoggedDecision> PostgresStore::decision(const std::string& id) {
  const Result found = pool_.query(fmt::format("{} WHERE id = $1", kSelectDecisions), {id});
  return found.rows.empty() ? std::nullopt : std::optional(decision_in(found.rows[0]));
}

std::vector<LoggedDecision> PostgresStore::decisions(const DecisionQuery& query) {
  // The offset keeps the search for a later one from becoming a join of the whole log with itself.
  constexpr std::string_view kForReview = R"(
    AND doubtful AND NOT reviewed AND text_key IS NOT NULL AND NOT EXISTS (
      SELECT FROM turnout.decisions AS later WHERE later.text_key = d.text_key AND later.router = d.router
      AND later.position > d.position AND later.doubtful AND NOT later.reviewed OFFSET 0))";
  const bool backwards = query.newest_first;
  const Result found = pool_.query(
      fmt::format(R"({} WHERE position {} $1 AND router = $2 AND time BETWEEN $3 AND $4
                     AND ($5::smallint IS NULL OR verdict = $5) AND ($6 = '' OR request_id = $6) {}
                     ORDER BY position {} LIMIT $7)",
                  kSelectDecisions, backwards ? '<' : '>', query.for_review ? kForReview : "",
                  backwards ? "DESC" : "ASC"),
      {backwards && query.after == 0 ? INT64_MAX : query.after, query.router, query.since, query.until,
       query.verdict ? std::optional(static_cast<std::int64_t>(*query.verdict)) : std::nullopt,
       query.request_id, as_limit(query.limit)},
      kSearchPatience);
  std::vector<LoggedDecision> decisions;
  decisions.reserve(found.rows.size());
  for (const Row& row : found.rows) decisions.push_back(decision_in(row));
  return decisions;
}

void PostgresStore::mark_reviewed(const std::string& id) {
  pool_.query(
      R"(WITH given AS (SELECT text_key, router FROM turnout.decisions WHERE id = $1)
         UPDATE turnout.decisions SET reviewed = true WHERE NOT reviewed
         AND (id = $1 OR (text_key = (SELECT text_key FROM given) AND router = (SELECT router FROM given))))",
      {id});
}

std::map<std::string, RouteTraffic> PostgresStore::traffic(const std::string& router, std::int64_t since) {
  const Result found = pool_.query(
      R"(SELECT coalesce(route, first_candidate), verdict, count(*) FROM turnout.decisions
         WHERE router = $1 AND time >= $2 GROUP BY 1, 2)",
      {router, since}, kSearchPatience);
  std::map<std::string, RouteTraffic> routes;
  for (const Row& row : found.rows)
    routes[row.text(0)].of(static_cast<Verdict>(row.integer(1))) = row.integer(2);
  return routes;
}

void PostgresStore::forget_decisions(std::int64_t before, std::size_t most_kept) {
  while (trim_decisions(before, most_kept, UINT64_MAX)) std::this_thread::yield();
}

// Every replica trims, and leaves alone the rows that another has in hand.
bool PostgresStore::trim_decisions(std::int64_t before, std::size_t most_kept, std::uint64_t most_bytes) {
  const Result ends = pool_.query(
      R"(SELECT (SELECT min(time) FROM turnout.decisions) < $1, log_end.position - $2, bytes - $3,
           first.position <= log_end.position - $2 OR bytes_before < bytes - $3
         FROM turnout.log_end, (SELECT position, bytes_before FROM turnout.decisions ORDER BY position LIMIT 1) AS first)",
      {before, as_limit(most_kept), as_limit(most_bytes)});
  if (ends.rows.empty()) return false;
  const Row& end = ends.rows[0];
  const auto forget = [&](std::string_view condition, const std::vector<Value>& values) {
    const std::string sql = fmt::format(
        R"(DELETE FROM turnout.decisions WHERE position = ANY (ARRAY(
             SELECT position FROM turnout.decisions WHERE {} LIMIT {} FOR UPDATE SKIP LOCKED))
           AND (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL)",
        condition, kDeletedAtOnce);
    return pool_.query(sql, values).changed;
  };
  if (end.integer(0) != 0 && forget("time < $1 ORDER BY time", {before}) == kDeletedAtOnce) return true;
  const std::string among_the_first = fmt::format(
      R"(position = ANY (ARRAY(SELECT position FROM turnout.decisions ORDER BY position LIMIT {}))
         AND (position <= $1 OR bytes_before < $2))",
      kDeletedAtOnce);
  return end.integer(3) != 0 && forget(among_the_first, {end.integer(1), end.integer(2)}) == kDeletedAtOnce;
}

// A batch either has committed before the first statement, and the second sees it, or learns of the text.
std::size_t PostgresStore::erase_decisions(std::int64_t key) {
  pool_.query(
      "UPDATE turnout.log_end SET erased = ($1::bigint || erased)[1:1000], erased_until = "
      "greatest(erased_until, $2)",
      {key, record_time() + kClockSkew});
  // Counted before the commit, whose answer may be lost; a second try then finds nothing.
  std::size_t erased = 0;
  pool_.run([&](Connection& connection) {
    connection.patience = Connection::kLongPatience;
    connection.execute("BEGIN");
    const Result result = connection.query(
        "UPDATE turnout.decisions SET request = NULL, text_key = NULL, message_keys = NULL WHERE $1 = ANY "
        "(message_keys)",
        {key});
    erased = std::max(erased, result.changed);
    connection.execute("COMMIT");
  });
  return erased;
}

void PostgresStore::pin(std::span<const Pin> pins) {
  pool_.run([&](Connection& connection) { pin_on(connection, pins); });
}

std::optional<Pin> PostgresStore::pinned(const std::string& key) {
  const Result found = pool_.query("SELECT time, value FROM turnout.pins WHERE key = $1", {key});
  if (found.rows.empty()) return std::nullopt;
  return Pin{key, found.rows[0].integer(0), found.rows[0].text(1)};
}

void PostgresStore::forget_pins(std::int64_t before, std::size_t most_kept) {
  const auto forget = [&](std::string_view condition, std::int64_t value) {
    pool_.query(fmt::format(R"(DELETE FROM turnout.pins WHERE key IN (
                                 SELECT key FROM turnout.pins WHERE {} FOR UPDATE SKIP LOCKED))",
                            condition),
                {value}, kSearchPatience);
  };
  forget("time < $1", before);
  // Pins of one millisecond go together.
  forget("time <= (SELECT time FROM turnout.pins ORDER BY time DESC OFFSET $1 LIMIT 1)", as_limit(most_kept));
}

}  // namespace turnout::postgres
