#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "inference/backbone/tap.h"

namespace turnout::inference::engine {

// Attention is quadratic in this, and routing needs far less.
inline constexpr int kMaxTokens = 8192;

enum class Family { kBert, kRoberta, kMpnet, kLlama, kQwen2, kQwen3, kPhi3 };

// RoPE turns the first 2 * slowdowns.size() coordinates of a head, and leaves any others.
struct Rope {
  double theta = 0;
  std::vector<float> slowdowns;  // what each pair's frequency is divided by
  float magnitude = 1;           // of the cosines and sines
};

struct Config {
  Family family = Family::kBert;
  ModelShape shape;
  std::size_t heads = 0;
  std::size_t key_value_heads = 0;
  std::size_t head_size = 0;
  float norm_epsilon = 0;
  bool attention_bias = true;  // of the query, key and value
  bool output_bias = true;
  bool mlp_bias = true;
  std::optional<int> start_token;  // the model's beginning-of-text token

  // Encoders
  std::size_t positions = 0;       // rows of the position embedding
  std::size_t first_position = 0;  // the row of a prompt's first token
  std::size_t token_types = 0;

  // Decoders
  Rope rope;
  bool head_norm = false;  // an RMS norm on each query and key head, before RoPE
};

// Reads a config.json. An architecture or a switch that we do not implement is refused by name.
Config parse_config(std::string_view config_json, std::string_view where);

}  // namespace turnout::inference::engine
