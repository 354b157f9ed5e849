#include "inference/llama/gguf_file.h"

#include <ggml-cpp.h>
#include <gguf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/llama/quiet_log.h"

namespace turnout::inference::llama {
namespace {

constexpr std::array<std::string_view, 4> kArchitectures{"llama", "qwen2", "qwen3", "phi3"};
constexpr std::array<std::string_view, 4> kNorms{"attn_norm.weight", "ffn_norm.weight", "attn_q_norm.weight",
                                                 "attn_k_norm.weight"};
constexpr std::array<std::pair<std::string_view, TapSite>, 7> kModules{{{"attn_q", TapSite::kQuery},
                                                                        {"attn_k", TapSite::kKey},
                                                                        {"attn_v", TapSite::kValue},
                                                                        {"attn_output", TapSite::kOutput},
                                                                        {"ffn_gate", TapSite::kGate},
                                                                        {"ffn_up", TapSite::kUp},
                                                                        {"ffn_down", TapSite::kDown}}};
constexpr std::string_view kBlock = "blk.";
constexpr std::string_view kRemedy = "download or convert it again";

void read_row(ggml_type type, const void* bytes, std::vector<float>& row) {
  if (type == GGML_TYPE_F32) {
    std::memcpy(row.data(), bytes, row.size() * sizeof(float));
  } else if (const ggml_to_float_t to_float = ggml_get_type_traits(type)->to_float) {
    to_float(bytes, row.data(), std::ssize(row));
  } else {
    fail("weights of the type {} cannot be read; choose another quantisation", ggml_type_name(type));
  }
}

// Reads the metadata and the list of tensors. The caller adds the file's name to its errors.
class Header {
 public:
  Header(const std::filesystem::path& path, std::string_view bytes) : bytes_(bytes) {
    if (!bytes.starts_with(GGUF_MAGIC)) fail("is not a GGUF file; {}", kRemedy);
    const QuietLog log;
    ggml_context* tensors = nullptr;
    file_.reset(gguf_init_from_file(path.c_str(), {.no_alloc = true, .ctx = &tensors}));
    if (!file_) fail("is damaged ({}); {}", log.error(), kRemedy);
    tensors_.reset(tensors);
    architecture = text("general.architecture");
  }

  std::string text(const std::string& key) const {
    const std::int64_t id = find(key, GGUF_TYPE_STRING);
    return id < 0 ? "" : repair_utf8(gguf_get_val_str(file_.get(), id));
  }

  std::uint32_t count(const std::string& key) const {
    if (const std::int64_t id = find(key, GGUF_TYPE_UINT16); id >= 0)
      return gguf_get_val_u16(file_.get(), id);
    const std::int64_t id = find(key, GGUF_TYPE_UINT32);
    return id < 0 ? 0 : gguf_get_val_u32(file_.get(), id);
  }

  std::vector<std::string_view> names() const {
    std::vector<std::string_view> all(gguf_get_n_tensors(file_.get()));
    for (std::int64_t id = 0; id < std::ssize(all); ++id) all[id] = gguf_get_tensor_name(file_.get(), id);
    return all;
  }

  std::size_t tensor_bytes() const {
    std::size_t sum = 0;
    for (std::int64_t id = 0; id < gguf_get_n_tensors(file_.get()); ++id)
      sum += gguf_get_tensor_size(file_.get(), id);
    return sum;
  }

  bool has(const std::string& name) const { return gguf_find_tensor(file_.get(), name.c_str()) >= 0; }

  Weight weight(const std::string& name) const {
    const std::int64_t id = gguf_find_tensor(file_.get(), name.c_str());
    if (id < 0) fail("lacks the tensor {}; {}", excerpt(name), kRemedy);
    const ggml_tensor* tensor = ggml_get_tensor(tensors_.get(), name.c_str());
    const std::size_t offset = gguf_get_data_offset(file_.get()) + gguf_get_tensor_offset(file_.get(), id);
    if (offset > bytes_.size() || ggml_nbytes(tensor) > bytes_.size() - offset)
      fail("is cut off; {}", kRemedy);
    if (ggml_nelements(tensor) == 0) fail("its tensor {} is empty; {}", excerpt(name), kRemedy);
    Weight found;
    found.type = tensor->type;
    found.inputs = static_cast<std::size_t>(tensor->ne[0]);
    found.outputs = static_cast<std::size_t>(tensor->ne[1]);
    found.bytes = bytes_.substr(offset, ggml_nbytes(tensor));
    return found;
  }

  std::string architecture;

 private:
  std::int64_t find(const std::string& key, gguf_type type) const {
    const std::int64_t id = gguf_find_key(file_.get(), key.c_str());
    return id >= 0 && gguf_get_kv_type(file_.get(), id) == type ? id : -1;
  }

  std::string_view bytes_;
  gguf_context_ptr file_;
  ggml_context_ptr tensors_;
};

// Returns none for a module that we do not know.
std::vector<Projection> projections_of(const Header& header, std::string_view module, std::size_t outputs) {
  const std::size_t queries = header.weight("blk.0.attn_output.weight").inputs;
  if (header.architecture == "phi3" && module == "attn_qkv" && outputs > queries) {
    const std::size_t keys = (outputs - queries) / 2;
    return {{TapSite::kQuery, 0, queries},
            {TapSite::kKey, queries, keys},
            {TapSite::kValue, queries + keys, keys}};
  }
  if (header.architecture == "phi3" && module == "ffn_up")
    return {{TapSite::kGate, 0, outputs / 2}, {TapSite::kUp, outputs / 2, outputs / 2}};
  const auto* known = std::ranges::find(kModules, module, &decltype(kModules)::value_type::first);
  if (known == kModules.end()) return {};
  Projection projection{known->second, 0, outputs};
  if (header.architecture == "llama" &&
      (projection.site == TapSite::kQuery || projection.site == TapSite::kKey)) {
    const std::size_t heads = header.count("llama.attention.head_count");
    const std::size_t head = heads > 0 ? queries / heads : 0;
    if (head == 0 || head % 2 != 0 || outputs % head != 0)
      fail("its heads do not fit its weights; {}", kRemedy);
    projection.permuted_head = head;
  }
  return {projection};
}

void add_tensor(const Header& header, std::string_view name, GgufFile& file) {
  std::uint16_t block = 0;
  const auto [rest, error] = std::from_chars(name.data() + kBlock.size(), name.data() + name.size(), block);
  const std::string_view part = name.substr(std::min<std::size_t>(rest - name.data() + 1, name.size()));
  if (std::ranges::find(kNorms, part) != kNorms.end()) return;
  const std::string stem(name.substr(0, name.rfind('.')));
  if (name.ends_with(".bias") && header.has(stem + ".weight")) return;
  Weight weight = header.weight(std::string(name));
  if (error == std::errc() && part.ends_with(".weight"))
    weight.projections = projections_of(header, part.substr(0, part.rfind('.')), weight.outputs);
  if (weight.projections.empty())
    fail("has the tensor {}, of a kind of block that turnout does not know; choose a dense model",
         excerpt(name));
  weight.layer = block + 1;
  if (header.has(stem + ".bias")) {
    const Weight bias = header.weight(stem + ".bias");
    if (bias.inputs != weight.outputs) fail("the bias of {} does not fit it; {}", excerpt(name), kRemedy);
    weight.bias.resize(bias.inputs);
    read_row(bias.type, &bias.bytes.front(), weight.bias);
  }
  for (const Projection& projection : weight.projections) {
    if (file.widths.try_emplace(projection.site, projection.width).first->second != projection.width)
      fail("its blocks differ in width, at {}; choose a model whose blocks are alike", excerpt(name));
  }
  file.weights.emplace(name, std::move(weight));
}

}  // namespace

float Weight::rms_of(const Projection& projection) const {
  const std::atomic_ref rms(projection.rms);
  if (rms > 0) return rms;
  const std::size_t row_bytes = ggml_row_size(type, static_cast<std::int64_t>(inputs));
  std::vector<float> row(inputs);
  double squares = 0;
  for (std::size_t i = projection.first; i < projection.first + projection.width; ++i) {
    read_row(type, &bytes[i * row_bytes], row);
    for (const double value : row) squares += value * value;
  }
  return rms = static_cast<float>(std::sqrt(squares / static_cast<double>(projection.width * inputs)));
}

GgufFile::GgufFile(const std::filesystem::path& path) : mapping(path) {
  try {
    const Header header(path, mapping.bytes());
    if (header.count("split.count") > 1)
      fail("is one of several parts; join them with llama-gguf-split --merge");
    if (std::ranges::find(kArchitectures, header.architecture) == kArchitectures.end()) {
      fail(
          "its architecture is '{}'; choose a model of llama, qwen2, qwen3 or phi3, whose activations "
          "turnout can find",
          excerpt(header.architecture));
    }
    name = header.text("general.name");
    tensor_bytes = header.tensor_bytes();
    if (header.has("rope_factors_long.weight")) {
      const std::uint32_t context =
          header.count(header.architecture + ".rope.scaling.original_context_length");
      if (context > 0 && context <= INT32_MAX) short_context = static_cast<int>(context);
    }
    widths[TapSite::kHidden] = header.weight("token_embd.weight").inputs;
    for (const std::string_view tensor : header.names()) {
      if (tensor.starts_with(kBlock)) add_tensor(header, tensor, *this);
    }
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace turnout::inference::llama
