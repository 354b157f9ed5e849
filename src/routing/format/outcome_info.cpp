#include "routing/format/outcome_info.h"

#include <algorithm>

#include "base/fail.h"

namespace turnout::routing {

OrderedJson json_of_model(const ModelSummary& model) {
  return {{"model", model.model},
          {"outcomes", model.outcomes},
          {"quality", model.quality},
          {"cost", model.cost},
          {"share", model.share}};
}

OrderedJson json_of_outcomes(const OutcomeInfo& info) {
  return {{"quality", info.quality},
          {"best_model", info.best_model},
          {"kept", info.kept},
          {"kept_low", info.kept_low},
          {"kept_high", info.kept_high},
          {"saving", info.saving},
          {"models", json_array(info.models, json_of_model)}};
}

OutcomeInfo outcomes_from(const Json& json, std::span<const std::string> routes) {
  OutcomeInfo info{json.at("quality"),   json.at("best_model"), {}, json.at("kept"), json.at("kept_low"),
                   json.at("kept_high"), json.at("saving")};
  for (const Json& model : json.at("models")) {
    info.models.push_back(
        {model.at("model"), model.at("outcomes"), model.at("quality"), model.at("cost"), model.at("share")});
  }
  if (!std::ranges::equal(info.models, routes, {}, &ModelSummary::model) ||
      std::ranges::count(routes, info.best_model) == 0 || info.quality <= 0 || info.quality > 1)
    fail("its summary of outcomes does not fit its routes");
  return info;
}

}  // namespace turnout::routing
