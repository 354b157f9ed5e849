#include "turnout/embedder.h"

#include <utility>

#include "inference/engine/config.h"
#include "inference/model/loaded_model.h"
#include "routing/text/recipe.h"

namespace turnout {

using namespace routing;

struct Embedder::State {
  State(const EmbedOptions& options, const Runtime& runtime)
      : loaded(inference::Model::open(options.model, runtime.progress, runtime.threads), runtime.threads) {
    const inference::Model& model = loaded.model;
    model.check_layer(options.layer);
    tap.layer = options.layer.value_or(model.shape.layers);
    recipe =
        plain_recipe(model.tokenizer, model.token_limit(options.max_tokens, inference::engine::kMaxTokens));
    loaded.load({tap.layer, recipe.max_tokens, options.precision}, runtime.progress);
  }

  inference::LoadedModel loaded;
  inference::Tap tap;
  InputRecipe recipe;
};

Embedder::Embedder(const EmbedOptions& options, const Runtime& runtime)
    : state_(std::make_shared<State>(options, runtime)) {}

std::vector<Embedding> Embedder::embed(std::span<const std::string> texts) const {
  std::vector<Embedding> embeddings;
  std::vector<inference::Prompt> prompts;
  for (const std::string& text : texts) {
    Reading reading = read_text(state_->loaded.model.tokenizer, state_->recipe, text);
    embeddings.push_back({{}, static_cast<int>(reading.prompt.ids.size()), reading.truncated});
    if (!reading.prompt.ids.empty()) prompts.push_back(std::move(reading.prompt));
  }

  const std::vector<float> features =
      inference::extract_features(*state_->loaded.backbone, prompts, {state_->tap});
  const std::size_t width = state_->loaded.model.shape.width(inference::Site::kHidden);
  const float* next = features.data();
  for (Embedding& embedding : embeddings) {
    if (embedding.tokens == 0) continue;
    embedding.values.assign(next, next + width);
    next += width;
  }
  return embeddings;
}

}  // namespace turnout
