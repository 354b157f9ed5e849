#include "inference/engine/checkpoint.h"

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::inference::engine {
namespace {

constexpr TensorNames kBertNames{
    .wrapper = "bert.",
    .words = "embeddings.word_embeddings",
    .positions = "embeddings.position_embeddings",
    .token_types = "embeddings.token_type_embeddings",
    .embedding_norm = "embeddings.LayerNorm",
    .layer = "encoder.layer.",
    .projections = {"", "attention.self.query", "attention.self.key", "attention.self.value",
                    "attention.output.dense", "", "intermediate.dense", "output.dense"},
    .attention_norm = "attention.output.LayerNorm",
    .mlp_norm = "output.LayerNorm"};

constexpr TensorNames kMpnetNames{
    .wrapper = "mpnet.",
    .words = "embeddings.word_embeddings",
    .positions = "embeddings.position_embeddings",
    .embedding_norm = "embeddings.LayerNorm",
    .offset_bias = "encoder.relative_attention_bias",
    .layer = "encoder.layer.",
    .projections = {"", "attention.attn.q", "attention.attn.k", "attention.attn.v", "attention.attn.o", "",
                    "intermediate.dense", "output.dense"},
    .attention_norm = "attention.LayerNorm",
    .mlp_norm = "output.LayerNorm"};

constexpr TensorNames kLlamaNames{
    .wrapper = "model.",
    .words = "embed_tokens",
    .layer = "layers.",
    .projections = {"", "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj",
                    "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"},
    .attention_norm = "input_layernorm",
    .mlp_norm = "post_attention_layernorm"};

}  // namespace

TensorNames tensor_names(Family family) {
  if (family == Family::kMpnet) return kMpnetNames;
  TensorNames names = family == Family::kBert || family == Family::kRoberta ? kBertNames : kLlamaNames;
  if (family == Family::kRoberta) names.wrapper = "roberta.";
  if (family == Family::kQwen3) {
    names.query_norm = "self_attn.q_norm";
    names.key_norm = "self_attn.k_norm";
  }
  if (family == Family::kPhi3) {
    names.projections = {"",
                         "self_attn.qkv_proj",
                         "self_attn.qkv_proj",
                         "self_attn.qkv_proj",
                         "self_attn.o_proj",
                         "mlp.gate_up_proj",
                         "mlp.gate_up_proj",
                         "mlp.down_proj"};
  }
  return names;
}

std::string Checkpoint::in_layer(int layer, std::string_view part) const {
  return fmt::format("{}{}.{}", names_.layer, layer - 1, part);
}

Tensor Checkpoint::find(std::string_view module, std::string_view suffix, std::string_view old_suffix,
                        const Shape& shape) {
  for (const std::string_view wrapper : {std::string_view(), names_.wrapper}) {
    for (const std::string_view ending : {suffix, old_suffix}) {
      const auto found = files_.tensors.find(fmt::format("{}{}.{}", wrapper, module, ending));
      if (found == files_.tensors.end()) continue;
      const auto& [name, tensor] = *found;
      if (!tensor.is_float()) {
        fail("{}: the tensor '{}' is {}; use weights in F32, F16 or BF16", files_.folder, name,
             excerpt(tensor.dtype));
      }
      if (tensor.shape != shape) {
        fail("{}: the tensor '{}' is {}, but config.json says {}; restore the model's own files",
             files_.folder, name, to_string(tensor.shape), to_string(shape));
      }
      return used_[name] = tensor;
    }
  }
  fail("{}: the weights lack the tensor '{}.{}'; restore the model's own files", files_.folder, module,
       suffix);
}

}  // namespace turnout::inference::engine
