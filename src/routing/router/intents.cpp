// A prompt that asks for several things is cut where its parts are most like the examples.
#include "routing/router/intents.h"

#include <algorithm>

#include <limits>
#include <utility>
#include <vector>

#include "routing/router/text_router.h"
#include "routing/text/clauses.h"
#include "routing/text/courtesies.h"

namespace turnout::routing {
namespace {

// The work grows with both. A longer text is a document, and is not cut.
constexpr std::size_t kMaxClauses = 16;
constexpr std::size_t kMaxBytes = 2000;
constexpr std::size_t kMaxClausesInPart = 4;

// A run of clauses, routed alone.
struct Clause {
  std::size_t begin;
  std::size_t end;
  std::string_view text;
  TextOutcome outcome{};
};

// By their ends, so that each comes after all that could stand before it.
std::vector<Clause> clauses_to_route(std::string_view text) {
  const std::vector<std::string_view> clauses =
      text.size() <= kMaxBytes ? clauses_of(text) : std::vector<std::string_view>();
  std::vector<Clause> parts;
  if (clauses.size() < 2 || clauses.size() > kMaxClauses) return parts;
  for (std::size_t end = 1; end <= clauses.size(); ++end) {
    for (std::size_t begin = 0; begin < end; ++begin) {
      if (end - begin <= kMaxClausesInPart || end - begin == clauses.size())
        parts.push_back({begin, end, {clauses[begin].begin(), clauses[end - 1].end()}});
    }
  }
  return parts;
}

// The parts that cover the text with the best mean fit over its bytes, less a cost for each. A scope score
// tells more than a probability, which saturates, but only the default method's has a known scale.
std::vector<const Clause*> best_cut(std::span<const Clause> parts, bool has_cosines) {
  constexpr float kCostOfPart = 0.05F;
  const std::size_t clauses = parts.back().end;
  std::vector<float> bytes(clauses + 1);  // before each clause, without what joins them
  for (const Clause& part : parts) {
    if (part.end == part.begin + 1)
      bytes[part.end] = bytes[part.begin] + static_cast<float>(part.text.size());
  }
  std::vector<float> best(clauses + 1, std::numeric_limits<float>::lowest());
  std::vector<const Clause*> last(clauses + 1);
  best[0] = 0;
  for (const Clause& part : parts) {
    const Decision& decision = part.outcome.decision;
    const float fit =
        has_cosines ? std::max(part.outcome.scope_score, 0.F) : decision.in_scope * decision.confidence;
    const float total =
        best[part.begin] + fit * (bytes[part.end] - bytes[part.begin]) / bytes[clauses] - kCostOfPart;
    if (last[part.end] != nullptr && total <= best[part.end]) continue;
    best[part.end] = total;
    last[part.end] = &part;
  }

  std::vector<const Clause*> cut;
  for (std::size_t end = clauses; end > 0; end = last[end]->begin) cut.insert(cut.begin(), last[end]);
  return cut;
}

std::vector<Intent> intents_in(std::span<const Clause* const> cut) {
  std::vector<Intent> intents;
  for (const Clause* part : cut) {
    const Decision& decision = part->outcome.decision;
    if (!decision.route) continue;
    const auto known = std::ranges::find(intents, *decision.route, &Intent::route);
    const Intent intent{*decision.route, decision.confidence, std::string(part->text)};
    if (known == intents.end()) {
      intents.push_back(intent);
    } else if (intent.confidence > known->confidence) {
      *known = intent;
    }
  }
  return intents;
}

}  // namespace

void find_intents(const Router::State& state, const inference::Backbone& backbone,
                  std::span<const std::string_view> texts, const RouteOptions& options,
                  std::span<Decision> decisions) {
  std::vector<std::vector<Clause>> parts;
  std::vector<std::string_view> all;
  for (const std::string_view text : texts) {
    for (const Clause& part : parts.emplace_back(
             clauses_to_route(state.recipe.drops_courtesies ? without_courtesies(text) : text)))
      all.push_back(part.text);
  }
  // Parts are compared with one another, so one stage must judge them all.
  const RouteOptions plain{.top_k = 1, .early_exit = false, .allow = options.allow, .deny = options.deny};
  std::vector<TextOutcome> outcomes = TextRouter(state, backbone, plain).decide(all);

  auto outcome = outcomes.begin();
  for (std::size_t i = 0; i < texts.size(); ++i) {
    for (Clause& part : parts[i]) part.outcome = std::move(*outcome++);
    const std::vector<const Clause*> cut = parts[i].empty()
                                               ? std::vector<const Clause*>()
                                               : best_cut(parts[i], state.stages.back().head->keeps_rows());
    std::vector<Intent>& intents =
        decisions[i].intents.emplace(cut.size() > 1 ? intents_in(cut) : std::vector<Intent>());
    if (intents.empty() && decisions[i].route)
      intents.push_back({*decisions[i].route, decisions[i].confidence, std::string(texts[i])});
  }
}

}  // namespace turnout::routing
