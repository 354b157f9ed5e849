#include "inference/model/model.h"

#include <algorithm>

#include "base/fail.h"

namespace turnout::inference {

void Model::check_layer(std::optional<int> layer) const {
  if (layer && (*layer < 0 || *layer > shape.layers)) {
    fail<UsageError>("{} has no layer {}; choose one from 0 to {}", id, *layer, shape.layers);
  }
}

std::size_t Model::token_limit(std::optional<int> wanted, int fallback) const {
  if (wanted && (*wanted < 1 || *wanted > shape.max_tokens)) {
    fail<UsageError>("{} cannot read {} tokens; choose a limit from 1 to {}", id, *wanted, shape.max_tokens);
  }
  return wanted.value_or(std::min(fallback, shape.max_tokens));
}

}  // namespace turnout::inference
