#include "analysis/traffic/groups.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>

#include "routing/text/recipe.h"

namespace turnout::analysis {

std::vector<Rows> groups_of(std::span<const Wording> wordings, const routing::Matrix& vectors,
                            float unrelated, ThreadPool& pool) {
  // The mean cosine that holds a group together, as a share of the way from that of unrelated texts to 1.
  constexpr float kMinSimilarity = 0.35F;
  // Among more requests, more are alike by chance: 3 up to 127 of them, and 7 from 1,024.
  const std::size_t min_size = 3 + std::min<std::size_t>(std::bit_width(wordings.size() / 128), 4);
  const auto requests_in = [&](const Rows& members) {
    std::size_t requests = 0;
    for (const std::size_t member : members) requests += wordings[member].count;
    return requests;
  };
  std::vector<Rows> groups = cluster(routing::multiply(vectors, vectors.transposed(), pool),
                                     unrelated + kMinSimilarity * (1 - unrelated));
  // A few wordings are enough if they are asked again and again.
  std::erase_if(groups, [&](const Rows& members) {
    return members.size() < min_size && requests_in(members) < 3 * min_size;
  });
  std::ranges::stable_sort(groups, std::greater(), requests_in);
  return groups;
}

ProposedRoute proposal_of(std::span<const Wording> wordings, const Rows& members) {
  ProposedRoute proposal;
  std::map<std::string_view, std::size_t> votes;
  for (const std::size_t member : members) {
    const Wording& wording = wordings[member];
    proposal.requests += wording.count;
    proposal.texts.emplace_back(routing::text_of(*wording.request));
    votes[wording.nearest_route] += wording.count;
  }
  proposal.nearest_route =
      std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  return proposal;
}

}  // namespace turnout::analysis
