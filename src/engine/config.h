#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "features/tap.h"

namespace turnout::engine {

// Attention is quadratic in this, and routing needs far less.
inline constexpr int kMaxTokens = 8192;

enum class Family { kBert, kRoberta, kMpnet, kLlama };

struct Config {
  Family family = Family::kBert;
  ModelShape shape;
  std::size_t heads = 0;
  std::size_t key_value_heads = 0;
  std::size_t head_size = 0;
  float norm_epsilon = 0;
  bool attention_bias = true;
  bool mlp_bias = true;
  std::optional<int> start_token;  // the model's beginning-of-text token

  // Encoders
  std::size_t positions = 0;       // rows of the position embedding
  std::size_t first_position = 0;  // the row of a prompt's first token
  std::size_t token_types = 0;

  // Decoders
  double rope_theta = 0;
};

// Reads a config.json. An architecture or a switch that we do not implement is refused by name.
Config parse_config(std::string_view config_json, std::string_view where);

}  // namespace turnout::engine
