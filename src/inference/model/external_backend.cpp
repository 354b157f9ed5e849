// An engine that is not ours as a back end: llama.cpp, or a caller's ExternalBackbone.
#include <algorithm>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "inference/backbone/prefill_state.h"
#include "inference/model/model.h"

namespace turnout::inference {
namespace {

// Hands prompts to the engine as Prefills, which pool its activations and offer them to the consumer.
class ExternalAdapter final : public Backbone {
 public:
  ExternalAdapter(const ExternalBackbone& engine, const ModelShape& shape) : engine_(engine), shape_(shape) {}

  const ModelShape& shape() const override { return shape_; }
  void run(std::span<const Prompt> prompts, TapConsumer& consumer) const override;
  const TensorMap& tensors_in_use() const override {
    fail<UsageError>("a model that another engine runs cannot be bundled; save the router without it");
  }

 private:
  const ExternalBackbone& engine_;
  ModelShape shape_;
};

void ExternalAdapter::run(std::span<const Prompt> prompts, TapConsumer& consumer) const {
  constexpr std::size_t kBatchBytes = std::size_t{64} << 20;
  std::vector<std::vector<TapSpec>> stages;
  stages.reserve(consumer.stages().size());
  for (const std::vector<Tap>& taps : consumer.stages()) stages.push_back(specs_of(shape_, taps));
  const auto layout = std::make_shared<const TapLayout>(std::move(stages));
  const std::size_t max_batch =
      std::max<std::size_t>(kBatchBytes / (layout->bounds.back() * sizeof(float)), 1);

  for (std::size_t first = 0; first < prompts.size(); first += max_batch) {
    std::vector<Prefill> batch;
    const std::size_t end = std::min(first + max_batch, prompts.size());
    batch.reserve(end - first);
    for (std::size_t i = first; i < end; ++i) {
      const auto offer = [&consumer, i](const Prefill::State& state, const Features& features) {
        return consumer.offer(i, state.stage, features) == TapConsumer::Reply::kDecided;
      };
      PromptTokens tokens{prompts[i].ids, prompts[i].pool_begin, prompts[i].pool_end};
      batch.push_back(
          Prefill::State::to_prefill(std::make_unique<Prefill::State>(layout, std::move(tokens), offer)));
    }
    engine_.run(batch);
    try {
      for (const Prefill& prefill : batch) prefill.features();
    } catch (const Error& error) {
      fail("the backbone left a prompt unfinished: {}", error.what());
    }
  }
}

class ExternalBackend final : public Backend {
 public:
  ExternalBackend(std::shared_ptr<const ExternalBackbone> engine, BackboneRecord record, ChatFormat chat)
      : engine_(std::move(engine)), record_(std::move(record)), chat_(std::move(chat)) {
    files_.identity.id = record_.info.model;
  }

  std::unique_ptr<const Backbone> make_backbone(const Extent& /*extent*/, ThreadPool& /*pool*/,
                                                const ProgressCallback& /*progress*/) override {
    return std::make_unique<ExternalAdapter>(*engine_, shape_of(record_.info));
  }
  BackboneRecord record(Precision /*precision*/) const override { return record_; }
  ChatFormat chat_format(const ProgressCallback& /*progress*/) const override { return chat_; }
  const ModelFiles& files() const override { return files_; }
  const ExternalBackbone* external() const override { return engine_.get(); }

 private:
  std::shared_ptr<const ExternalBackbone> engine_;
  BackboneRecord record_;
  ChatFormat chat_;
  ModelFiles files_;
};

Tokenizer tokenizer_of(const std::shared_ptr<const ExternalBackbone>& engine, const Tokenization& given,
                       std::size_t vocabulary) {
  if (!given.tokenizer_json.empty()) return {given.tokenizer_json, "the backbone's tokenizer.json"};
  const auto encode = [engine, vocabulary](std::string_view text, bool trusted) {
    std::vector<TokenId> ids = engine->encode(text, trusted);
    check_token_ids(ids, vocabulary);
    return ids;
  };
  return {encode, given.prefix, given.suffix, vocabulary};
}

}  // namespace

Model Model::from_external(std::shared_ptr<const ExternalBackbone> engine, std::string alias) {
  BackboneRecord record{engine->info(), std::move(alias)};
  const Tokenization given = engine->tokenization();
  Model model{record.info.model, shape_of(record.info), given.start_token,
              tokenizer_of(engine, given, record.info.vocabulary), nullptr};
  if (model.tokenizer.id_bound() > model.shape.vocabulary) {
    fail("the backbone's tokenizer.json has {} tokens, but its model has {}; use the model's own file",
         model.tokenizer.id_bound(), model.shape.vocabulary);
  }
  for (const auto* ids : {&given.prefix, &given.suffix, &given.chat_prefix, &given.chat_suffix})
    model.check_ids(*ids);
  if (given.start_token) model.check_ids({&*given.start_token, 1});

  ChatFormat chat;
  if (!given.chat_template.empty()) chat.jinja = given.chat_template;
  if (!given.chat_prefix.empty() || !given.chat_suffix.empty())
    chat.frame = ChatFrame{given.chat_prefix, given.chat_suffix};
  model.backend = std::make_unique<ExternalBackend>(std::move(engine), std::move(record), std::move(chat));
  return model;
}

}  // namespace turnout::inference
