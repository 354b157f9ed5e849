// The parts of records that a store keeps as JSON. Invalid UTF-8 becomes U+FFFD, and decoding throws a
// StoreError for what was not encoded here.
#pragma once

#include <algorithm>

#include "serving/store/records.h"

namespace turnout::serving {

std::string encode(const StoredChange& change);
std::string encode(const Request& request);
std::string encode(const std::vector<Candidate>& candidates);
std::string encode(const Relayed& relayed);
std::string encode(const Answer& answer);

StoredChange decode_change(std::string_view text);
Request decode_request(std::string_view text);
std::vector<Candidate> decode_candidates(std::string_view text);
Relayed decode_relayed(std::string_view text);
Answer decode_answer(std::string_view text);

// SQL's integers have a sign.
inline std::int64_t as_limit(std::uint64_t count) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(count, INT64_MAX));
}

}  // namespace turnout::serving
