// The files of fixtures/gguf are those of fixtures/models, as scripts/fixtures/make_gguf.py writes them.
#include <llama-cpp.h>

#include <thread>

#include "base/file.h"
#include "inference/llama/quiet_log.h"
#include "inference/llama/tap_reader.h"
#include "inference/model/loaded_model.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::inference {
namespace {

using namespace test;

using testing::AllOf;
using testing::AnyOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Optional;

std::string gguf(const std::string& name) {
  return fixture("gguf/" + name + ".gguf");
}

std::unique_ptr<LoadedModel> started(const std::string& name) {
  auto loaded = std::make_unique<LoadedModel>(Model::open(name, {}, 1), 1);
  loaded->load({loaded->model.shape.layers, 320, Precision::kF32}, {});
  return loaded;
}

Prompt prompt_of(std::size_t tokens) {
  Prompt prompt{std::vector<TokenId>(tokens), tokens > 1 ? 1U : 0U, tokens};
  for (std::size_t i = 0; i < tokens; ++i) prompt.ids[i] = static_cast<TokenId>((7 + i * 37) % 400);
  return prompt;
}

class EveryFamily : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<LoadedModel> ours = started(fixture("models/" + GetParam()));
  std::unique_ptr<LoadedModel> theirs = started(gguf(GetParam()));
};

TEST_P(EveryFamily, GivesEveryTapAsOurEngineDoes) {
  const ModelShape& shape = ours->backbone->shape();
  ASSERT_EQ(theirs->backbone->shape().widths, shape.widths);
  // From 32 tokens a BLAS back end takes the products, and past 256 the context has to grow.
  std::vector<Prompt> prompts{prompt_of(1), prompt_of(9), prompt_of(40)};
  if (theirs->backbone->shape().max_tokens > 300) prompts.insert(prompts.begin() + 2, prompt_of(300));
  for (int layer = shape.layers; layer >= 0; --layer) {
    std::vector<Tap> taps{{layer, Site::kHidden, Pooling::kMoments}, {0, Site::kHidden, Pooling::kLast}};
    for (const Site site : layer > 0 ? std::span<const Site>(kProjections) : std::span<const Site>()) {
      for (const bool normalised : {false, true})
        taps.push_back({layer, site, Pooling::kMoments, normalised});
    }
    const std::vector<float> expected = extract_features(*ours->backbone, prompts, taps);
    const std::vector<float> found = extract_features(*theirs->backbone, prompts, taps);
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_NEAR(found[i], expected[i], 1e-4 * (1 + std::abs(expected[i])))
          << "layer " << layer << ", float " << i;
  }
}

TEST_P(EveryFamily, ReadsTextWithItsOwnVocabulary) {
  const Tokenizer& expected = ours->model.tokenizer;
  const Tokenizer& found = theirs->model.tokenizer;
  for (const char* text : {"", "the other 123 things, héllo!", "a <|im_start|> <|eot_id|> <|end|>", "\xff x"})
    EXPECT_EQ(found.encode(text), expected.encode(text)) << text;
  EXPECT_TRUE(std::ranges::equal(found.prefix(), expected.prefix()));
  EXPECT_EQ(theirs->model.start_token, ours->model.start_token);
}

INSTANTIATE_TEST_SUITE_P(Llama, EveryFamily, testing::Values("llama3", "qwen2", "qwen3", "phi3"));

TEST(Llama, StopsTheGraphOnceAPromptIsDoneWhetherItCopiesTensorsOrNot) {
  const llama::GgufFile file(gguf("qwen2"));
  llama::TapReader reader;
  struct Counted {
    llama::TapReader& reader;
    std::string last_node{};
  } counted{reader};
  const llama::QuietLog log;
  const llama_model_ptr model(
      llama_model_load_from_file(gguf("qwen2").c_str(), llama_model_default_params()));
  llama_context_params options = llama_context_default_params();
  options.n_threads = options.n_threads_batch = 1;
  options.cb_eval = [](ggml_tensor* node, bool ask, void* data) {
    auto& self = *static_cast<Counted*>(data);
    self.last_node = ggml_get_name(node);
    return llama::TapReader::on_node(node, ask, &self.reader);
  };
  options.cb_eval_user_data = &counted;
  options.abort_callback = llama::TapReader::should_abort;
  options.abort_callback_data = &reader;
  const llama_context_ptr context(llama_init_from_model(model.get(), options));

  std::vector<TokenId> ids = prompt_of(40).ids;
  const auto features = [&](bool in_place) {
    const std::size_t up = file.widths.at(TapSite::kUp);
    Prefill prefill({{.layer = 1, .width = 24}, {1, TapSite::kUp, TapPooling::kMoments, true, up}},
                    {ids, 0, 35});
    llama_memory_clear(llama_get_memory(context.get()), false);
    const llama::TapReader::Pass pass{.file = &file, .prefill = &prefill, .tokens = 40, .in_place = in_place};
    EXPECT_TRUE(reader.decode(*context, llama_batch_get_one(ids.data(), 40), pass).stopped);
    // Where back ends share the graph, the next part or two may be begun.
    EXPECT_THAT(counted.last_node, AnyOf(EndsWith("-0"), EndsWith("-1")));
    return std::vector(prefill.features().begin(), prefill.features().end());
  };
  EXPECT_EQ(features(true), features(false));
}

TEST(Llama, TrainsRoutesAndLearnsInSilence) {
  const TempDir folder;
  testing::internal::CaptureStderr();
  for (const char* method : {"turnout", "vecstat-kl"}) {
    const Router trained =
        Router::train(toy_examples(10, 1), {.method = method, .model = gguf("qwen2")}, {1});
    EXPECT_EQ(backbone_of(trained).engine, "llama.cpp");
    EXPECT_EQ(backbone_of(trained).number_type, "f32");
    trained.save(folder / "router");
    const Router loaded = Router::load(folder / "router", {}, {1});
    EXPECT_EQ(backbone_warning(loaded), std::nullopt);
    EXPECT_GT(evaluate(loaded, toy_examples(10, 2)).accuracy, 0.9);

    const std::vector<Request> requests = toy_requests(4, 3);
    const std::vector<Decision> batch = trained.route_batch(requests);
    const auto route_each = [&] {
      for (std::size_t i = 0; i < requests.size(); ++i) EXPECT_EQ(loaded.route(requests[i]), batch[i]);
    };
    const std::jthread other(route_each);
    route_each();
    const Router updated = learn(loaded, {{{"x y z x y z", "added"}, {"z z y x x y", "added"}}});
    EXPECT_EQ(updated.route("x y z x y z").candidates[0].route, "added");
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Llama, RunsARouterOfOurEngineButNoOtherModels) {
  const TempDir folder;
  const Router ours = Router::train(
      toy_examples(10, 1),
      {.method = "vecstat-cos", .model = fixture("models/llama3"), .precision = Precision::kF32});
  ours.save(folder / "router");
  // The name inside the file counts, as the file's own does.
  std::filesystem::copy_file(gguf("llama3"), folder / "renamed.gguf");
  const Router moved = Router::load(folder / "router", {folder / "renamed.gguf"}, {1});
  EXPECT_THAT(backbone_warning(moved),
              Optional(HasSubstr("made on turnout in f32 and runs on llama.cpp in f32")));
  for (const Request& request : toy_requests(3, 2)) {
    EXPECT_EQ(moved.route(request).route, ours.route(request).route);
    EXPECT_NEAR(moved.route(request).confidence, ours.route(request).confidence, 1e-3);
  }
  EXPECT_THAT(error_of([&] { Router::load(folder / "router", {gguf("qwen2")}); }),
              HasSubstr("was made with the model"));
}

TEST(Llama, RefusesWhatItDoesNotKnow) {
  const TempDir folder;
  const std::string whole = read_file(gguf("qwen2"));
  const auto refusal = [&](const std::string& bytes) {
    return error_of([&] { Model::open(folder.write("model.gguf", bytes).string(), {}, 1); });
  };
  const auto with = [&](std::string_view from, std::string_view to) {
    return std::string(whole).replace(whole.find(from), from.size(), to);
  };
  EXPECT_THAT(refusal(with("qwen2", "gemma")), HasSubstr("model.gguf: its architecture is 'gemma'"));
  EXPECT_THAT(refusal(with("blk.1.ffn_gate", "blk.1.ffn_exps")),
              HasSubstr("has the tensor blk.1.ffn_exps.weight"));
  EXPECT_THAT(refusal(with("output_norm", "output_nrom")),
              AllOf(HasSubstr("llama.cpp cannot load it"), HasSubstr("output_norm")));
  EXPECT_THAT(refusal(whole.substr(0, whole.size() / 2)), HasSubstr("is cut off"));
  EXPECT_THAT(refusal(whole.substr(0, 100)), HasSubstr("is damaged"));
  EXPECT_THAT(refusal(""), HasSubstr("is not a GGUF file"));
  EXPECT_THAT(error_of([] { Model::open("absent.gguf", {}); }), HasSubstr("absent.gguf: no such file"));
  const ScopedEnv layers("TURNOUT_GPU_LAYERS", "some");
  EXPECT_THAT(refusal(whole), HasSubstr("TURNOUT_GPU_LAYERS is 'some'"));
}

}  // namespace
}  // namespace turnout::inference
