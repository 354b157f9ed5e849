#include "router/example_store.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "features/recipe.h"

namespace turnout {
namespace {

template <typename T>
T element(const TensorMap& tensors, std::string_view name, std::size_t index) {
  T value{};
  std::memcpy(&value, tensors.find(name)->second.bytes.data() + index * sizeof value, sizeof value);
  return value;
}

// Of the text in lower case and without spacing.
std::int64_t hash_of(const Request& request) {
  std::string text = ascii_lowercase(text_of(request));
  std::erase_if(text, [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); });
  return static_cast<std::int64_t>(fast_hash(text));
}

// Returns the last of them.
std::size_t check_ends(const TensorMap& tensors, std::string_view name, const Shape& shape) {
  const auto ends = copy_tensor<std::int64_t>(tensors, name, shape);
  if (ends.empty() || ends[0] < 0 || !std::is_sorted(ends.begin(), ends.end()))
    fail("its examples' texts are out of order");
  return static_cast<std::size_t>(ends.back());
}

class Columns {
 public:
  void add(std::int64_t id, std::size_t route, Origin origin, std::int64_t hash, const Request& request) {
    ids_.push_back(id);
    routes_.push_back(route == kNoRoute ? -1 : static_cast<std::int32_t>(route));
    origins_.push_back(static_cast<std::uint8_t>(origin));
    hashes_.push_back(hash);
    for (const Message& message : request.messages) {
      string_ends_.push_back(std::ssize(strings_ += message.role));
      string_ends_.push_back(std::ssize(strings_ += message.content));
    }
    message_ends_.push_back(std::ssize(string_ends_) / 2);
  }

  void add(std::span<const TrainingSet::Row> rows, std::int64_t first_id) {
    for (const TrainingSet::Row& row : rows) {
      const Request& request = row.example->request;
      add(first_id + static_cast<std::int64_t>(row.id), row.route, row.origin, hash_of(request), request);
    }
  }

  TensorMap tensors() const {
    const Shape each{ids_.size()};
    return {{"id", Tensor::of(ids_, each)},
            {"route", Tensor::of(routes_, each)},
            {"origin", Tensor::of(origins_, each)},
            {"hash", Tensor::of(hashes_, each)},
            {"text.message_ends", Tensor::of(message_ends_, each)},
            {"text.string_ends", Tensor::of(string_ends_, {string_ends_.size() / 2, 2})},
            {"text.strings", Tensor::of_text(strings_)}};
  }

 private:
  std::vector<std::int64_t> ids_;
  std::vector<std::int32_t> routes_;
  std::vector<std::uint8_t> origins_;
  std::vector<std::int64_t> hashes_;
  std::vector<std::int64_t> message_ends_;
  std::vector<std::int64_t> string_ends_;
  std::string strings_;
};

}  // namespace

ExampleStore::ExampleStore(const TrainingSet& set) {
  Columns columns;
  columns.add(set.rows, 0);
  tensors_ = columns.tensors();
}

ExampleStore ExampleStore::revised(std::span<const std::size_t> future,
                                   std::span<const TrainingSet::Row> added) const {
  Columns columns;
  std::int64_t last_id = -1;
  for (std::size_t row = 0; row < size(); ++row) {
    const auto id = element<std::int64_t>(tensors_, "id", row);
    last_id = std::max(last_id, std::min<std::int64_t>(id, INT64_MAX / 2));
    const std::size_t now = route(row);
    if (now != kNoRoute && future[now] == kNoRoute) continue;
    columns.add(id, now == kNoRoute ? now : future[now], origin(row),
                element<std::int64_t>(tensors_, "hash", row), has_texts() ? request(row) : Request());
  }
  columns.add(added, last_id + 1);
  ExampleStore store;
  store.tensors_ = columns.tensors();
  store.tensors_ = store.tensors(has_texts());
  return store;
}

ExampleStore::ExampleStore(TensorMap tensors, std::size_t routes) : tensors_(std::move(tensors)) {
  const Shape each{tensor_named(tensors_, "id").elements()};
  tensor_named(tensors_, "id", "I64", each);
  tensor_named(tensors_, "hash", "I64", each);
  tensor_named(tensors_, "origin", "U8", each);
  for (const std::int32_t route : copy_tensor<std::int32_t>(tensors_, "route", each)) {
    if (route < -1 || std::cmp_greater_equal(route, routes))
      fail("an example has no such route as {}", route);
  }
  if (!has_texts()) return;
  const std::size_t messages = check_ends(tensors_, "text.message_ends", each);
  tensor_named(tensors_, "text.strings", "U8", {check_ends(tensors_, "text.string_ends", {messages, 2})});
}

TensorMap ExampleStore::tensors(bool with_texts) const {
  TensorMap kept = tensors_;
  if (!with_texts) std::erase_if(kept, [](const auto& entry) { return entry.first.starts_with("text."); });
  return kept;
}

Request ExampleStore::request(std::size_t row) const {
  const auto start = [this](std::string_view ends, std::size_t index) {
    return index == 0 ? 0 : static_cast<std::size_t>(element<std::int64_t>(tensors_, ends, index - 1));
  };
  const auto string = [&](std::size_t index) {
    const std::size_t first = start("text.string_ends", index);
    return std::string(
        tensors_.at("text.strings").bytes.substr(first, start("text.string_ends", index + 1) - first));
  };
  Request stored;
  for (std::size_t i = start("text.message_ends", row); i < start("text.message_ends", row + 1); ++i) {
    stored.messages.push_back({string(2 * i), string(2 * i + 1)});
  }
  return stored;
}

std::size_t ExampleStore::route(std::size_t row) const {
  const auto stored = element<std::int32_t>(tensors_, "route", row);
  return stored < 0 ? kNoRoute : static_cast<std::size_t>(stored);
}

Origin ExampleStore::origin(std::size_t row) const {
  return element<Origin>(tensors_, "origin", row);
}

Neighbour ExampleStore::neighbour(const NearRow& near, const std::vector<std::string>& routes) const {
  if (near.row >= size()) fail("the router refers to an example that it lacks; train it again");
  Neighbour found{{}, {}, {}, std::min(near.cosine, 1.F)};
  if (origin(near.row) == Origin::kExample) found.example = element<std::int64_t>(tensors_, "id", near.row);
  if (route(near.row) != kNoRoute) found.route = routes[route(near.row)];
  if (has_texts()) found.text = text_of(request(near.row));
  return found;
}

std::size_t ExampleStore::count_of(std::span<const Example> examples) const {
  std::unordered_set<std::int64_t> hashes;
  for (std::size_t row = 0; row < size(); ++row) {
    if (origin(row) == Origin::kExample) hashes.insert(element<std::int64_t>(tensors_, "hash", row));
  }
  return std::count_if(examples.begin(), examples.end(),
                       [&](const Example& example) { return hashes.contains(hash_of(example.request)); });
}

}  // namespace turnout
