#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "routing/router/decider.h"

namespace turnout::routing {

// A decision, and what the stage that made it knew besides.
struct TextOutcome {
  Decision decision;
  float scope_score = 0;           // on that stage's own scale
  bool is_exact_match = false;     // the prompt is one that was learned
  bool like_conversation = false;  // its nearest example has earlier turns
};

// Whether TextRouter reads parts of the text too.
bool has_parts(const InputRecipe& recipe, std::string_view text);

// Decides texts one by one, knowing nothing of what was said before. Its arguments outlive it.
class TextRouter {
 public:
  TextRouter(const Router::State& state, const inference::Backbone& backbone, const RouteOptions& options)
      : state_(state), backbone_(backbone), options_(options), decider_(state, options) {}

  const Router::State& state() const { return state_; }
  const Decider& decider() const { return decider_; }

  // A long text's ends, and a text without its formulas, are tried too.
  std::vector<TextOutcome> decide(std::span<const std::string_view> texts) const;
  // Each conversation as one prompt.
  std::vector<TextOutcome> decide(std::span<const Conversation* const> conversations) const;

 private:
  // `read(i)` gives the i-th Reading, on any thread.
  template <typename Read>
  std::vector<TextOutcome> decide_readings(std::size_t count, const Read& read) const;

  const Router::State& state_;
  const inference::Backbone& backbone_;
  const RouteOptions& options_;
  Decider decider_;
};

}  // namespace turnout::routing
