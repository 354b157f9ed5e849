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

enum class Mask { kNone, kCausal };
enum class Positions { kLearned, kRope };
enum class NormKind { kLayerNorm, kRmsNorm };
enum class NormPlace { kPre, kPost };  // on a sublayer's input, or on its sum with the residual
enum class Mlp { kGelu, kSwiGlu };

// The parts that every block of a model is made of.
struct Block {
  Mask mask;
  Positions positions;
  NormKind norm;
  NormPlace norm_place;
  Mlp mlp;
};

inline constexpr Block kBertBlock{Mask::kNone, Positions::kLearned, NormKind::kLayerNorm, NormPlace::kPost,
                                  Mlp::kGelu};
inline constexpr Block kLlamaBlock{Mask::kCausal, Positions::kRope, NormKind::kRmsNorm, NormPlace::kPre,
                                   Mlp::kSwiGlu};

// RoPE rotates the first 2 * factors.size() coordinates of a head, and leaves any others.
struct Rope {
  double theta = 0;
  std::vector<float> factors;  // what each pair's frequency is divided by
  float attention_factor = 1;  // what the cosines and sines are multiplied by
};

struct Config {
  Family family = Family::kBert;
  Block block = kBertBlock;
  ModelShape shape;
  std::size_t heads = 0;
  std::size_t key_value_heads = 0;
  std::size_t head_size = 0;
  float norm_epsilon = 0;
  bool attention_bias = true;  // of the query, key and value
  bool output_bias = true;
  bool mlp_bias = true;
  std::optional<int> start_token;  // the model's beginning-of-text token

  // With learned positions
  std::size_t positions = 0;       // rows of the position embedding
  std::size_t first_position = 0;  // the row of a prompt's first token
  std::size_t token_types = 0;

  // With RoPE
  Rope rope;
  bool head_norm = false;  // an RMS norm on each query and key head, before RoPE
};

// Reads a config.json. An architecture or a switch that we do not implement is refused by name.
Config parse_config(std::string_view config_json, std::string_view where);

}  // namespace turnout::inference::engine
