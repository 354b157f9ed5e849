// A small model answers everyday prompts, and finds in its own prefill which to pass to a larger one.
//
//   llama_cascade SMALL.gguf LARGE.gguf examples/domains.jsonl "a prompt" ...
//
// Here "hard" means mathematics, code, and whatever the router is unsure of.
#include <llama-cpp.h>
#include <turnout/llama_cpp.h>
#include <turnout/turnout.h>

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Ids = std::vector<llama_token>;

constexpr int kNewTokens = 40;
constexpr int kMostLayers = 6;  // that a prompt runs before it leaves

struct ChatModel {
  explicit ChatModel(const std::string& file)
      : model(llama_model_load_from_file(file.c_str(), llama_model_default_params())) {
    if (!model) throw std::runtime_error(file + ": llama.cpp cannot load it");
    // The template's text before and after one user message.
    const llama_chat_message message{"user", "\1"};
    std::string text(4096, '\0');
    const int size = llama_chat_apply_template(llama_model_chat_template(model.get(), nullptr), &message, 1,
                                               true, text.data(), static_cast<int>(text.size()));
    if (size < 0) throw std::runtime_error(file + ": llama.cpp does not know its chat template");
    text.resize(size);
    if (llama_vocab_get_add_bos(vocabulary())) prefix = {llama_vocab_bos(vocabulary())};
    append(text.substr(0, text.find('\1')), true, prefix);
    append(text.substr(text.find('\1') + 1), true, suffix);
  }

  const llama_vocab* vocabulary() const { return llama_model_get_vocab(model.get()); }

  void append(const std::string& text, bool special, Ids& ids) const {
    Ids more(text.size() + 1);
    more.resize(llama_tokenize(vocabulary(), text.data(), static_cast<int>(text.size()), more.data(),
                               static_cast<int>(more.size()), false, special));
    ids.insert(ids.end(), more.begin(), more.end());
  }

  Ids prompt(const std::string& message) const {
    Ids ids = prefix;
    append(message, false, ids);
    ids.insert(ids.end(), suffix.begin(), suffix.end());
    return ids;
  }

  llama_model_ptr model;
  Ids prefix, suffix;
};

void decode(llama_context& context, Ids ids) {
  if (ids.size() > llama_n_batch(&context) ||
      llama_decode(&context, llama_batch_get_one(ids.data(), static_cast<int>(ids.size()))) != 0)
    throw std::runtime_error("llama.cpp cannot decode; the prompt may be too long");
}

// Goes on from the context's prompt, and then clears it.
std::string answer(const ChatModel& chat, llama_context& context) {
  const llama_sampler_ptr greedy(llama_sampler_init_greedy());
  std::string text;
  for (int i = 0; i < kNewTokens; ++i) {
    const llama_token token = llama_sampler_sample(greedy.get(), &context, -1);
    if (llama_vocab_is_eog(chat.vocabulary(), token)) break;
    std::string piece(256, '\0');
    piece.resize(llama_token_to_piece(chat.vocabulary(), token, piece.data(), 256, 0, false));
    text += piece;
    decode(context, {token});
  }
  llama_memory_clear(llama_get_memory(&context), false);
  return text;
}

void run(const std::vector<std::string>& arguments) {
  const ChatModel small(arguments[0]);
  const ChatModel large(arguments[1]);
  const turnout::Router router = turnout::train_on(
      turnout::llama_backbone(*small.model, arguments[0], {.prefix = small.prefix, .suffix = small.suffix}),
      turnout::read_examples({arguments[2]}),
      {.layers = std::min(kMostLayers, llama_model_n_layer(small.model.get()))});

  llama_context_params parameters = llama_context_default_params();
  parameters.n_ctx = parameters.n_batch = 2048;
  turnout::LlamaContext small_context(*small.model, parameters);
  const llama_context_ptr large_context(llama_init_from_model(large.model.get(), parameters));
  if (!large_context) throw std::runtime_error("llama.cpp cannot make a context");

  const auto is_easy = [](const turnout::Decision& decision) { return decision.route == "text"; };
  for (const std::string& message : std::span(arguments).subspan(3)) {
    const turnout::LlamaOutcome outcome =
        small_context.decode(router, message, small.prompt(message), {.stays = is_easy});
    if (!outcome.stayed) decode(*large_context, large.prompt(message));
    std::cout << "> " << message << "\n[" << outcome.decision.route.value_or("no route") << " at layer "
              << outcome.decision.layers << (outcome.in_prefill ? " of the prefill; " : " of its own pass; ")
              << (outcome.stayed ? "small" : "large") << " answers]\n"
              << (outcome.stayed ? answer(small, *small_context.get()) : answer(large, *large_context))
              << "\n\n";
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 5) {
    std::cerr << "Usage: llama_cascade SMALL.gguf LARGE.gguf EXAMPLES PROMPT...\n";
    return 2;
  }
  try {
    llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
    llama_backend_init();
    ggml_backend_load_all();
    run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
