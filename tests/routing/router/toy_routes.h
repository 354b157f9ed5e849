// The fixture models have random weights, so these routes differ in their characters.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "turnout/examples.h"

namespace turnout::test {

inline std::string toy_text(std::string_view characters, std::mt19937& random) {
  std::string text(1, characters[random() % characters.size()]);
  for (auto words = 6 + random() % 6; words > 0; --words)
    text += {' ', characters[random() % characters.size()]};
  return text;
}

inline std::vector<Example> toy_examples(int per_route, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Example> examples;
  for (int i = 0; i < per_route; ++i) {
    examples.push_back({toy_text("1234", random), "digits"});
    examples.push_back({toy_text("bcdf", random), "letters"});
    examples.push_back({toy_text("!?,;", random), "marks"});
  }
  return examples;
}

inline std::vector<Request> toy_requests(int per_route, unsigned seed) {
  std::vector<Request> requests;
  for (const Example& example : toy_examples(per_route, seed)) requests.push_back(example.request);
  return requests;
}

}  // namespace turnout::test
