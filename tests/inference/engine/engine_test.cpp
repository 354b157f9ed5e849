#include "inference/engine/engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <thread>

#include "base/file.h"
#include "base/safetensors.h"
#include "inference/open_model.h"
#include "support/support.h"

namespace turnout::inference::engine {
namespace {

using testing::HasSubstr;
using Floats = std::vector<float>;

constexpr int kLayers = 3;
constexpr std::array kSiteNames{"hidden", "q", "k", "v", "o", "gate", "up", "down"};

double relative_error(std::span<const float> ours, std::span<const float> reference) {
  EXPECT_EQ(ours.size(), reference.size());
  double error = 0;
  double size = 1e-20;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    error += std::pow(ours[i] - reference[i], 2);
    size += std::pow(reference[i], 2);
  }
  return std::sqrt(error / size);
}

// A fixture model, and what transformers computes with it.
struct Tiny {
  explicit Tiny(const std::string& name)
      : files(open_model(test::fixture("models/" + name).string())),
        config(parse_config(files.config_json, "config.json")),
        reference(read_safetensors(test::fixture("models/" + name + "/reference.safetensors"))) {
    for (int text = 0; text < 4; ++text) {
      const std::string key = fmt::format("{}.ids", text);
      const auto ids = copy_tensor<TokenId>(reference.tensors, key, reference.tensors.at(key).shape);
      prompts.push_back({ids, 0, ids.size()});
    }
  }

  Engine engine(Precision precision, ThreadPool& pool,
                const kernels::Kernels& kernels = kernels::active()) const {
    return {files, config, {kLayers, 60, precision}, pool, {}, kernels};
  }
  Floats expected(std::size_t text, const std::string& name) const {
    return reference.tensors.at(fmt::format("{}.{}", text, name)).floats();
  }
  Floats expected_mean(std::size_t text, int layer, std::size_t begin, std::size_t end) const {
    const Floats hidden = expected(text, fmt::format("hidden.{}", layer));
    Floats mean(config.shape.width(Site::kHidden));
    for (std::size_t i = begin * mean.size(); i < end * mean.size(); ++i)
      mean[i % mean.size()] += hidden[i] / static_cast<float>(end - begin);
    return mean;
  }

  ModelFiles files;
  Config config;
  Safetensors reference;
  std::vector<Prompt> prompts;
};

class EachFamily : public testing::TestWithParam<std::string> {
 protected:
  Tiny tiny{GetParam()};
  ThreadPool pool{2};
};

INSTANTIATE_TEST_SUITE_P(Engine, EachFamily,
                         testing::Values("bert", "llama", "mpnet", "roberta", "qwen2", "qwen3", "llama3",
                                         "phi3"),
                         [](const auto& family) { return family.param; });

TEST_P(EachFamily, HiddenStatesMatchTransformersAtEveryLayer) {
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::kF32, 1e-5), std::pair(Precision::kInt8, 0.08)}) {
    const Engine engine = tiny.engine(precision, pool);
    for (int layer = 0; layer <= kLayers; ++layer) {
      for (std::size_t text = 0; text < tiny.prompts.size(); ++text) {
        const Prompt& prompt = tiny.prompts[text];
        EXPECT_LT(relative_error(extract_features(engine, {&prompt, 1}, {{layer}}),
                                 tiny.expected_mean(text, layer, 0, prompt.ids.size())),
                  tolerance)
            << "layer " << layer << ", text " << text;
      }
    }
  }
}

// Calls check(error, description) for each tap on a projection and each text.
template <typename Check>
void compare_projections(const Tiny& tiny, const Engine& engine, const Check& check) {
  for (int layer = 1; layer <= kLayers; ++layer) {
    for (const Site site : kProjections) {
      if (tiny.config.shape.width(site) == 0) continue;
      for (const auto& [name, tap] :
           {std::pair("moments", Tap{layer, site, Pooling::kMoments}),
            std::pair("norm_moments", Tap{layer, site, Pooling::kNormMoments}),
            std::pair("normalised_moments", Tap{layer, site, Pooling::kMoments, true})}) {
        const Floats packed = extract_features(engine, tiny.prompts, {tap});
        const std::size_t size = packed.size() / tiny.prompts.size();
        const std::string key =
            fmt::format("{}.{}.{}", kSiteNames[static_cast<std::size_t>(site)], layer, name);
        for (std::size_t text = 0; text < tiny.prompts.size(); ++text) {
          check(relative_error(std::span(packed).subspan(text * size, size), tiny.expected(text, key)),
                fmt::format("{}, text {}", key, text));
        }
      }
    }
  }
}

TEST_P(EachFamily, ProjectionTapsMatchTransformers) {
  compare_projections(tiny, tiny.engine(Precision::kF32, pool),
                      [](double error, const std::string& tap) { EXPECT_LT(error, 2e-5) << tap; });
}

// Rounding costs about 1% a product, and a tap lies behind up to 12 of them.
TEST_P(EachFamily, ProjectionTapsStayNearTransformersInInt8) {
  std::vector<double> errors;
  compare_projections(tiny, tiny.engine(Precision::kInt8, pool), [&](double error, const std::string& tap) {
    EXPECT_LT(error, 0.12) << tap;
    errors.push_back(error);
  });
  std::ranges::sort(errors);
  EXPECT_LT(errors[errors.size() / 2], 0.025);
}

TEST_P(EachFamily, TheTensorsInUseSufficeAndHoldNothingOfLaterLayers) {
  const Extent extent{2, 60, Precision::kF32};
  const Engine whole(tiny.files, tiny.config, extent, pool);
  ModelFiles bundle = tiny.files;
  bundle.tensors = whole.tensors_in_use();
  for (const auto& [name, tensor] : bundle.tensors) {
    EXPECT_THAT(name, testing::Not(testing::ContainsRegex(R"(\.2\.|lm_head|model\.norm|pooler)")));
  }
  EXPECT_EQ(extract_features(Engine(bundle, tiny.config, extent, pool), tiny.prompts, {{2}}),
            extract_features(whole, tiny.prompts, {{2}}));
}

TEST(Fixtures, DependOnEachSwitchOfTheirFamily) {
  const auto error_with = [](const std::string& family, void (*change)(Config&)) {
    Tiny tiny(family);
    change(tiny.config);
    ThreadPool pool(1);
    const Prompt& prompt = tiny.prompts[3];
    return relative_error(extract_features(tiny.engine(Precision::kF32, pool), {&prompt, 1}, {{kLayers}}),
                          tiny.expected_mean(3, kLayers, 0, prompt.ids.size()));
  };
  constexpr double kPlain = 1e-3;  // a hundred times the tolerance
  EXPECT_GT(error_with("qwen2", [](Config& c) { c.attention_bias = false; }), kPlain);
  EXPECT_GT(error_with("qwen3", [](Config& c) { c.head_norm = false; }), kPlain);
  // A pair of each band: kept, blended and slowed.
  EXPECT_GT(error_with("llama3", [](Config& c) { c.rope.factors[0] = 32; }), kPlain);
  EXPECT_GT(error_with("llama3", [](Config& c) { c.rope.factors[2] = 1; }), kPlain);
  EXPECT_GT(error_with("llama3", [](Config& c) { c.rope.factors[2] = 32; }), kPlain);
  EXPECT_GT(error_with("llama3", [](Config& c) { c.rope.factors[3] = 1; }), kPlain);
  EXPECT_GT(error_with("phi3", [](Config& c) { c.rope.factors[1] = 1; }), kPlain);
  EXPECT_GT(error_with("phi3", [](Config& c) { c.rope.attention_factor = 1; }), kPlain);
  EXPECT_GT(error_with("phi3", [](Config& c) { c.rope.factors.push_back(1); }), kPlain);
}

TEST_P(EachFamily, PoolsOnlyTheGivenSpan) {
  const Engine engine = tiny.engine(Precision::kF32, pool);
  const Prompt prompt{tiny.prompts[2].ids, 2, 9};
  const auto pooled = [&](Pooling pooling) {
    return extract_features(engine, {&prompt, 1}, {{2, Site::kHidden, pooling}});
  };
  EXPECT_LT(relative_error(pooled(Pooling::kMean), tiny.expected_mean(2, 2, 2, 9)), 1e-5);
  EXPECT_LT(relative_error(pooled(Pooling::kFirst), tiny.expected_mean(2, 2, 2, 3)), 1e-5);
  EXPECT_LT(relative_error(pooled(Pooling::kLast), tiny.expected_mean(2, 2, 8, 9)), 1e-5);
  Floats largest = tiny.expected_mean(2, 2, 2, 3);
  for (std::size_t token = 3; token < 9; ++token) {
    const Floats row = tiny.expected_mean(2, 2, token, token + 1);
    for (std::size_t i = 0; i < row.size(); ++i) largest[i] = std::max(largest[i], row[i]);
  }
  EXPECT_LT(relative_error(pooled(Pooling::kMax), largest), 1e-5);
}

TEST_P(EachFamily, FeaturesAreTheSameBitsInAnyBatchOnAnyThreadsAndInstructionSet) {
  const std::vector<Tap> taps{{kLayers}, {2, Site::kDown, Pooling::kMoments}};
  constexpr int kCopies = 15;  // enough packs for each thread to take its own
  for (const Precision precision : {Precision::kInt8, Precision::kF32}) {
    ThreadPool one_thread(1);
    const Engine plain = tiny.engine(precision, one_thread, kernels::plain);
    Floats alone;
    for (const Prompt& prompt : tiny.prompts) {
      const Floats features = extract_features(plain, {&prompt, 1}, taps);
      alone.insert(alone.end(), features.begin(), features.end());
    }
    for (const kernels::Kernels* kernels : kernels::supported()) {
      EXPECT_EQ(extract_features(tiny.engine(precision, pool, *kernels), tiny.prompts, taps), alone)
          << kernels->name;
    }

    std::vector<Prompt> many;
    Floats expected;
    for (int copy = 0; copy < kCopies; ++copy) {
      many.insert(many.end(), tiny.prompts.begin(), tiny.prompts.end());
      expected.insert(expected.end(), alone.begin(), alone.end());
    }
    const Engine shared = tiny.engine(precision, pool);
    const std::jthread other_caller([&] { EXPECT_EQ(extract_features(shared, tiny.prompts, taps), alone); });
    EXPECT_EQ(extract_features(shared, many, taps), expected);
  }
}

// Decides the even prompts at the first stage.
struct DropsEvenPrompts final : TapConsumer {
  const TapStages& stages() const override { return taps; }
  Reply offer(std::size_t prompt, std::size_t stage, const Features& features) override {
    offers[prompt].emplace_back(features.values.begin(), features.values.end());
    return stage == 0 && prompt % 2 == 0 ? Reply::kDecided : Reply::kMore;
  }

  TapStages taps{{{1}}, {{0}, {kLayers}}};
  std::array<std::vector<Floats>, 4> offers;
};

TEST_P(EachFamily, ResumesTheUndecidedPromptsOnly) {
  const Engine engine = tiny.engine(Precision::kInt8, pool);
  DropsEvenPrompts consumer;
  engine.run(tiny.prompts, consumer);
  for (std::size_t i = 0; i < tiny.prompts.size(); ++i) {
    ASSERT_EQ(consumer.offers[i].size(), 1 + i % 2);
    for (std::size_t stage = 0; stage < consumer.offers[i].size(); ++stage) {
      EXPECT_EQ(consumer.offers[i][stage],
                extract_features(engine, {&tiny.prompts[i], 1}, consumer.taps[stage]));
    }
  }
}

class Bert : public testing::Test {
 protected:
  Floats features() {
    return extract_features(tiny.engine(Precision::kInt8, pool), tiny.prompts, {{kLayers}});
  }
  void poison(const std::string& name) {
    Tensor& tensor = tiny.files.tensors.at(name);
    tensor = Tensor::of(Floats(tensor.elements(), std::numeric_limits<float>::quiet_NaN()), tensor.shape);
  }

  test::TempDir cache;
  test::ScopedEnv use_cache{"TURNOUT_CACHE", cache.path()};
  Tiny tiny{"bert"};
  ThreadPool pool{1};
};

TEST_F(Bert, ASecondStartReadsThePackedWeightsAndNotTheModels) {
  const Floats first = features();
  poison("encoder.layer.1.output.dense.weight");
  EXPECT_EQ(features(), first);
  std::filesystem::remove_all(cache / "packed");
  EXPECT_THAT(test::error_of([&] { features(); }),
              HasSubstr("'encoder.layer.1.output.dense' are not all finite"));
}

TEST_F(Bert, DamagedPackedWeightsAreMadeAgain) {
  const Floats first = features();
  const std::filesystem::path folder = std::filesystem::directory_iterator(cache / "packed")->path();
  const std::string whole = read_file(folder / "layer-1.safetensors");
  std::filesystem::copy(folder / "layer-1.safetensors", folder / "layer-2.safetensors",
                        std::filesystem::copy_options::overwrite_existing);
  std::ofstream(folder / "layer-1.safetensors", std::ios::binary)
      << whole.substr(0, whole.size() - 9000) << std::string(9000, 'x');
  std::filesystem::resize_file(folder / "layer-3.safetensors", 100);
  EXPECT_EQ(features(), first);
  EXPECT_EQ(read_file(folder / "layer-1.safetensors"), whole);
}

TEST_F(Bert, WorksWithoutAWritableCache) {
  const Floats first = features();
  const test::ScopedEnv unwritable("TURNOUT_CACHE", cache.write("file", "") / "below");
  EXPECT_EQ(features(), first);
}

TEST_F(Bert, NeedsOnlyTheLayersInUse) {
  std::erase_if(tiny.files.tensors,
                [](const auto& entry) { return entry.first.starts_with("encoder.layer.2."); });
  const Engine engine(tiny.files, tiny.config, {2, 60, Precision::kF32}, pool);
  EXPECT_LT(relative_error(extract_features(engine, {tiny.prompts.data(), 1}, {{2}}),
                           tiny.expected_mean(0, 2, 0, 3)),
            1e-5);
  EXPECT_THAT(test::error_of([&] { extract_features(engine, tiny.prompts, {{3}}); }),
              HasSubstr("only 2 are loaded"));
  EXPECT_THAT(test::error_of([&] { features(); }), HasSubstr("lack the tensor 'encoder.layer.2."));
}

TEST_F(Bert, RefusesBadPromptsAndNumbers) {
  const auto refusal = [&](const Prompt& prompt) {
    return test::error_of(
        [&] { extract_features(tiny.engine(Precision::kInt8, pool), {&prompt, 1}, {{1}}); });
  };
  EXPECT_THAT(refusal({{100000}, 0, 1}), HasSubstr("outside the model's vocabulary"));
  EXPECT_THAT(refusal({{}, 0, 0}), HasSubstr("cannot be pooled"));
  EXPECT_THAT(refusal({std::vector<TokenId>(61), 0, 1}), HasSubstr("over the limit of 60"));
  poison("embeddings.LayerNorm.bias");
  EXPECT_THAT(refusal(tiny.prompts[0]), HasSubstr("not finite"));
}

}  // namespace
}  // namespace turnout::inference::engine
