#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "inference/backbone/backbone.h"
#include "inference/tokenizer/tokenizer.h"
#include "routing/text/conversation.h"
#include "routing/text/legibility.h"
#include "routing/text/spelling.h"
#include "turnout/request.h"

namespace turnout::routing {

// How a request becomes a prompt. A router stores this, so that it reads text as it did in training.
struct InputRecipe {
  std::vector<inference::TokenId> prefix;
  std::vector<inference::TokenId> suffix;
  bool pool_affixes = true;    // whether taps pool the prefix and suffix along with the text
  std::size_t max_tokens = 0;  // the prefix and suffix included; more than their number
  // Whether a long text is read at both ends, half the tokens each, or at its head alone.
  bool reads_tail = false;
  bool drops_courtesies = false;
  bool tries_ends = false;                    // whether the short_ends() of a text are also routed alone
  std::shared_ptr<const Lexicon> spelling{};  // null: words are read as typed
  bool reads_history = false;  // whether an example with earlier turns is read by read_conversation()
  std::vector<std::string> harness_tags = usual_harness_tags();
  Legibility legibility = Legibility::kAny;
};

struct Reading {
  inference::Prompt prompt;
  bool truncated = false;
  bool empty = false;  // the text gave no tokens or too few legible ones, and the prompt is only the affixes
  bool has_illegible = false;  // the prompt lacks something illegible, so it may be another text's too
};

// A request is read by its legible part, and an example whole. So no request has an example's illegible
// tokens, and none is drawn to it or taken for it because of them.
enum class Extract { kWhole, kLegible };

// The text with the tokenizer's own special tokens, all of it pooled.
InputRecipe plain_recipe(const inference::Tokenizer& tokenizer, std::size_t max_tokens);

// The last user message as it was written, or nothing.
std::string_view text_of(const Request& request);

// The parts of a text that can reach the model, without its courtesies if the recipe drops them.
struct Ends {
  std::string_view head;
  std::string_view tail;  // empty if the head is all of it, or the recipe does not read tails
  bool whole = true;
};

Ends ends_of(const InputRecipe& recipe, std::string_view text);

// The time taken depends on max_tokens, not on the length of the text.
Reading read_text(const inference::Tokenizer& tokenizer, const InputRecipe& recipe, std::string_view text,
                  Extract extract = Extract::kWhole);

// Routers record this, as they do kCourtesiesVersion.
inline constexpr int kHistoryVersion = 1;
inline constexpr std::size_t kEarlierTurnsRead = 6;

// The last turn after a little of each of the turns before it. The model sees them all, which tells it the
// subject, and the pool takes the last three, which tell what is wanted now.
Reading read_conversation(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                          const Conversation& conversation, Extract extract = Extract::kWhole);

// The one prompt that stands for a whole request, as an example or in a Prefill.
Reading read_request(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                     const Request& request);
Reading read_request(const inference::Tokenizer& tokenizer, const InputRecipe& recipe,
                     const Conversation& conversation, Extract extract = Extract::kWhole);

}  // namespace turnout::routing
