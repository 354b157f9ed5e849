#include "routing/training/traffic_prompts.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <unordered_set>

#include "routing/heads/default/traffic_map.h"

namespace turnout::routing {

std::vector<Prompt> traffic_prompts(const TrainOptions& options, const TrainingSet& set,
                                    Router::State& state) {
  // A labelled request that had shaped the map would fit it better than a new one does, and flatter the
  // scores.
  std::unordered_set<std::int64_t> labelled;
  for (const TrainingSet::Row& row : set.rows) labelled.insert(hash_of(row.example->request));
  for (const Example& example : options.validation) labelled.insert(hash_of(example.request));
  std::map<std::int64_t, const Request*> by_hash;
  for (const Request& request : options.traffic) {
    const std::int64_t hash = hash_of(request);
    if (labelled.contains(hash)) continue;
    by_hash.try_emplace(hash, &request);
    if (by_hash.size() > TrafficMap::kMaxRequests) by_hash.erase(std::prev(by_hash.end()));
  }

  std::vector<Prompt> prompts;
  std::set<std::vector<inference::TokenId>> seen;
  for (const auto& [hash, request] : by_hash) {
    Reading reading = read_request(state.classifier.loaded->model.tokenizer, state.recipe,
                                   Conversation(*request, state.recipe.harness_tags), Extract::kLegible);
    if (!reading.empty && seen.insert(reading.prompt.ids).second)
      prompts.push_back(std::move(reading.prompt));
  }
  if (prompts.size() >= TrafficMap::kMinRequests) return prompts;
  state.info.advice.push_back(
      fmt::format("the traffic was not used: it takes {} different requests that are readable and not yet "
                  "labelled, and has {}",
                  TrafficMap::kMinRequests, prompts.size()));
  return {};
}

}  // namespace turnout::routing
