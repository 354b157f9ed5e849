// The parts of records that a store keeps as JSON. Invalid UTF-8 becomes U+FFFD, and decoding throws a
// StoreError for what was not encoded here.
#pragma once

#include "store/records.h"

namespace turnout {

std::string encode(const StoredChange& change);
std::string encode(const Request& request);
std::string encode(const std::vector<Candidate>& candidates);
std::string encode(const Relayed& relayed);

StoredChange decode_change(std::string_view text);
Request decode_request(std::string_view text);
std::vector<Candidate> decode_candidates(std::string_view text);
Relayed decode_relayed(std::string_view text);

}  // namespace turnout
