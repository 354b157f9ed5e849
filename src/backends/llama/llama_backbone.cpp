#include "backends/llama/llama_backbone.h"

#include <llama-cpp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <numeric>

#include "backends/llama/gguf_file.h"
#include "backends/llama/quiet_log.h"
#include "backends/llama/tap_reader.h"
#include "base/cpu_count.h"
#include "base/fail.h"
#include "base/utf8.h"
#include "hub/file_hash.h"

namespace turnout::llama {
namespace {

constexpr std::size_t kLeastContext = 256;

int gpu_layers() {
  const char* const variable = std::getenv("TURNOUT_GPU_LAYERS");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return 0;
  int layers = -1;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), layers);
  if (text != "all" && (read.ptr != text.data() + text.size() || layers < 0))
    fail<UsageError>("TURNOUT_GPU_LAYERS is '{}'; set it to a number of layers, or all", excerpt(text));
  return layers;
}

llama_model_ptr load_model(const std::filesystem::path& path) {
  const QuietLog log;
  static std::once_flag once;
  std::call_once(once, [] {
    llama_backend_init();
    if (ggml_backend_reg_count() == 0) ggml_backend_load_all();
  });
  llama_model_params options = llama_model_default_params();
  options.n_gpu_layers = gpu_layers();
  // With no layer there, llama.cpp would still send a long prompt's products to a GPU.
  static std::array<ggml_backend_dev_t, 1> no_devices{};
  if (options.n_gpu_layers == 0) {
    options.devices = no_devices.data();
  } else if (!llama_supports_gpu_offload()) {
    fail(
        "TURNOUT_GPU_LAYERS is set, but llama.cpp finds no GPU; unset it, or use a build with your GPU's "
        "back end");
  }
  llama_model_ptr model(llama_model_load_from_file(path.c_str(), options));
  if (!model)
    fail("{}: llama.cpp cannot load it ({}); download or convert it again", path.string(), log.error());
  if (llama_vocab_type(llama_model_get_vocab(model.get())) == LLAMA_VOCAB_TYPE_NONE)
    fail("{}: has no vocabulary; convert the model with its tokenizer", path.string());
  return model;
}

// "q8_0" of "llama 135M Q8_0", and "f32" of "llama 135M all F32".
std::string number_type_of(const llama_model& model) {
  std::array<char, 128> description{};
  llama_model_desc(&model, description.data(), description.size());
  const std::vector<std::string_view> words = split(description.data(), ' ');
  std::string type;
  for (std::size_t i = 2; i < words.size(); ++i) {
    if (words[i] != "all" && words[i] != "-" && words[i] != "(guessed)")
      type += (type.empty() ? "" : " ") + ascii_lowercase(words[i]);
  }
  return type;
}

class LlamaBackbone final : public ExternalBackbone {
 public:
  LlamaBackbone(const std::filesystem::path& path, int threads)
      : path_(path),
        threads_(threads > 0 ? threads : usable_cpus()),
        file_(path),
        model_(load_model(path)),
        vocabulary_(llama_model_get_vocab(model_.get())),
        reader_(file_) {}

  ~LlamaBackbone() override {
    const QuietLog log;
    context_.reset();
    model_.reset();
  }

  const std::string& name() const { return file_.name; }

  BackboneInfo info() const override {
    return {.engine = "llama.cpp",
            .model = path_,
            .number_type = number_type_of(*model_),
            .checksum = remembered_hash(path_, HashKind::kSha256),
            .layers = llama_model_n_layer(model_.get()),
            .max_tokens = max_tokens(),
            .vocabulary = static_cast<std::size_t>(llama_vocab_n_tokens(vocabulary_)),
            .widths = file_.widths};
  }

  Tokenization tokenization() const override {
    Tokenization reads;
    if (const llama_token start = llama_vocab_bos(vocabulary_); start != LLAMA_TOKEN_NULL) {
      reads.start_token = start;
      if (llama_vocab_get_add_bos(vocabulary_)) reads.prefix = {start};
    }
    if (const llama_token end = llama_vocab_eos(vocabulary_);
        end != LLAMA_TOKEN_NULL && llama_vocab_get_add_eos(vocabulary_))
      reads.suffix = {end};
    if (const char* source = llama_model_chat_template(model_.get(), nullptr)) reads.chat_template = source;
    return reads;
  }

  std::vector<std::int32_t> encode(std::string_view text, bool special) const override {
    const QuietLog log;
    std::vector<llama_token> ids(text.size() + 1);
    const auto tokenize = [&] {
      return llama_tokenize(vocabulary_, text.data(), static_cast<std::int32_t>(text.size()), ids.data(),
                            static_cast<std::int32_t>(ids.size()), false, special);
    };
    try {
      std::int32_t count = tokenize();
      if (count < 0) {
        ids.resize(-static_cast<std::int64_t>(count));
        count = tokenize();
      }
      ids.resize(count);
    } catch (const std::exception& error) {
      fail("{}: llama.cpp cannot tokenize '{}' ({}); convert the model again", path_.string(), excerpt(text),
           error.what());
    }
    return ids;
  }

  // Prompts are not packed together, so that one's features never depend on the others.
  void run(std::span<Prefill> prompts) const override {
    for (Prefill& prefill : prompts) {
      const std::lock_guard lock(mutex_);
      if (!prefill.done()) read(prefill);
    }
  }

 private:
  int max_tokens() const {
    return std::min(llama_model_n_ctx_train(model_.get()), file_.short_context.value_or(INT32_MAX));
  }

  // A prompt must be one batch, since the graph is stopped and leaves no cache to go on from.
  void make_room(std::size_t tokens, const QuietLog& log) const {
    if (context_ && tokens <= llama_n_ubatch(context_.get())) return;
    llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = options.n_ubatch =
        std::max(tokens, std::min<std::size_t>(std::bit_ceil(std::max(tokens, kLeastContext)), max_tokens()));
    options.n_threads = options.n_threads_batch = threads_;
    if (number_type_of(*model_) == "f32") {
      options.type_k = options.type_v = GGML_TYPE_F32;
      options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    }
    options.cb_eval = TapReader::on_node;
    options.abort_callback = TapReader::should_abort;
    options.cb_eval_user_data = options.abort_callback_data = &reader_;
    context_.reset();
    context_.reset(llama_init_from_model(model_.get(), options));
    if (!context_) {
      fail("{}: llama.cpp cannot make room for {} tokens ({}); lower the token limit", path_.string(), tokens,
           log.error());
    }
  }

  void read(Prefill& prefill) const {
    constexpr std::int32_t kAborted = 2;
    const QuietLog log;
    std::vector<llama_token> ids = prefill.prompt().ids;
    make_room(ids.size(), log);
    // The last block drops the tokens that are not outputs.
    std::vector<std::int8_t> is_output(ids.size(),
                                       prefill.deepest_layer() == llama_model_n_layer(model_.get()) ? 1 : 0);
    llama_batch batch = llama_batch_get_one(ids.data(), static_cast<std::int32_t>(ids.size()));
    batch.logits = is_output.data();
    llama_memory_clear(llama_get_memory(context_.get()), false);
    reader_.start(prefill);
    const std::int32_t status = llama_decode(context_.get(), batch);
    llama_synchronize(context_.get());
    reader_.finish();
    if (status != 0 && status != kAborted)
      fail("{}: llama.cpp failed to run it ({}); check the file and the memory", path_.string(), log.error());
  }

  std::filesystem::path path_;
  int threads_;
  mutable GgufFile file_;
  llama_model_ptr model_;
  const llama_vocab* vocabulary_;
  mutable std::mutex mutex_;  // for what follows, and the file's weights
  mutable TapReader reader_;
  mutable llama_context_ptr context_;
};

}  // namespace

OpenedModel open(std::string_view file, int threads) {
  constexpr std::size_t kShownBytes = 200;
  // Links are kept: in the hub's cache they lead to a file whose name says nothing.
  const std::filesystem::path path = std::filesystem::absolute(file).lexically_normal();
  if (std::error_code ignored; !std::filesystem::exists(path, ignored))
    fail("{}: no such file; check the path, or say with --model where it is now", excerpt(file, kShownBytes));
  const auto backbone = std::make_shared<const LlamaBackbone>(path, threads);
  return {backbone, backbone->name()};
}

}  // namespace turnout::llama
