// What one entry of a log does to a router.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "store/records.h"
#include "turnout/learning.h"

namespace turnout::live {

// The operator's router, and what it says of each text.
class RouterFile {
 public:
  RouterFile(Router loaded, const LoadOptions& options);

  const Router& router() const { return router_; }
  const std::string& hash() const { return router_.info().version; }

  // The labels that it gives the change's texts and the change does not, sorted; "" is no route.
  std::vector<std::string> other_labels(const StoredChange& change) const;
  // One that it has gained since the change was made, for one of its texts.
  std::optional<std::string> contradiction(const Request& request, const StoredChange& change) const;

  // Those that have a text with one of these keys, which are sorted, as a message. They ascend.
  std::vector<std::size_t> rows_with(std::span<const std::int64_t> keys) const;
  // Any method's router, with those rows neither listed nor shown. The default method forgets them too.
  Router without(const std::vector<std::size_t>& rows) const;

 private:
  using HashedRow = std::pair<std::int64_t, std::size_t>;

  std::vector<std::string> other_labels(const Request& request, const StoredChange& change) const;
  std::span<const HashedRow> rows_hashed(std::int64_t hash) const;

  Router router_;
  std::string key_variable_;
  std::vector<HashedRow> by_hash_;  // the examples, sorted
};

// What became of a lesson that did not go as it was meant.
struct Remark {
  bool is_set_aside;
  std::string reason;
};

struct Taught {
  Router router;
  std::map<std::size_t, Remark> remarks{};  // by place among the lessons
};

// Teaches the entry, or sets it aside if the file contradicts it or the router cannot learn it.
void teach_one(const RouterFile& file, const Entry& entry, std::size_t place, Taught& taught,
               const ProgressCallback& progress);
// The same for entries of plain examples, whose places start at `first`, with as few lessons as will do.
void teach_examples(const RouterFile& file, std::span<const Entry* const> entries, std::size_t first,
                    Taught& taught, const ProgressCallback& progress);

// Whether the change is an example that would count as a correction.
bool gets_wrong(const Router& router, const StoredChange& change);
bool has_route(const Router& router, const std::string& route);

}  // namespace turnout::live
