#pragma once

#include <vector>

#include "inference/tokenizer/json_view.h"
#include "inference/tokenizer/tokenizer.h"

namespace turnout::inference {

// The ids that go around a single text.
struct Frame {
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;
};

Frame read_post_processor(JsonView processor);

}  // namespace turnout::inference
