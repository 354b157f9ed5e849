// The engine as a contender of speed.py: speed_engine MODEL LAYERS THREADS [FILE].
// With FILE, it only writes the layers and the prompt's ids there, as safetensors, for a peer to use.
//
// A job's number is the length of the prompt. The kinds:
//   pass                      a pass that takes the mean of the last layer
//   vecstat, normstat         the same, with taps on every projection; also with the ending -normalised
//   products                  the time that a pass spends in its int8 products
//   stream, stream-4, peak    the bounds on that time; see speed_limit.h
//   bytes                     not a time: the size of the products' weights
//   state                     not a time: the last token's hidden state
#include <exception>

#include "base/fail.h"
#include "base/safetensors.h"
#include "inference/engine/engine.h"
#include "inference/model/model.h"
#include "routing/text/recipe.h"
#include "speed_limit.h"
#include "speed_turns.h"

namespace turnout::bench {
namespace {

constexpr std::size_t kMaxTokens = 512;
// It is repeated to fill a prompt. Few distinct tokens let a peer have a vocabulary that costs nothing.
constexpr std::string_view kText =
    "My card was charged twice for the train to Leeds last week, and I would like one of the payments back. ";

std::vector<inference::TokenId> longest_prompt(const inference::Tokenizer& tokenizer) {
  std::string text;
  for (std::size_t i = 0; i < kMaxTokens / 16; ++i) text += kText;
  return read_text(tokenizer, routing::plain_recipe(tokenizer, kMaxTokens), text).prompt.ids;
}

std::vector<inference::Tap> taps_of(std::string_view kind, int layers) {
  std::vector<inference::Tap> taps{
      {.layer = layers, .pooling = kind == "state" ? inference::Pooling::kLast : inference::Pooling::kMean}};
  const bool vecstat = kind.starts_with("vecstat");
  if (!vecstat && !kind.starts_with("normstat")) return taps;
  for (int layer = 1; layer <= layers; ++layer) {
    for (const inference::Site site : inference::kProjections) {
      taps.push_back({layer, site, vecstat ? inference::Pooling::kMoments : inference::Pooling::kNormMoments,
                      kind.ends_with("-normalised")});
    }
  }
  return taps;
}

void serve(const inference::engine::Engine& engine, int layers, const std::vector<inference::TokenId>& ids,
           ThreadPool& pool) {
  Products products;  // of the latest pass that was watched
  const auto run = [&](std::string_view kind, std::size_t tokens, std::vector<double>& results) {
    if (tokens == 0 || tokens > ids.size()) fail("a prompt has from 1 to {} tokens", ids.size());
    const inference::Prompt prompt{{ids.data(), ids.data() + tokens}, 0, tokens};
    const std::vector<inference::Tap> taps = taps_of(kind, layers);
    const auto pass = [&] { return inference::extract_features(engine, {&prompt, 1}, taps); };
    if (kind == "products" || products.weights.empty()) products = watch_products(pass);

    if (kind == "products") {
      results.push_back(products.time);
    } else if (kind.starts_with("stream")) {
      results.push_back(time_streaming(products, kind == "stream" ? 1 : 4, pool));
    } else if (kind == "peak") {
      results.push_back(time_at_peak(tokens * products.weight_bytes(), pool));
    } else if (kind == "bytes") {
      results.push_back(static_cast<double>(products.weight_bytes()));
    } else if (kind == "state") {
      for (const float value : pass()) results.push_back(value);
    } else {
      results.push_back(time_of(pass));
    }
  };
  take_turns(watched_kernels().name, run);
}

}  // namespace
}  // namespace turnout::bench

int main(int argc, char** argv) try {
  using namespace turnout;
  if (argc != 4 && argc != 5) fail<UsageError>("usage: speed_engine MODEL LAYERS THREADS [FILE]");
  const int layers = std::stoi(argv[2]);
  const inference::Model model = inference::Model::open(argv[1], {});
  model.check_layer(layers);
  ThreadPool pool(std::stoi(argv[3]));
  const inference::Extent extent{.layers = layers, .max_tokens = bench::kMaxTokens};
  // The back end downloads the layers. The engine that is timed is a second one, with watched kernels.
  model.backend->make_backbone(extent, pool, {});
  const inference::ModelFiles& files = model.backend->files();
  const inference::engine::Engine engine(files,
                                         inference::engine::parse_config(files.config_json, files.folder),
                                         extent, pool, {}, bench::watched_kernels());
  const std::vector<inference::TokenId> ids = bench::longest_prompt(model.tokenizer);

  if (argc == 4) {
    bench::serve(engine, layers, ids, pool);
  } else {
    const std::string prompt = fmt::format("{}", fmt::join(ids, " "));
    write_safetensors(argv[4],
                      {{{"config", files.config_json}, {"prompt", prompt}}, engine.tensors_in_use()});
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
