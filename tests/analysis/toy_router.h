#pragma once

#include <random>
#include <vector>

#include "routing/router/toy_routes.h"
#include "support/support.h"

namespace turnout::analysis {

inline const Router& toy_router() {
  static const Router router =
      Router::train(test::toy_examples(10, 1), {.model = test::fixture("models/bert")});
  return router;
}

inline std::vector<Example> toy_route(const char* characters, const char* route, int count) {
  std::mt19937 random(5);
  std::vector<Example> examples(count);
  for (Example& example : examples) example = {test::toy_text(characters, random), route};
  return examples;
}

}  // namespace turnout::analysis
