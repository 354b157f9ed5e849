#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace turnout::serving::gateway {

// The protocols, as the configuration names them.
enum class Api { kChat, kResponses, kCompletions, kEmbeddings, kMessages };
inline constexpr std::array<std::string_view, 5> kApiNames{"chat", "responses", "completions", "embeddings",
                                                           "messages"};

constexpr std::string_view name_of(Api api) {
  return kApiNames.at(static_cast<std::size_t>(api));
}

}  // namespace turnout::serving::gateway
