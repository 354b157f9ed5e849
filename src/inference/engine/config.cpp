#include "inference/engine/config.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"

namespace turnout::inference::engine {
namespace {

// Far above any real model, and low enough that no size or integer sum overflows.
constexpr std::size_t kMaxWidth = 1 << 17;
constexpr std::size_t kMaxCount = 1 << 24;
constexpr std::size_t kMaxLayers = 1024;

bool has(const Json& config, const char* key) {
  return config.contains(key) && !config.at(key).is_null();
}

std::size_t size_of(const Json& config, const char* key, std::size_t max, std::size_t fallback = 0) {
  if (!has(config, key)) {
    if (fallback == 0) fail("'{}' is missing; restore the model's own file", key);
    return fallback;
  }
  const Json& value = config.at(key);
  if (!value.is_number_unsigned() || value == 0 || value > max) {
    fail("'{}' is {}, not a whole number from 1 to {}; restore the model's own file", key,
         excerpt(dump_json(value)), max);
  }
  return value.get<std::size_t>();
}

double positive_of(const Json& config, const char* key, double fallback = 0) {
  if (!has(config, key)) {
    if (fallback == 0) fail("'{}' is missing; restore the model's own file", key);
    return fallback;
  }
  const Json& value = config.at(key);
  if (!value.is_number() || value <= 0) {
    fail("'{}' is {}, not a positive number; restore the model's own file", key, excerpt(dump_json(value)));
  }
  return value.get<double>();
}

bool is_on(const Json& config, const char* key) {
  return has(config, key) && config.at(key) == true;
}

// Refuses any value of a setting but its default, which is the only one that we implement.
void require(const Json& config, const char* key, const Json& supported) {
  if (has(config, key) && config.at(key) != supported) {
    fail("'{}' is {}, and turnout implements only {}; choose another model", key,
         excerpt(dump_json(config.at(key))), dump_json(supported));
  }
}

Family family_of(const Json& config) {
  if (!has(config, "model_type")) fail("'model_type' is missing; use a model saved by transformers");
  const Json& type = config.at("model_type");
  if (type == "bert") return Family::kBert;
  if (type == "roberta" || type == "xlm-roberta") return Family::kRoberta;
  if (type == "mpnet") return Family::kMpnet;
  if (type == "llama") return Family::kLlama;
  if (type == "qwen2") return Family::kQwen2;
  if (type == "qwen3") return Family::kQwen3;
  if (type == "phi3") return Family::kPhi3;
  fail(
      "unknown architecture {}; choose a model of type bert, roberta, xlm-roberta, mpnet, llama, qwen2, "
      "qwen3 or phi3",
      excerpt(dump_json(type)));
}

void read_bert_like(const Json& json, std::size_t hidden, Config& config) {
  if (hidden % config.heads != 0)
    fail("{} heads do not divide a width of {}; restore the model's own file", config.heads, hidden);
  config.block = kBertBlock;
  require(json, "hidden_act", "gelu");
  require(json, "position_embedding_type", "absolute");
  require(json, "is_decoder", false);
  config.norm_epsilon = static_cast<float>(positive_of(json, "layer_norm_eps", 1e-12));
  config.positions = size_of(json, "max_position_embeddings", kMaxCount);
  if (config.family != Family::kBert) {
    require(json, "pad_token_id", 1);
    config.first_position = 2;  // positions count on from the padding token's id
  }
  if (config.family == Family::kMpnet) {
    require(json, "relative_attention_num_buckets", 32);
  } else {
    config.token_types = size_of(json, "type_vocab_size", kMaxCount, 2);
  }
  if (config.positions <= config.first_position) fail("'max_position_embeddings' leaves no room for a token");
  config.shape.max_tokens = static_cast<int>(config.positions - config.first_position);
}

// Frequencies whose wavelength is long against the original context are divided by `factor`, high ones are
// kept, and those between are blended.
void read_llama3_scaling(const Json& scaling, double context, Rope& rope) {
  const double factor = positive_of(scaling, "factor");
  const double low = positive_of(scaling, "low_freq_factor");
  const double high = positive_of(scaling, "high_freq_factor");
  if (high <= low) fail("'high_freq_factor' is not above 'low_freq_factor'; restore the model's own file");
  for (std::size_t pair = 0; pair < rope.factors.size(); ++pair) {
    const double exponent = static_cast<double>(pair) / static_cast<double>(rope.factors.size());
    const double rotations = context / (2 * std::numbers::pi * std::pow(rope.theta, exponent));
    const double kept = std::clamp((rotations - low) / (high - low), 0.0, 1.0);
    rope.factors[pair] = static_cast<float>(1 / (kept + (1 - kept) / factor));
  }
}

// Reads only the short factors, which hold for prompts within the original context.
void read_long_rope(const Json& scaling, double context, double positions, Rope& rope) {
  const Json factors = scaling.value("short_factor", Json());
  if (!factors.is_array() || factors.size() != rope.factors.size() ||
      !std::all_of(factors.begin(), factors.end(), [](const Json& f) { return f.is_number() && f > 0; })) {
    fail("'short_factor' is not {} positive numbers; restore the model's own file", rope.factors.size());
  }
  factors.get_to(rope.factors);
  const double scale = positive_of(scaling, "factor", positions / context);
  const double by_scale = scale > 1 ? std::sqrt(1 + std::log(scale) / std::log(context)) : 1;
  rope.attention_factor = static_cast<float>(positive_of(scaling, "attention_factor", by_scale));
}

// Returns the most tokens for which the result holds. `positions` is the model's own limit.
std::size_t read_rope(const Json& json, std::size_t positions, Config& config) {
  require(json, "rope_interleaved", false);
  Rope& rope = config.rope;
  rope.theta = 10000;
  double share = 1;
  const Json older = json.value("rope_scaling", Json());
  const Json newer = json.value("rope_parameters", Json());
  for (const Json* level : {&json, &older, &newer}) {
    if (config.family != Family::kPhi3) require(*level, "partial_rotary_factor", 1);
    share = positive_of(*level, "partial_rotary_factor", share);
    rope.theta = positive_of(*level, "rope_theta", rope.theta);
  }
  const auto rotated =
      share > 1 ? 0 : static_cast<std::size_t>(static_cast<double>(config.head_size) * share);
  if (rotated == 0 || rotated % 2 != 0) {
    fail(
        "'partial_rotary_factor' is {}, which is not whole pairs of a head of {}; restore the model's own "
        "file",
        share, config.head_size);
  }
  rope.factors.assign(rotated / 2, 1);

  const Json& scaling = older.empty() ? newer : older;
  const char* key = has(scaling, "rope_type") ? "rope_type" : "type";
  if (!has(scaling, key) || scaling.at(key) == "default") return positions;
  const Json& kind = scaling.at(key);
  const char* original = "original_max_position_embeddings";
  const std::size_t context = size_of(has(json, original) ? json : scaling, original, kMaxCount, positions);
  if (kind == "llama3") {
    read_llama3_scaling(scaling, static_cast<double>(context), rope);
    return positions;
  }
  if (kind == "longrope" || kind == "su") {
    read_long_rope(scaling, static_cast<double>(context), static_cast<double>(positions), rope);
    return std::min(context, positions);
  }
  fail("'{}' is {}, and turnout implements only default, llama3 and longrope; choose another model", key,
       excerpt(dump_json(kind)));
}

// Qwen's files name a window whether or not any layer slides.
bool qwen_slides(const Json& json, int layers) {
  if (!is_on(json, "use_sliding_window")) return false;
  if (has(json, "layer_types")) {
    const Json& types = json.at("layer_types");
    return std::any_of(types.begin(), types.end(), [](const Json& type) { return type != "full_attention"; });
  }
  return json.value("max_window_layers", Json(28)) < layers;
}

// A prompt that fits in the window is attended to in full, so we take no longer one.
std::size_t attention_window(const Json& json, const Config& config) {
  if (config.family == Family::kLlama) return kMaxCount;
  if (config.family != Family::kPhi3) {
    if (!qwen_slides(json, config.shape.layers)) return kMaxCount;
    if (!json.contains("sliding_window")) return 4096;
  }
  return size_of(json, "sliding_window", kMaxCount, kMaxCount);
}

void read_llama_like(const Json& json, Config& config) {
  config.block = kLlamaBlock;
  const bool llama = config.family == Family::kLlama;
  const bool qwen3 = config.family == Family::kQwen3;
  const bool phi = config.family == Family::kPhi3;
  require(json, "hidden_act", "silu");
  config.norm_epsilon = static_cast<float>(positive_of(json, "rms_norm_eps", phi ? 1e-5 : 1e-6));
  config.key_value_heads = size_of(json, "num_key_value_heads", config.heads, config.heads);
  config.head_size = size_of(json, "head_dim", kMaxWidth / config.heads, qwen3 ? 128 : config.head_size);
  if (config.heads % config.key_value_heads != 0 || config.head_size % 2 != 0) {
    fail("{} heads of size {} cannot share {} key heads; restore the model's own file", config.heads,
         config.head_size, config.key_value_heads);
  }
  config.head_norm = qwen3;
  config.output_bias = (llama || qwen3) && is_on(json, "attention_bias");
  config.attention_bias = config.output_bias || config.family == Family::kQwen2;
  config.mlp_bias = llama && is_on(json, "mlp_bias");
  const std::size_t positions = size_of(json, "max_position_embeddings", kMaxCount, 2048);
  config.shape.max_tokens =
      static_cast<int>(std::min(read_rope(json, positions, config), attention_window(json, config)));
}

Config read(const Json& json) {
  Config config;
  config.family = family_of(json);
  if (has(json, "quantization_config"))
    fail("the model is already quantised; choose its f32, f16 or bf16 original");
  ModelShape& shape = config.shape;
  shape.layers = static_cast<int>(size_of(json, "num_hidden_layers", kMaxLayers));
  shape.vocabulary = size_of(json, "vocab_size", kMaxCount);
  if (const Json start = json.value("bos_token_id", Json());
      start.is_number_unsigned() && start < shape.vocabulary) {
    config.start_token = start.get<int>();
  }
  const std::size_t hidden = size_of(json, "hidden_size", kMaxWidth);
  const std::size_t inner = size_of(json, "intermediate_size", kMaxWidth);
  config.heads = config.key_value_heads = size_of(json, "num_attention_heads", hidden);
  config.head_size = hidden / config.heads;

  if (config.family == Family::kBert || config.family == Family::kRoberta ||
      config.family == Family::kMpnet) {
    read_bert_like(json, hidden, config);
  } else {
    read_llama_like(json, config);
  }
  shape.decoder = config.block.mask == Mask::kCausal;
  shape.max_tokens = std::min(shape.max_tokens, kMaxTokens);
  const std::size_t keys = config.key_value_heads * config.head_size;
  const std::size_t gate = config.block.mlp == Mlp::kSwiGlu ? inner : 0;
  shape.widths = {hidden, config.heads * config.head_size, keys, keys, hidden, gate, inner, hidden};
  return config;
}

}  // namespace

Config parse_config(std::string_view config_json, std::string_view where) {
  Json json;
  try {
    json = parse_json(config_json, where);
  } catch (const Error& error) {
    fail("{}; restore the model's own file", error.what());
  }
  try {
    return read(json);
  } catch (const Error& error) {
    fail("{}: {}", where, error.what());
  }
}

}  // namespace turnout::inference::engine
