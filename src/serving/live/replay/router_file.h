#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "serving/store/erasure.h"
#include "turnout/router.h"

namespace turnout::serving::live {

// The operator's router, and what it says of each text.
class RouterFile {
 public:
  // The router was loaded from `contents`, and shares any model with them.
  RouterFile(Router loaded, Safetensors contents);

  const Router& router() const { return router_; }
  const Safetensors& contents() const { return contents_; }
  const std::string& hash() const { return router_.info().version; }
  // Unlike the hash, it differs with all that a file holds, such as its texts or its model.
  std::string checksum() const;
  // A copy that contents_without() has made stands for the file that it was made from, so that the refits and
  // snapshots of either hold for both. These are that file's checksum, and a hash of it and its erased rows.
  const std::string& source() const { return source_; }
  std::uint64_t key_without(const std::vector<std::size_t>& rows) const;

  // The labels that it gives the change's texts and the change does not, sorted; "" is no route.
  std::vector<std::string> other_labels(const StoredChange& change) const;
  // A label that the file has given to one of the change's texts since the change was made.
  std::optional<std::string> contradiction(const Request& request, const StoredChange& change) const;
  // The same file, in which those rows give no labels. Lists of rows are always in ascending order.
  RouterFile ignoring(const std::vector<std::size_t>& rows) const;

  // The rows that have an erased text.
  std::vector<std::size_t> rows_with(const Erasure& erased) const;
  // The contents of a copy without those rows, which stands for this file.
  Safetensors contents_without(const std::vector<std::size_t>& rows) const;

 private:
  using HashedRow = std::pair<std::int64_t, std::size_t>;

  std::vector<std::string> other_labels(const Request& request, const StoredChange& change) const;
  std::set<std::size_t> lacking_with(const std::vector<std::size_t>& rows) const;

  Router router_;
  Safetensors contents_;
  std::string source_;
  std::uint64_t key_;
  std::set<std::size_t> lacking_;   // the source's rows that this copy lacks
  std::vector<HashedRow> by_hash_;  // the examples, sorted
};

}  // namespace turnout::serving::live
