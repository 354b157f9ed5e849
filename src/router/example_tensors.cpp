#include "router/example_tensors.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace turnout {

TensorMap example_tensors(std::span<const Example> examples, const std::vector<std::string>& routes) {
  std::vector<std::int64_t> ids(examples.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<std::int32_t> route_ids;
  std::vector<std::int64_t> message_ends;
  std::vector<std::int64_t> string_ends;
  std::string strings;
  for (const Example& example : examples) {
    const auto route =
        example.route ? std::lower_bound(routes.begin(), routes.end(), *example.route) - routes.begin() : -1;
    route_ids.push_back(static_cast<std::int32_t>(route));
    for (const Message& message : example.request.messages) {
      string_ends.push_back(std::ssize(strings += message.role));
      string_ends.push_back(std::ssize(strings += message.content));
    }
    message_ends.push_back(std::ssize(string_ends) / 2);
  }
  return {{"id", Tensor::of(ids, {ids.size()})},
          {"route", Tensor::of(route_ids, {route_ids.size()})},
          {"text.message_ends", Tensor::of(message_ends, {message_ends.size()})},
          {"text.string_ends", Tensor::of(string_ends, {string_ends.size() / 2, 2})},
          {"text.strings", Tensor::of_text(strings)}};
}

TensorMap without_texts(const TensorMap& examples) {
  TensorMap kept = examples;
  std::erase_if(kept, [](const auto& entry) { return entry.first.starts_with("text."); });
  return kept;
}

}  // namespace turnout
