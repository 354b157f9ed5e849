#pragma once

#include <vector>

#include "tokenizer/json_view.h"
#include "tokenizer/tokenizer.h"

namespace turnout {

// The ids that go around a single text.
struct Frame {
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;
};

Frame read_post_processor(JsonView processor);

}  // namespace turnout
