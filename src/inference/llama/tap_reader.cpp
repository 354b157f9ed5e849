// Names of nodes are no part of llama.cpp's API, and one name may label a product, its bias and its RoPE. So
// a projection is found as the product whose operand is its weight. Only a block's output goes by its name.
#include "inference/llama/tap_reader.h"

#include <ggml-backend.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "inference/kernels/dispatch.h"

namespace turnout::inference::llama {
namespace {

// The buffer never shrinks, since that would cost a pass of zeros when it next grows.
std::span<float> room_in(std::vector<float>& buffer, std::size_t size) {
  if (buffer.size() < size) buffer.resize(size);
  return std::span(buffer).first(size);
}

// One token's projection, scaled and in the checkpoint's order. The converter interleaves the halves of each
// query and key head of a Llama, because llama.cpp's RoPE rotates neighbouring coordinates.
void arrange(const Projection& projection, const float* row, float scale, const float* bias, float* out) {
  const std::size_t half = projection.permuted_head / 2;
  row += projection.first;
  bias += projection.first;
  if (half == 0) {
    for (std::size_t i = 0; i < projection.width; ++i) out[i] = row[i] * scale + bias[i];
    return;
  }
  for (std::size_t start = 0; start < projection.width; start += 2 * half) {
    for (std::size_t i = 0, pair = start; i < half; ++i, pair += 2) {
      out[start + i] = row[pair] * scale + bias[pair];
      out[start + half + i] = row[pair + 1] * scale + bias[pair + 1];
    }
  }
}

}  // namespace

TapReader::End TapReader::decode(llama_context& context, const llama_batch& batch, Pass pass) {
  pass_ = std::move(pass);
  has_read_input_ = false;
  End end;
  try {
    end.status = llama_decode(&context, batch);
  } catch (...) {
    failure_ = std::current_exception();
  }
  pass_ = {};
  end.stopped = std::exchange(stopped_, false);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return end;
}

// Refusing a node ends only the part of the graph that one back end runs. Each later part is therefore asked
// to stop at its first node, and the CPU's aborts the whole.
bool TapReader::on_node(ggml_tensor* node, bool ask, void* self) noexcept {
  auto& reader = *static_cast<TapReader*>(self);
  if (reader.stopped_) return ask;
  const Pass& pass = reader.pass_;
  if (pass.prefill == nullptr || pass.prefill->done()) return !ask;
  try {
    if (ask) return reader.wants(*node);
    reader.read(*node);
    if (!pass.prefill->done() || (pass.should_continue && pass.should_continue())) return true;
  } catch (...) {
    reader.failure_ = std::current_exception();
  }
  reader.stopped_ = true;
  return ask;
}

bool TapReader::should_abort(void* self) noexcept {
  return static_cast<const TapReader*>(self)->stopped_;
}

const Weight* TapReader::weight_of(const ggml_tensor& node) const {
  if (node.op != GGML_OP_MUL_MAT) return nullptr;
  // A copy on another back end is named BACKEND#WEIGHT#NUMBER.
  std::string_view name = ggml_get_name(node.src[0]);
  name.remove_prefix(name.find('#') + 1);
  const auto found = pass_.file->weights.find(name.substr(0, name.find('#')));
  return found == pass_.file->weights.end() ? nullptr : &found->second;
}

// Returns -1 for any other node. Layer 0 is the operand of the first norm, and is kept for the residual sum.
int TapReader::hidden_layer_of(const ggml_tensor& node) const {
  constexpr std::string_view kBlockOutput = "l_out-";
  const std::string_view name = ggml_get_name(&node);
  if (node.op == GGML_OP_RMS_NORM) return has_read_input_ ? -1 : 0;
  if (node.op != GGML_OP_ADD || !name.starts_with(kBlockOutput)) return -1;
  std::uint16_t block = 0;
  const char* const end = name.data() + name.size();
  const auto read = std::from_chars(name.data() + kBlockOutput.size(), end, block);
  return read.ec == std::errc() && read.ptr == end ? block + 1 : -1;
}

bool TapReader::wants(const ggml_tensor& node) const {
  const Weight* weight = weight_of(node);
  if (weight == nullptr) return pass_.prefill->wants(hidden_layer_of(node), TapSite::kHidden);
  return std::ranges::any_of(weight->projections, [&](const Projection& projection) {
    return pass_.prefill->wants(weight->layer, projection.site) ||
           pass_.prefill->wants(weight->layer, projection.site, true);
  });
}

// A host's prompt may go on past the router's.
std::size_t TapReader::wanted_rows() const {
  return std::min(pass_.tokens, pass_.prefill->prompt().pool_end - pass_.first_token);
}

void TapReader::read(const ggml_tensor& node) {
  if (const Weight* weight = weight_of(node)) {
    read_projections(node, *weight);
    return;
  }
  const int layer = hidden_layer_of(node);
  const std::span<const float> rows =
      rows_of(layer == 0 ? *node.src[0] : node, pass_.file->widths.at(TapSite::kHidden), outputs_);
  has_read_input_ = true;
  pass_.prefill->add({layer, TapSite::kHidden, rows, pass_.first_token});
}

void TapReader::read_projections(const ggml_tensor& node, const Weight& weight) {
  const std::span<const float> products = rows_of(node, weight.outputs, outputs_);
  for (const Projection& projection : weight.projections) {
    for (const bool normalised : {false, true}) {
      if (!pass_.prefill->wants(weight.layer, projection.site, normalised)) continue;
      const std::span<const float> inputs =
          normalised ? rows_of(*node.src[1], weight.inputs, inputs_) : std::span<const float>();
      pass_.prefill->add({weight.layer, projection.site, tap_of(weight, projection, products, inputs),
                          pass_.first_token, normalised});
    }
  }
}

// A raw tap wants the bias too. With `inputs` it is normalised, and wants the product alone.
std::span<const float> TapReader::tap_of(const Weight& weight, const Projection& projection,
                                         std::span<const float> products, std::span<const float> inputs) {
  constexpr float kEpsilon = 1e-8F;
  const bool has_bias = inputs.empty() && !weight.bias.empty();
  if (inputs.empty() && !has_bias && projection.permuted_head == 0 && projection.width == weight.outputs)
    return products;
  const float* const bias = has_bias ? weight.bias.data() : room_in(zeros_, weight.outputs).data();
  const float rms = inputs.empty() ? 0 : weight.rms_of(projection);
  const std::size_t tokens = wanted_rows();
  const std::span<float> rows = room_in(rows_, tokens * projection.width);
  for (std::size_t token = 0; token < tokens; ++token) {
    float scale = 1;
    if (!inputs.empty()) {
      const float* input = &inputs[token * weight.inputs];
      const float norm = std::sqrt(kernels::active().dot(input, input, weight.inputs));
      scale = 1 / ((norm + kEpsilon) * (rms + kEpsilon));
    }
    arrange(projection, &products[token * weight.outputs], scale, bias, &rows[token * projection.width]);
  }
  return rows;
}

std::span<const float> TapReader::rows_of(const ggml_tensor& tensor, std::size_t width,
                                          std::vector<float>& buffer) const {
  if (tensor.type != GGML_TYPE_F32 || !ggml_is_contiguous(&tensor) || !std::cmp_equal(tensor.ne[0], width) ||
      !std::cmp_equal(ggml_nrows(&tensor), pass_.tokens)) {
    fail("llama.cpp's node '{}' is not laid out as turnout expects; use a build that docs/prefill.md names",
         ggml_get_name(&tensor));
  }
  const std::size_t size = wanted_rows() * width;
  if (pass_.in_place && tensor.buffer != nullptr && ggml_backend_buffer_is_host(tensor.buffer))
    return {static_cast<const float*>(tensor.data), size};
  const std::span<float> copy = room_in(buffer, size);
  ggml_backend_tensor_get(&tensor, copy.data(), 0, copy.size_bytes());
  return copy;
}

}  // namespace turnout::inference::llama
