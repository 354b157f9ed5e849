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

}  // namespace

ExampleStore::ExampleStore(const TrainingSet& set) {
  std::vector<std::int64_t> ids;
  std::vector<std::int32_t> routes;
  std::vector<std::uint8_t> origins;
  std::vector<std::int64_t> hashes;
  std::vector<std::int64_t> message_ends;
  std::vector<std::int64_t> string_ends;
  std::string strings;
  for (const TrainingSet::Row& row : set.rows) {
    ids.push_back(static_cast<std::int64_t>(row.id));
    routes.push_back(row.route == kNoRoute ? -1 : static_cast<std::int32_t>(row.route));
    origins.push_back(static_cast<std::uint8_t>(row.origin));
    hashes.push_back(hash_of(row.example->request));
    for (const Message& message : row.example->request.messages) {
      string_ends.push_back(std::ssize(strings += message.role));
      string_ends.push_back(std::ssize(strings += message.content));
    }
    message_ends.push_back(std::ssize(string_ends) / 2);
  }
  const Shape each{set.rows.size()};
  tensors_ = {{"id", Tensor::of(ids, each)},
              {"route", Tensor::of(routes, each)},
              {"origin", Tensor::of(origins, each)},
              {"hash", Tensor::of(hashes, each)},
              {"text.message_ends", Tensor::of(message_ends, each)},
              {"text.string_ends", Tensor::of(string_ends, {string_ends.size() / 2, 2})},
              {"text.strings", Tensor::of_text(strings)}};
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
