// Texts that ask and texts that decline, from which a router learns to tell the two apart.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "inference/backbone/backbone.h"
#include "inference/tokenizer/tokenizer.h"

namespace turnout::routing {

struct StanceText {
  std::string text;
  bool declines;
};

// "Don't delete it", and not "don't forget to delete it".
bool opens_as_refusal(std::string_view text);

// Everyday requests, to put in frames in place of examples.
std::span<const char* const> stock_requests();
// Texts of many fields and forms that all ask, to be read as they are.
std::span<const char* const> stock_traffic();

// The first short examples in frames of both kinds, and some whole sentences. None if no example is short:
// a router of documents has no requests to decline.
std::vector<StanceText> stance_texts(std::span<const std::string_view> examples);

// The tokens that the declining texts have much more often than the examples' prompts do.
std::vector<std::int32_t> declining_cues(const inference::Tokenizer& tokenizer,
                                         std::span<const inference::Prompt> examples);

}  // namespace turnout::routing
