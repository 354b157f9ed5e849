#include "engine/config.h"

#include <algorithm>
#include <string>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"

namespace turnout::engine {
namespace {

// Far above any real model, and low enough that no size or integer sum overflows.
constexpr std::size_t kMaxWidth = 1 << 17;
constexpr std::size_t kMaxCount = 1 << 24;
constexpr std::size_t kMaxLayers = 1024;

bool has(const Json& config, const char* key) {
  return config.contains(key) && !config.at(key).is_null();
}

std::size_t size_of(const Json& config, const char* key, std::size_t most, std::size_t fallback = 0) {
  if (!has(config, key)) {
    if (fallback == 0) fail("'{}' is missing; restore the model's own file", key);
    return fallback;
  }
  const Json& value = config.at(key);
  if (!value.is_number_unsigned() || value == 0 || value > most) {
    fail("'{}' is {}, not a whole number from 1 to {}; restore the model's own file", key,
         excerpt(dump_json(value)), most);
  }
  return value.get<std::size_t>();
}

double positive_of(const Json& config, const char* key, double fallback) {
  if (!has(config, key)) return fallback;
  const Json& value = config.at(key);
  if (!value.is_number() || value <= 0) {
    fail("'{}' is {}, not a positive number; restore the model's own file", key, excerpt(dump_json(value)));
  }
  return value.get<double>();
}

// For a switch of which we implement one position, the default.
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
  fail("unknown architecture {}; choose a model of type bert, roberta, xlm-roberta, mpnet or llama",
       excerpt(dump_json(type)));
}

void read_encoder(const Json& json, Config& config) {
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

void read_decoder(const Json& json, Config& config) {
  require(json, "hidden_act", "silu");
  require(json, "rope_interleaved", false);
  require(json, "partial_rotary_factor", 1);
  config.rope_theta = positive_of(json, "rope_theta", 10000);
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    if (!has(json, key)) continue;
    require(json.at(key), "rope_type", "default");
    require(json.at(key), "type", "default");
    require(json.at(key), "partial_rotary_factor", 1);
    config.rope_theta = positive_of(json.at(key), "rope_theta", config.rope_theta);
  }
  config.norm_epsilon = static_cast<float>(positive_of(json, "rms_norm_eps", 1e-6));
  config.key_value_heads = size_of(json, "num_key_value_heads", config.heads, config.heads);
  config.head_size = size_of(json, "head_dim", kMaxWidth / config.heads, config.head_size);
  config.attention_bias = has(json, "attention_bias") && json.at("attention_bias") == true;
  config.mlp_bias = has(json, "mlp_bias") && json.at("mlp_bias") == true;
  config.shape.max_tokens = static_cast<int>(size_of(json, "max_position_embeddings", kMaxCount, 2048));
  if (config.heads % config.key_value_heads != 0 || config.head_size % 2 != 0) {
    fail("{} heads of size {} cannot share {} key heads; restore the model's own file", config.heads,
         config.head_size, config.key_value_heads);
  }
}

Config read(const Json& json) {
  Config config;
  config.family = family_of(json);
  if (has(json, "quantization_config"))
    fail("the model is already quantised; choose its f32, f16 or bf16 original");
  ModelShape& shape = config.shape;
  shape.decoder = config.family == Family::kLlama;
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

  if (shape.decoder) {
    read_decoder(json, config);
  } else if (hidden % config.heads == 0) {
    read_encoder(json, config);
  } else {
    fail("{} heads do not divide a width of {}; restore the model's own file", config.heads, hidden);
  }
  shape.max_tokens = std::min(shape.max_tokens, kMaxTokens);
  const std::size_t keys = config.key_value_heads * config.head_size;
  shape.widths = {hidden, config.heads * config.head_size, keys,  keys,
                  hidden, shape.decoder ? inner : 0,       inner, hidden};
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

}  // namespace turnout::engine
