#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "base/file.h"
#include "inference/model/loaded_model.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using namespace test;

using testing::AllOf;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Optional;
using testing::Pointwise;

inference::Tap tap_of(const TapSpec& spec) {
  return {spec.layer, static_cast<inference::Site>(spec.site), static_cast<inference::Pooling>(spec.pooling),
          spec.normalised};
}

// Another engine, played by ours in f32.
struct OtherEngine : ExternalBackbone {
  explicit OtherEngine(const std::string& name = "qwen2")
      : loaded(inference::Model::open(fixture("models/" + name).string(), {}), 1),
        described(loaded.model.backend->record(Precision::kF32).info) {
    loaded.load({described.layers, 64, Precision::kF32}, {});
    described.engine = "other";
    described.model = "acme/" + name;
    const inference::Tokenizer& tokenizer = loaded.model.tokenizer;
    reads = {.prefix = {tokenizer.prefix().begin(), tokenizer.prefix().end()},
             .suffix = {tokenizer.suffix().begin(), tokenizer.suffix().end()},
             .start_token = loaded.model.start_token};
  }

  BackboneInfo info() const override { return described; }
  Tokenization tokenization() const override { return reads; }
  std::vector<std::int32_t> encode(std::string_view text, bool special) const override {
    return special ? loaded.model.tokenizer.encode_trusted(text) : loaded.model.tokenizer.encode(text);
  }
  void run(std::span<Prefill> prompts) const override {
    for (Prefill& prefill : prompts) {
      for (std::size_t stage = 0; stage < prefill.stages().size() && works; ++stage)
        prefill.add_pooled(stage, pooled(prefill.prompt(), prefill.stages()[stage]));
    }
  }

  std::vector<float> pooled(const PromptTokens& tokens, const std::vector<TapSpec>& specs) const {
    std::vector<inference::Tap> taps(specs.size());
    std::ranges::transform(specs, taps.begin(), tap_of);
    const inference::Prompt prompt{tokens.ids, tokens.pool_begin, tokens.pool_end};
    return extract_features(*loaded.backbone, {&prompt, 1}, taps);
  }

  // As a chunked prefill goes: a few tokens through all the layers, and then the next few.
  void add_raw(Prefill& prefill, std::size_t chunk) const {
    const std::vector<inference::TokenId> ids = prefill.prompt().ids;
    for (std::size_t first = 0; first < ids.size(); first += chunk) {
      std::vector<inference::Prompt> tokens;
      for (std::size_t i = first; i < std::min(first + chunk, ids.size()); ++i)
        tokens.push_back({ids, i, i + 1});
      for (int layer = 0; layer <= prefill.deepest_layer(); ++layer) {
        for (const auto& [site, width] : described.widths) {
          for (const bool normalised : {false, true}) {
            if (!prefill.wants(layer, site, normalised)) continue;
            const inference::Tap tap = tap_of({layer, site, TapPooling::kMean, normalised});
            prefill.add({layer, site, extract_features(*loaded.backbone, tokens, {tap}), first, normalised});
          }
        }
      }
    }
  }

  inference::LoadedModel loaded;
  BackboneInfo described;
  Tokenization reads;
  bool works = true;
};

TrainOptions on_ours(const std::string& method, const std::string& model = "qwen2") {
  return {.method = method, .model = fixture("models/" + model), .precision = Precision::kF32};
}

void expect_alike(const Decision& a, const Decision& b) {
  EXPECT_EQ(a.route, b.route);
  EXPECT_EQ(a.tokens, b.tokens);
  EXPECT_EQ(a.layers, b.layers);
  EXPECT_NEAR(a.confidence, b.confidence, 1e-3);
  EXPECT_NEAR(a.in_scope, b.in_scope, 1e-3);
}

TEST(Prefill, PoolsChunksAsOurEnginePoolsTheWhole) {
  const OtherEngine engine;
  PromptTokens prompt{std::vector<std::int32_t>(11), 2, 10};
  std::iota(prompt.ids.begin(), prompt.ids.end(), 30);
  std::vector<TapSpec> taps;
  for (const TapPooling pooling : {TapPooling::kMean, TapPooling::kFirst, TapPooling::kLast, TapPooling::kMax,
                                   TapPooling::kMoments, TapPooling::kNormMoments}) {
    taps.push_back({2, TapSite::kHidden, pooling, false, 24});
    taps.push_back({1, TapSite::kKey, pooling, true, 12});
  }
  for (const std::size_t chunk : {1, 3, 11}) {
    Prefill prefill(taps, prompt);
    engine.add_raw(prefill, chunk);
    const std::vector<float> features(prefill.features().begin(), prefill.features().end());
    EXPECT_THAT(features, Pointwise(FloatNear(1e-4F), engine.pooled(prompt, taps))) << chunk;
  }
}

TEST(Prefill, TakesScalesAsIfTheRowsWereMultiplied) {
  constexpr std::size_t kWidth = 37;
  const PromptTokens prompt{{1, 2, 3, 4, 5, 6}, 1, 5};
  const std::vector<float> scales{7, 0.5F, -2, 0, 3, 9};
  std::vector<float> rows(scales.size() * kWidth);
  std::vector<float> multiplied(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i] = std::sin(static_cast<float>(i));
    multiplied[i] = rows[i] * scales[i / kWidth];
  }
  for (const TapPooling pooling : {TapPooling::kMean, TapPooling::kFirst, TapPooling::kLast, TapPooling::kMax,
                                   TapPooling::kMoments, TapPooling::kNormMoments}) {
    const std::vector<TapSpec> taps{{1, TapSite::kUp, pooling, true, kWidth}};
    Prefill plain(taps, prompt);
    plain.add({1, TapSite::kUp, multiplied, 0, true});
    for (const std::size_t chunk : {1, 3, 6}) {
      Prefill scaled(taps, prompt);
      for (std::size_t first = 0; first < scales.size(); first += chunk) {
        scaled.add({1, TapSite::kUp, std::span(rows).subspan(first * kWidth, chunk * kWidth), first, true,
                    std::span(scales).subspan(first, chunk)});
      }
      EXPECT_THAT(std::vector(scaled.features().begin(), scaled.features().end()),
                  Pointwise(FloatNear(1e-5F), std::vector(plain.features().begin(), plain.features().end())));
    }
  }
}

TEST(Prefill, BoundsEachScaledRowWhateverThePooling) {
  for (const TapPooling pooling : {TapPooling::kFirst, TapPooling::kMoments}) {
    Prefill prefill({{1, TapSite::kUp, pooling, false, 1}}, {{5, 6, 7}, 0, 3});
    const std::vector<float> rows{1, 2, 1};
    const auto refusal = [&](const std::vector<float>& scales) {
      return error_of([&] { prefill.add({1, TapSite::kUp, rows, 0, false, scales}); });
    };
    EXPECT_THAT(refusal({1, 1}), HasSubstr("3 rows have 2 scales"));
    for (const float bad : {std::nanf(""), std::numeric_limits<float>::infinity(), 5.1e8F})
      EXPECT_THAT(refusal({1, bad, 1}), HasSubstr("token 1 has a value that is NaN, infinite"));
    EXPECT_TRUE(prefill.add({1, TapSite::kUp, rows, 0, false, std::vector{9e8F, 4.9e8F, 9e8F}}));
  }
}

TEST(Prefill, RefusesBadValuesAndGoesOn) {
  Prefill prefill({{1, TapSite::kUp, TapPooling::kMoments, false, 2}}, {{5, 6, 7}, 0, 3});
  const auto refusal = [&](const std::vector<float>& values, std::size_t first) {
    return error_of([&] { prefill.add({1, TapSite::kUp, values, first}); });
  };
  const auto pooled_refusal = [&](const std::vector<float>& values) {
    return error_of([&] { prefill.add_pooled(0, values); });
  };
  EXPECT_THAT(refusal({1, 2, 3}, 0), HasSubstr("layer 1's up projection: 3 floats are not whole rows of 2"));
  EXPECT_THAT(refusal(std::vector<float>(8), 0), HasSubstr("go past the prompt's 3 tokens"));
  EXPECT_THAT(refusal({1, 2}, SIZE_MAX), HasSubstr("go past"));
  EXPECT_THAT(refusal({1, 2}, 1), HasSubstr("token 0 is next"));
  for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity(), 1e30F}) {
    EXPECT_THAT(refusal({1, 2, 3, bad}, 0), HasSubstr("token 1 has a value that is NaN, infinite"));
    EXPECT_THAT(pooled_refusal({bad, 0, 1, 1}), HasSubstr("a pooled value is NaN"));
  }
  EXPECT_THAT(pooled_refusal({0, 0, 1, -1}), HasSubstr("a variance is negative"));
  EXPECT_THAT(pooled_refusal({0, 0}), HasSubstr("4 floats, not 2"));
  EXPECT_THROW(prefill.add_pooled(1, {}), UsageError);

  EXPECT_FALSE(prefill.add({1, TapSite::kUp, std::vector<float>{1, 0, 2, 0}}));
  EXPECT_FALSE(prefill.add({2, TapSite::kUp, std::vector<float>{1}}));
  EXPECT_THAT(refusal({2, 0}, 1), HasSubstr("token 2 is next"));
  EXPECT_THAT(error_of([&] { prefill.features(); }), HasSubstr("2 of its 3 pooled tokens were added"));
  EXPECT_TRUE(prefill.add({1, TapSite::kUp, std::vector<float>{6, 0}, 2}));
  EXPECT_THAT(std::vector(prefill.features().begin(), prefill.features().end()), ElementsAre(3, 0, 7, 0));
  EXPECT_THROW(prefill.decision(), UsageError);

  EXPECT_THROW(Prefill({{.width = 2}}, {{5}, 1, 1}), UsageError);
  EXPECT_THROW(Prefill({{.site = TapSite::kUp, .width = 2}}, {{5}, 0, 1}), UsageError);
  EXPECT_THROW(Prefill(std::vector<TapSpec>(), {{5}, 0, 1}), UsageError);
}

TEST(Prefill, DecidesAsRoutingDoes) {
  const OtherEngine engine;
  for (const char* method : {"turnout", "vecstat-kl", "normstat", "latentgate"}) {
    const Router router = Router::train(toy_examples(10, 1), on_ours(method));
    for (const Request& request : toy_requests(1, 2)) {
      Prefill prefill(router, request);
      EXPECT_EQ(prefill.stages(), taps_of(router));
      EXPECT_EQ(prefill.deepest_layer(), router.info().layers);
      engine.add_raw(prefill, 4);
      expect_alike(prefill.decision(), router.route(request));

      // Tokens after the pool change nothing in a decoder.
      PromptTokens longer = prefill.prompt();
      longer.ids.push_back(9);
      Prefill own(router, longer, {.top_k = 1});
      engine.run({&own, 1});
      EXPECT_EQ(own.decision().route, prefill.decision().route);
      EXPECT_EQ(own.decision().candidates.size(), 1);
    }
    EXPECT_EQ(Prefill(router, "").decision(), router.route(""));
    const Request loop({{"user", "1 2"}, {"assistant", ""}, {"tool", "b"}});
    EXPECT_EQ(Prefill(router, loop, {.current_route = "marks"}).decision(),
              router.route(loop, {.current_route = "marks"}));
    EXPECT_EQ(router.route(loop, {.current_route = "marks"}).tokens, 0);
    EXPECT_THROW(Prefill(router, "1", {.multi = true}), UsageError);
    EXPECT_THAT(error_of([&] { Prefill(router, PromptTokens{{407}, 0, 1}); }),
                HasSubstr("vocabulary of 407"));
  }
}

TEST(Prefill, LeavesAtAnEarlyStage) {
  const auto engine = std::make_shared<OtherEngine>("mpnet");
  engine->described.model = "model";  // as the stored router knows it
  const Router router = load_on(engine, fixture("routers/v1/turnout.turnout"));
  ASSERT_EQ(taps_of(router).size(), 2);
  std::set<int> layers;
  for (const Request& request : toy_requests(5, 2)) {
    for (const bool early_exit : {true, false}) {
      Prefill prefill(router, request, {.early_exit = early_exit});
      engine->add_raw(prefill, 100);
      expect_alike(prefill.decision(), router.route(request, {.early_exit = early_exit}));
      layers.insert(prefill.decision().layers);
    }
  }
  EXPECT_THAT(layers, ElementsAre(0, router.info().layers));
}

TEST(ExternalBackbone, TrainsRoutesLearnsAndIsRecorded) {
  const TempDir folder;
  const auto engine = std::make_shared<OtherEngine>();
  for (const char* method : {"turnout", "vecstat-cos"}) {
    const Router ours = Router::train(toy_examples(10, 1), on_ours(method));
    const Router trained =
        train_on(engine, toy_examples(10, 1), {.method = method, .precision = Precision::kF32});
    trained.save(folder / "router");
    const Router loaded = load_on(engine, folder / "router");
    const Router moved = Router::load(folder / "router", {fixture("models/qwen2")});
    for (const Request& request : toy_requests(2, 2)) {
      expect_alike(trained.route(request), ours.route(request));
      EXPECT_EQ(loaded.route(request), trained.route(request));
      expect_alike(moved.route(request), trained.route(request));
    }
    EXPECT_EQ(backbone_of(moved), engine->described);
    EXPECT_EQ(backbone_warning(loaded), std::nullopt);
    EXPECT_EQ(backbone_warning(ours), std::nullopt);
    EXPECT_THAT(backbone_warning(moved),
                Optional(HasSubstr("made on other in f32 and runs on turnout in f32")));
    moved.save(folder / "again");
    EXPECT_EQ(read_file(folder / "again"), read_file(folder / "router"));

    const Lesson lesson{{{"x y z x", "added"}, {"z z y x", "added"}}};
    expect_alike(learn(loaded, lesson).route("x y z x"), learn(ours, lesson).route("x y z x"));
    EXPECT_THAT(error_of([&] { loaded.save(folder / "bundle", {.bundle = true}); }),
                HasSubstr("cannot be bundled"));
    engine->reads = {.tokenizer_json = engine->loaded.model.backend->files().tokenizer_json,
                     .start_token = 400};
  }
}

TEST(ExternalBackbone, RunsOurRouterWithoutItsModelsFiles) {
  const TempDir folder;
  std::filesystem::copy(fixture("models/qwen2"), folder / "Qwen-2");
  const Router ours = Router::train(toy_examples(10, 1), {.model = folder / "Qwen-2"});
  ours.save(folder / "router");
  const auto engine = std::make_shared<OtherEngine>();
  const auto refusal = [&] { return error_of([&] { load_on(engine, folder / "router"); }); };

  ++engine->described.layers;
  EXPECT_THAT(refusal(), AllOf(HasSubstr("3 decoder layers"), HasSubstr("has 4 decoder layers")));
  --engine->described.layers;
  std::filesystem::remove_all(folder / "Qwen-2");
  ++engine->described.widths[TapSite::kHidden];
  EXPECT_THAT(refusal(), HasSubstr("does not fit the backbone's model"));
  --engine->described.widths[TapSite::kHidden];

  const Router loaded = load_on(engine, folder / "router");
  EXPECT_EQ(loaded.route("1 2 3 4 1 2").route, "digits");
  EXPECT_THAT(backbone_warning(loaded),
              Optional(HasSubstr("made on turnout in int8 and runs on other in f32")));
  loaded.save(folder / "again");
  EXPECT_EQ(read_file(folder / "again"), read_file(folder / "router"));

  const Refit refitted = refit(loaded, {.check = toy_examples(1, 1)});
  ASSERT_TRUE(refitted.kept);
  EXPECT_EQ(backbone_of(refitted.router), engine->described);
}

TEST(ExternalBackbone, IsToldFromOthersByNameShapeAndChecksum) {
  const TempDir folder;
  const auto engine = std::make_shared<OtherEngine>();
  engine->described.checksum = "one";
  train_on(engine, toy_examples(3, 1), {.method = "normstat"}).save(folder / "router");
  const auto load = [&] { return load_on(engine, folder / "router"); };

  engine->described.checksum = "two";
  EXPECT_THAT(error_of(load), HasSubstr("other weights"));
  engine->described.number_type = "bf16";
  for (const char* name : {"Other/Qwen_2@main", "/models/qwen2/", "/hub/models--acme--qwen2/snapshots/abc",
                           "/hub/models--acme--all/snapshots/abc/qwen2.Q4_K_M.gguf"}) {
    engine->described.model = name;
    EXPECT_THAT(backbone_warning(load()), Optional(HasSubstr("runs on other in bf16"))) << name;
  }
  ++engine->described.widths[TapSite::kUp];
  EXPECT_THAT(error_of(load), HasSubstr("the widths 24/24/12/12/24/28/29/24"));
  for (const char* name : {"acme/qwen2-instruct", "qwen2/base", "qwen2-coder.gguf"}) {
    engine->described.model = name;
    EXPECT_THAT(error_of(load), HasSubstr("was made with the model acme/qwen2, not")) << name;
  }
  const ScopedEnv offline("HF_HUB_OFFLINE", "1");
  EXPECT_THAT(error_of([&] { Router::load(folder / "router"); }),
              HasSubstr("was made on other, and our engine"));
}

TEST(ExternalBackbone, FramesAChatAndNamesItsOwnFaults) {
  const auto engine = std::make_shared<OtherEngine>();
  const auto train = [&] {
    return train_on(engine, toy_examples(3, 1), {.method = "normstat", .settings = {{"prompt", "chat"}}});
  };
  EXPECT_THAT(error_of(train), HasSubstr("has no chat template"));
  engine->reads.chat_prefix = {401};
  engine->reads.chat_suffix = {402};
  EXPECT_THAT(Prefill(train(), "1").prompt().ids, ElementsAre(401, engine->encode("1", false)[0], 402));

  engine->works = false;
  EXPECT_THAT(error_of(train),
              HasSubstr("the backbone left a prompt unfinished: layer 1's query projection"));
  engine->reads.chat_suffix = {-1};
  EXPECT_THAT(error_of(train), HasSubstr("the token -1 is outside"));
  engine->described.widths.erase(TapSite::kHidden);
  EXPECT_THAT(error_of(train), HasSubstr("hidden width is 0"));
  engine->described.engine = "turnout";
  EXPECT_THAT(error_of(train), HasSubstr("is taken"));
  EXPECT_THROW(train_on(nullptr, toy_examples(3, 1)), UsageError);
  EXPECT_THROW(train_on(engine, toy_examples(3, 1), {.model = "small"}), UsageError);
}

}  // namespace
}  // namespace turnout::routing
