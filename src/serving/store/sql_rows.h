// What SQLite and PostgreSQL select alike. A Row is a sqlite::Statement or a postgres::Row.
#pragma once

#include "serving/store/encoding.h"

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
    "position, gateway, certainty, declined, doubt, sampled_fit, skipped, own_routes";
inline constexpr int kRequestColumn = 19;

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

// Holds for the entries of the kind kErase, and for no other, since a quote within a JSON string is escaped.
inline constexpr std::string_view kIsErasure = R"(change LIKE '%"kind":"erase"%')";

}  // namespace turnout::serving
