#pragma once

#include "base/utf8.h"
#include "serving/api/refusal.h"

namespace turnout::serving::gateway {

inline api::Refusal store_is_down() {
  return {503, "store_unavailable", "",
          "the store that says which upstream holds this cannot be read; try again"};
}

inline api::Refusal no_such_model(std::string_view model) {
  return {404, "model_not_found", "model",
          fmt::format("model: there is none named '{}'; /v1/models lists them", excerpt(model))};
}

}  // namespace turnout::serving::gateway
