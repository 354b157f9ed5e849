// An LLM that settles an ambiguous decision by picking one of its best candidates.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "routing/classifier/classifier.h"
#include "routing/llm/client.h"
#include "routing/llm/route_choice.h"
#include "routing/router/llm_cards.h"
#include "routing/text/choose.h"
#include "turnout/router.h"

namespace turnout::routing {

inline constexpr std::size_t kJudgeShortlist = 5;

struct Ruling {
  Judgement judgement;
  std::optional<JudgeChoice> chosen{};  // if the outcome is kChose
  std::optional<TokenUsage> usage{};
};

// What a judge is asked about one request, and what its reply means. It sends nothing, so the library and the
// gateway each bring their own transport.
class JudgeQuestion {
 public:
  // A candidate without a description is shown by its examples, those among `nearest` first.
  JudgeQuestion(const CardMaker& cards, std::span<const RouteDetails> routes,
                std::span<const RankedRoute> shortlist, std::span<const Neighbour> nearest,
                const Conversation& conversation);
  // About all the candidates of a decision that the router has made.
  static JudgeQuestion about(const Router& router, const Request& request, const Decision& decision);

  // False if every candidate is guarded, since a judge may choose none of those.
  bool is_worth_asking() const;
  const Chat& chat() const { return chat_; }
  Ruling read(const ChatReply& reply) const;

 private:
  RouteChoice choice_;
  Chat chat_;
  std::vector<std::optional<JudgeChoice>> choices_;  // by candidate; none for one that is guarded
};

// Asks over HTTP, and blocks. It serves one call, on one thread. The router outlives it.
class Judge {
 public:
  // Throws a UsageError for an endpoint that is wrongly given.
  Judge(const Router::State& state, const LlmEndpoint& endpoint);

  // `ranked` has the candidates, best first. A call that fails is a ruling too, and throws nothing.
  Ruling ask(const Conversation& conversation, std::span<const RankedRoute> ranked,
             std::span<const Neighbour> nearest);

 private:
  const Router::State& state_;
  LlmClient client_;
  std::optional<CardMaker> cards_;  // made when first needed, since that goes through all the examples
};

}  // namespace turnout::routing
