// What a router adds to a prefill of 256 tokens: llama_hook MODEL.gguf EXAMPLES [THREADS [ROUNDS]]
#include <fmt/core.h>
#include <llama-cpp.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "turnout/llama_cpp.h"
#include "turnout/turnout.h"

namespace {

using namespace turnout;

constexpr std::size_t kTokens = 256;

struct Run {
  std::string name;
  llama_context* context;
  std::function<bool()> prefill;  // returns whether the prompt stayed
  std::vector<double> seconds{};
};

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size()))];
}

// The examples' own words, after the token that every method may set aside.
PromptTokens prompt_of(const ExternalBackbone& backbone, std::span<const Example> examples) {
  std::vector<llama_token> ids{backbone.tokenization().start_token.value_or(0)};
  for (std::size_t i = 0; ids.size() < kTokens; ++i) {
    const Request& request = examples[i % examples.size()].request;
    std::ranges::copy(backbone.encode(" " + request.messages.back().content, false), std::back_inserter(ids));
  }
  ids.resize(kTokens);
  return {ids, 1, kTokens};
}

// In a new order each round. Every prompt that stays must get the same next token.
void time_runs(std::vector<Run>& runs, int rounds) {
  const llama_sampler_ptr greedy(llama_sampler_init_greedy());
  std::optional<llama_token> next;
  std::vector<std::reference_wrapper<Run>> order(runs.begin(), runs.end());
  std::mt19937 random(rounds);
  for (int round = -1; round < rounds; ++round) {
    for (Run& run : order) {
      llama_memory_clear(llama_get_memory(run.context), false);
      const auto start = std::chrono::steady_clock::now();
      const bool stayed = run.prefill();
      llama_synchronize(run.context);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      if (round >= 0) run.seconds.push_back(taken.count());
      if (!stayed) continue;
      const llama_token token = llama_sampler_sample(greedy.get(), run.context, -1);
      if (next.value_or(token) != token) throw std::runtime_error(run.name + " changed the next token");
      next = token;
    }
    std::ranges::shuffle(order, random);
  }
}

void report(const std::vector<Run>& runs) {
  fmt::print("| | Median, ms | Added, median of rounds | Quartiles |\n|---|---|---|---|\n");
  for (const Run& run : runs) {
    std::vector<double> added(run.seconds.size());
    std::ranges::transform(run.seconds, runs[0].seconds, added.begin(),
                           [](double one, double plain) { return 100 * (one / plain - 1); });
    fmt::print("| {} | {:.0f} | {:+.1f}% | {:+.1f} to {:+.1f}% |\n", run.name,
               1e3 * quantile(run.seconds, 0.5), quantile(added, 0.5), quantile(added, 0.25),
               quantile(added, 0.75));
  }
}

void measure(const std::string& file, const std::vector<Example>& examples, int threads, int rounds) {
  const llama_model_ptr model(llama_model_load_from_file(file.c_str(), llama_model_default_params()));
  if (!model) throw std::runtime_error(file + ": llama.cpp cannot load it");
  const auto backbone = llama_backbone(*model, file, {.threads = threads});
  llama_context_params parameters = llama_context_default_params();
  parameters.n_threads = parameters.n_threads_batch = threads;
  const llama_context_ptr plain(llama_init_from_model(model.get(), parameters));
  if (!plain) throw std::runtime_error("llama.cpp cannot make a context");
  LlamaContext hooked(*model, parameters);

  PromptTokens prompt = prompt_of(*backbone, examples);
  const auto alone = [&] {
    if (llama_decode(plain.get(), llama_batch_get_one(prompt.ids.data(), kTokens)) != 0)
      throw std::runtime_error("llama.cpp cannot decode");
    return true;
  };
  // Running the plain prefill twice shows the noise.
  std::vector<Run> runs{{"no router", plain.get(), alone}, {"no router, again", plain.get(), alone}};
  const auto add = [&](std::string name, const TrainOptions& options, bool stays) {
    const auto run = [&, stays, router = train_on(backbone, examples, options, {.threads = threads})] {
      return hooked.decode(router, prompt, {.stays = [&](const Decision&) { return stays; }}).stayed;
    };
    runs.push_back({std::move(name), hooked.get(), run});
  };
  add("default method", {}, true);
  add("VecStat", {.method = "vecstat-kl"}, true);
  add("VecStat, normalised", {.method = "vecstat-kl", .settings = {{"normalised", "true"}}}, true);
  add("default method, 6 layers, leaving", {.layers = 6}, false);
  time_runs(runs, rounds);
  report(runs);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 3) throw std::runtime_error("Usage: llama_hook MODEL.gguf EXAMPLES [THREADS [ROUNDS]]");
    llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
    llama_backend_init();
    ggml_backend_load_all();
    measure(argv[1], read_examples({argv[2]}), argc > 3 ? std::stoi(argv[3]) : 2,
            std::max(argc > 4 ? std::stoi(argv[4]) : 30, 1));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
