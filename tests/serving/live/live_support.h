#pragma once

#include "routing/router/toy_routes.h"
#include "serving/live/live_router.h"
#include "support/support.h"

namespace turnout::test {

inline const serving::Author admin{"admin", true};
inline const serving::Author app{"app", false};
inline constexpr const char* kDigits = "1 2 3 4 4 3 2 1";

inline Router train(const std::vector<Example>& examples, TrainOptions options = {}) {
  if (options.model.empty()) options.model = fixture("models/mpnet");
  return Router::train(examples, options, {1});
}

inline std::vector<Example> usual_and(const std::vector<Example>& more) {
  std::vector<Example> examples = toy_examples(12, 1);
  examples.insert(examples.end(), more.begin(), more.end());
  return examples;
}

inline std::string lines_of(const std::vector<Example>& examples) {
  std::string lines;
  for (const Example& example : examples) {
    lines +=
        R"({"text":")" + example.request.messages[0].content + R"(","label":")" + example.route.value_or("");
    for (const auto& [name, value] : example.fields)
      lines.append(R"(",")").append(name).append(R"(":")").append(value);
    lines += "\"}\n";
  }
  return lines;
}

// All that a user can see of it.
inline std::string all_of(const serving::LiveRouter& shown) {
  const std::shared_ptr<const serving::Snapshot> now = shown.snapshot();
  std::string all =
      now->version + (now->frozen ? " frozen\n" : "\n") + testing::PrintToString(now->switched_off);
  for (const Decision& decision : now->router.route_batch(toy_requests(3, 4), {.explain = true}))
    all += to_json(decision) + "\n";
  for (const serving::EntryState& state : shown.history(0, SIZE_MAX, {}))
    all += state.version + " " + std::to_string(static_cast<int>(state.status)) + state.reason + "\n";
  return all + lines_of(export_dataset(now->router).examples);
}

}  // namespace turnout::test
