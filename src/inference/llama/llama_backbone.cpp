#include "inference/llama/llama_backbone.h"

#include <llama-cpp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <utility>

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/number.h"
#include "base/resource_limits.h"
#include "base/utf8.h"
#include "inference/hub/file_hash.h"
#include "inference/llama/gguf_file.h"
#include "inference/llama/quiet_log.h"
#include "inference/llama/tap_reader.h"

namespace turnout::inference::llama {
namespace {

constexpr std::size_t kMinContext = 256;

int gpu_layers() {
  const std::string text = environment("TURNOUT_GPU_LAYERS").value_or("0");
  const int layers = to_number<int>(text).value_or(-1);  // to llama.cpp, -1 means all
  if (text != "all" && layers < 0)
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
  // Nothing would guard llama.cpp's own mapping against a file that is overwritten.
  options.use_mmap = false;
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
  return model;
}

// Links are kept: in the hub's cache they lead to a file whose name says nothing.
std::filesystem::path existing_file(const std::filesystem::path& file) {
  constexpr std::size_t kShownBytes = 200;
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) {
    fail("{}: no such file; check the path, or say with --model where it is now",
         excerpt(file.string(), kShownBytes));
  }
  return std::filesystem::absolute(file).lexically_normal();
}

bool is_loaded_from(const llama_model& model, const GgufFile& file) {
  std::string name(file.name.size() + 2, '\0');
  llama_model_meta_val_str(&model, "general.name", name.data(), name.size());
  name.resize(name.find('\0'));
  return repair_utf8(name) == file.name && llama_model_size(&model) == file.tensor_bytes;
}

// Gives "q8_0" for "llama 135M Q8_0", and "f32" for "llama 135M all F32".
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
  // Without a model, it loads one of its own.
  LlamaBackbone(const std::filesystem::path& path, llama_model* model, LlamaOptions options)
      : path_(existing_file(path)),
        options_(std::move(options)),
        file_(path_),
        own_model_(model == nullptr ? load_model(path_) : nullptr),
        model_(model == nullptr ? own_model_.get() : model),
        vocabulary_(llama_model_get_vocab(model_)) {
    if (llama_vocab_type(vocabulary_) == LLAMA_VOCAB_TYPE_NONE)
      fail("{}: has no vocabulary; convert the model with its tokenizer", path_.string());
    if (!own_model_ && !is_loaded_from(*model_, file_))
      fail<UsageError>("{}: is not the file of this model; name the one that it was loaded from",
                       path_.string());
  }

  ~LlamaBackbone() override {
    const QuietLog log;
    context_.reset();
    own_model_.reset();
  }

  const GgufFile& file() const { return file_; }
  const llama_model* model() const { return model_; }

  BackboneInfo info() const override {
    return {.engine = "llama.cpp",
            .model = path_,
            .number_type = number_type_of(*model_),
            .checksum = cached_hash(path_, HashKind::kSha256),
            .layers = llama_model_n_layer(model_),
            .max_tokens = max_tokens(),
            .vocabulary = static_cast<std::size_t>(llama_vocab_n_tokens(vocabulary_)),
            .widths = file_.widths};
  }

  Tokenization tokenization() const override {
    Tokenization result;
    if (const llama_token start = llama_vocab_bos(vocabulary_); start != LLAMA_TOKEN_NULL) {
      result.start_token = start;
      if (llama_vocab_get_add_bos(vocabulary_)) result.prefix = {start};
    }
    if (const llama_token end = llama_vocab_eos(vocabulary_);
        end != LLAMA_TOKEN_NULL && llama_vocab_get_add_eos(vocabulary_))
      result.suffix = {end};
    if (const char* source = llama_model_chat_template(model_, nullptr)) result.chat_template = source;
    if (!options_.prefix.empty() || !options_.suffix.empty()) {
      result.prefix = result.chat_prefix = options_.prefix;
      result.suffix = result.chat_suffix = options_.suffix;
    }
    return result;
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
      const std::scoped_lock lock(mutex_);
      if (!prefill.done()) read(prefill);
    }
  }

 private:
  int max_tokens() const {
    return std::min(llama_model_n_ctx_train(model_), file_.short_context.value_or(INT32_MAX));
  }

  // A prompt must be one batch, since the graph is stopped and leaves no cache to go on from.
  void make_room(std::size_t tokens, const QuietLog& log) const {
    if (context_ && tokens <= llama_n_ubatch(context_.get())) return;
    llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = options.n_ubatch =
        std::max(tokens, std::min<std::size_t>(std::bit_ceil(std::max(tokens, kMinContext)), max_tokens()));
    options.n_threads = options.n_threads_batch = options_.threads > 0 ? options_.threads : usable_cpus();
    if (number_type_of(*model_) == "f32") {
      options.type_k = options.type_v = GGML_TYPE_F32;
      options.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    }
    options.cb_eval = TapReader::on_node;
    options.abort_callback = TapReader::should_abort;
    options.cb_eval_user_data = options.abort_callback_data = &reader_;
    context_.reset();
    context_.reset(llama_init_from_model(model_, options));
    if (!context_) {
      fail("{}: llama.cpp cannot make room for {} tokens ({}); lower the token limit", path_.string(), tokens,
           log.error());
    }
  }

  void read(Prefill& prefill) const {
    const QuietLog log;
    std::vector<llama_token> ids = prefill.prompt().ids;
    make_room(ids.size(), log);
    std::vector<std::int8_t> is_output(ids.size(), reads_last_block(prefill, *model_) ? 1 : 0);
    llama_batch batch = llama_batch_get_one(ids.data(), static_cast<std::int32_t>(ids.size()));
    batch.logits = is_output.data();
    llama_memory_clear(llama_get_memory(context_.get()), false);
    const std::int32_t status =
        reader_.decode(*context_, batch, {.file = &file_, .prefill = &prefill, .tokens = ids.size()}).status;
    llama_synchronize(context_.get());
    if (status != 0 && status != kAborted)
      fail("{}: llama.cpp failed to run it ({}); check the file and the memory", path_.string(), log.error());
  }

  std::filesystem::path path_;
  LlamaOptions options_;
  GgufFile file_;
  llama_model_ptr own_model_;
  llama_model* model_;
  const llama_vocab* vocabulary_;
  mutable std::mutex mutex_;  // for what follows
  mutable TapReader reader_;
  mutable llama_context_ptr context_;
};

}  // namespace

OpenedModel open(std::string_view file, int threads) {
  const auto backbone =
      std::make_shared<const LlamaBackbone>(file, nullptr, LlamaOptions{.threads = threads});
  return {backbone, backbone->file().name};
}

const GgufFile& file_behind(const ExternalBackbone* backbone, const llama_model& model) {
  const auto* ours = dynamic_cast<const LlamaBackbone*>(backbone);
  if (ours == nullptr || ours->model() != &model) {
    fail<UsageError>(
        "the router does not run on this context's model; train or load it on llama_backbone() of that "
        "model");
  }
  return ours->file();
}

bool reads_last_block(const Prefill& prefill, const llama_model& model) {
  return prefill.deepest_layer() == llama_model_n_layer(&model);
}

}  // namespace turnout::inference::llama

std::shared_ptr<const turnout::ExternalBackbone> turnout::llama_backbone(llama_model& model,
                                                                         const std::filesystem::path& file,
                                                                         const LlamaOptions& options) {
  return std::make_shared<const inference::llama::LlamaBackbone>(file, &model, options);
}
