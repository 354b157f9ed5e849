// What SQLite and PostgreSQL select alike. A Row is a sqlite::Statement or a postgres::Row.
#pragma once

#include <tuple>

#include "serving/store/encoding.h"
#include "serving/store/spend.h"

namespace turnout::serving {

inline constexpr std::string_view kBlobColumns = "router, name, kind, note, version, size";

template <typename Row>
Blob blob_in(const Row& row) {
  const auto kind = static_cast<BlobKind>(row.integer(2));
  return {row.text(0), row.text(1), kind,
          row.text(3), row.text(4), static_cast<std::uint64_t>(row.integer(5))};
}

// The request is selected after these, as the column kRequestColumn.
inline constexpr std::string_view kDecisionColumns =
    "id, request_id, time, router, version, route, verdict, confidence, in_scope, candidates, reviewed, "
    "position, gateway, certainty, declined, doubt, sampled_fit, skipped, own_routes, answer";
inline constexpr int kRequestColumn = 20;

// An empty text stands for a request that was too long to select, and is left out.
template <typename Row>
LoggedDecision decision_in(const Row& row) {
  LoggedDecision decision{row.text(0), row.text(1), row.integer(2), row.text(3), row.text(4)};
  if (const std::string text = row.text(kRequestColumn); !text.empty())
    decision.request = decode_request(text);
  decision.route = row.text_or_null(5);
  decision.verdict = static_cast<Verdict>(row.integer(6));
  decision.confidence = row.real(7);
  decision.in_scope = row.real(8);
  decision.candidates = decode_candidates(row.text(9));
  decision.reviewed = row.integer(10) != 0;
  decision.position = row.integer(11);
  if (const auto gateway = row.text_or_null(12)) decision.gateway = decode_relayed(*gateway);
  if (!row.is_null(13)) decision.certainty = row.real(13);
  decision.declined = row.text_or_null(14);
  if (!row.is_null(15)) decision.doubt = static_cast<Doubt>(row.integer(15));
  decision.sampled_fit = row.text_or_null(16);
  decision.skipped = row.integer(17) != 0;
  decision.own_routes = row.integer(18) != 0;
  if (const auto answer = row.text_or_null(19)) decision.answer = decode_answer(*answer);
  return decision;
}

inline constexpr std::string_view kSampledColumns = "id, sampled_fit, text_key IS NOT NULL, skipped";

template <typename Row>
SampledDecision sampled_in(const Row& row) {
  return {row.text(0), row.text(1), row.integer(2) != 0, row.integer(3) != 0};
}

inline std::optional<std::int64_t> doubt_column(const LoggedDecision& decision) {
  return decision.doubt ? std::optional(static_cast<std::int64_t>(*decision.doubt)) : std::nullopt;
}

// What spend_in() reads, for each group, from those rows of `table` that meet `condition`.
inline std::string select_spend(std::string_view table, std::string_view condition) {
  constexpr std::string_view kGroup = "model, route, key, best_model, shadow";
  std::string sql = std::string("SELECT 0, '', ").append(kGroup).append(", min(first_time), max(last_time)");
  for (const SpendSum& sum : kSpendSums) sql.append(", CAST(sum(").append(sum.column).append(") AS bigint)");
  sql.append(" FROM ").append(table).append(" WHERE ").append(condition);
  return sql.append(" GROUP BY ").append(kGroup).append(" ORDER BY ").append(kGroup);
}

// From the columns of the table `spend`, in their order.
template <typename Row>
SpendRow spend_in(const Row& row) {
  SpendRow spend{row.integer(0),
                 row.text(1),
                 {row.text(2), row.text(3), row.text(4), row.text(5), row.integer(6) != 0},
                 {row.integer(7), row.integer(8)}};
  int column = 9;
  for (const SpendSum& sum : kSpendSums) spend.totals.*sum.value = row.integer(column++);
  return spend;
}

// Calls `take` with the values of those columns.
void with_spend_columns(const SpendRow& row, const auto& take) {
  const auto with_sums = [&](const auto&... sums) {
    take(row.day, row.writer, row.group.model, row.group.route, row.group.key, row.group.best_model,
         row.group.shadow, row.totals.first_time, row.totals.last_time, row.totals.*sums.value...);
  };
  std::apply(with_sums, kSpendSums);
}

// Holds for the entries of the kind kErase, and for no other, since a quote within a JSON string is escaped.
inline constexpr std::string_view kIsErasure = R"(change LIKE '%"kind":"erase"%')";

}  // namespace turnout::serving
