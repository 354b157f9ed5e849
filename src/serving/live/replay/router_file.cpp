#include "serving/live/replay/router_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <utility>

#include "base/hash.h"
#include "routing/router/loading.h"
#include "routing/router/view.h"
#include "routing/training/learning.h"
#include "serving/live/replay/erased_rows.h"
#include "serving/live/replay/resolved_log.h"

namespace turnout::serving::live {
namespace {

constexpr const char* kStandsFor = "stands_for";

}  // namespace

RouterFile::RouterFile(Router loaded, Safetensors contents)
    : router_(std::move(loaded)),
      contents_(std::move(contents)),
      source_(checksum()),
      key_(fast_hash(hash())) {
  if (const auto found = contents_.metadata.find(kStandsFor); found != contents_.metadata.end()) {
    std::istringstream words(found->second);
    words >> source_ >> key_;
    for (std::size_t row = 0; words >> row;) lacking_.insert(row);
  }
  const std::vector<std::int64_t> hashes = routing::examples_of(router_).hashes();
  const std::vector<routing::Origin> origins = routing::examples_of(router_).origins();
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    if (origins[row] == routing::Origin::kExample) by_hash_.emplace_back(hashes[row], row);
  }
  std::ranges::sort(by_hash_);
}

std::string RouterFile::checksum() const {
  const auto found = contents_.metadata.find("checksum");
  return found == contents_.metadata.end() ? "" : found->second;
}

std::set<std::size_t> RouterFile::lacking_with(const std::vector<std::size_t>& rows) const {
  std::set<std::size_t> all = lacking_;
  all.insert(rows.begin(), rows.end());
  return all;
}

std::uint64_t RouterFile::key_without(const std::vector<std::size_t>& rows) const {
  const std::set<std::size_t> all = lacking_with(rows);
  return std::accumulate(all.begin(), all.end(), key_, chained);
}

std::vector<std::string> RouterFile::other_labels(const Request& request, const StoredChange& change) const {
  const std::string wanted = change.kind == Kind::kRoute ? change.details.name : change.route.value_or("");
  std::vector<std::string> labels;
  for (const auto& [hash, row] :
       std::ranges::equal_range(by_hash_, routing::hash_of(request), {}, &HashedRow::first)) {
    const std::size_t route = routing::examples_of(router_).route(row);
    std::string label = route == routing::kNoRoute ? "" : router_.info().routes[route];
    if (label != wanted) labels.push_back(std::move(label));
  }
  return labels;
}

std::vector<std::string> RouterFile::other_labels(const StoredChange& change) const {
  std::set<std::string> labels;
  const auto add = [&](const Request& request) {
    for (std::string& label : other_labels(request, change)) labels.insert(std::move(label));
  };
  if (change.kind == Kind::kExample) add(*change.request);
  for (const Request& request : change.examples) add(request);
  return {labels.begin(), labels.end()};
}

std::optional<std::string> RouterFile::contradiction(const Request& request,
                                                     const StoredChange& change) const {
  for (const std::string& label : other_labels(request, change)) {
    if (!std::ranges::binary_search(change.overruled, label)) return label;
  }
  return std::nullopt;
}

RouterFile RouterFile::ignoring(const std::vector<std::size_t>& rows) const {
  RouterFile rest = *this;
  std::erase_if(rest.by_hash_,
                [&](const HashedRow& row) { return std::ranges::binary_search(rows, row.second); });
  return rest;
}

std::vector<std::size_t> RouterFile::rows_with(const Erasure& erased) const {
  return live::rows_with(routing::examples_of(router_), erased);
}

Safetensors RouterFile::contents_without(const std::vector<std::size_t>& rows) const {
  if (rows.empty()) return contents_;
  Safetensors copy = routing::router_contents(routing::without_rows(router_, rows), {},
                                              under_prefix(contents_.tensors, "bundle."));
  copy.metadata[kStandsFor] = fmt::format("{} {} {}", source_, key_, fmt::join(lacking_with(rows), " "));
  copy.metadata["checksum"] = content_checksum(copy);
  return copy;
}

}  // namespace turnout::serving::live
