#include "inference/engine/config.h"

#include <fmt/core.h>

#include "support/support.h"

namespace turnout::inference::engine {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;

// A field that is given again replaces the earlier one.
Config parse(std::string_view fields, std::string_view type = "llama") {
  return parse_config(
      fmt::format(R"({{"model_type": "{}", "num_hidden_layers": 2, "vocab_size": 9, "hidden_size": 16,
                       "intermediate_size": 8, "num_attention_heads": 4, "max_position_embeddings": 131072, {}}})",
                  type, fields),
      "m/config.json");
}

std::string refusal(std::string_view fields, std::string_view type = "llama") {
  return test::error_of([&] { parse(fields, type); });
}

TEST(ParseConfig, NamesWhatItCannotRun) {
  EXPECT_THAT(refusal(R"("model_type": "gpt2")"), HasSubstr("m/config.json: unknown architecture \"gpt2\""));
  EXPECT_THAT(refusal(R"("rope_scaling": {"rope_type": "yarn"})"), HasSubstr("'rope_type' is \"yarn\""));
  EXPECT_THAT(refusal(R"("hidden_act": "relu")"), HasSubstr("'hidden_act' is \"relu\""));
  EXPECT_THAT(refusal(R"("hidden_size": -8)"), HasSubstr("'hidden_size' is -8"));
  EXPECT_THAT(refusal(R"("num_key_value_heads": 3)"), HasSubstr("cannot share 3 key heads"));
  EXPECT_THAT(refusal(R"("quantization_config": {})"), HasSubstr("already quantised"));
  EXPECT_THAT(test::error_of([] { parse_config("[]", "c"); }), HasSubstr("'model_type' is missing"));
  EXPECT_THAT(test::error_of([] { parse_config("{\"a\":", "c"); }),
              HasSubstr("restore the model's own file"));
}

TEST(ParseConfig, NamesWhatIsWrongWithRope) {
  EXPECT_THAT(refusal(R"("rope_parameters": {"type": "linear"})", "qwen2"),
              HasSubstr("'type' is \"linear\""));
  EXPECT_THAT(refusal(R"("rope_scaling": {"type": "llama3"})"), HasSubstr("'factor' is missing"));
  EXPECT_THAT(
      refusal(
          R"("rope_scaling": {"type": "llama3", "factor": 8, "low_freq_factor": 2, "high_freq_factor": 2})"),
      HasSubstr("is not above"));
  for (const char* factors : {"[1]", "[1, 0]", "[1, true]", "2"}) {
    EXPECT_THAT(refusal(fmt::format(R"("rope_scaling": {{"type": "longrope", "short_factor": {}}})", factors),
                        "phi3"),
                HasSubstr("'short_factor' is not 2 positive numbers"));
  }
  EXPECT_THAT(refusal(R"("partial_rotary_factor": 0.5)"), HasSubstr("'partial_rotary_factor' is 0.5"));
  EXPECT_THAT(refusal(R"("partial_rotary_factor": 0.75)", "phi3"), HasSubstr("not whole pairs"));
  EXPECT_THAT(refusal(R"("partial_rotary_factor": 2)", "phi3"), HasSubstr("not whole pairs"));
}

TEST(ParseConfig, ReadsLongRopeInEitherSpellingAndStopsBeforeTheLongFactors) {
  for (
      const char* fields :
      {R"("original_max_position_embeddings": 4096, "rope_theta": 50, "partial_rotary_factor": 0.5,
           "rope_scaling": {"type": "su", "short_factor": [3]})",
       R"("rope_scaling": null, "rope_parameters": {"rope_type": "longrope", "short_factor": [3], "rope_theta": 50,
           "original_max_position_embeddings": 4096, "partial_rotary_factor": 0.5})"}) {
    const Config config = parse(fields, "phi3");
    EXPECT_EQ(config.rope.theta, 50);
    EXPECT_THAT(config.rope.factors, ElementsAre(3));
    EXPECT_THAT(config.rope.attention_factor, FloatNear(1.190238F, 1e-6F));  // the root of 1 + 5 / 12
    EXPECT_EQ(config.shape.max_tokens, 4096);
  }
}

TEST(ParseConfig, StopsAtASlidingWindowOnlyIfItIsLive) {
  const auto limit = [](std::string_view type, std::string_view fields) {
    return parse(fmt::format(R"("sliding_window": 100, "max_window_layers": 1, {})", fields), type)
        .shape.max_tokens;
  };
  EXPECT_EQ(limit("phi3", R"("use_sliding_window": false)"), 100);
  EXPECT_EQ(limit("phi3", R"("sliding_window": null)"), kMaxTokens);
  EXPECT_EQ(limit("llama", R"("use_sliding_window": true)"), kMaxTokens);
  for (const char* qwen : {"qwen2", "qwen3"}) {
    EXPECT_EQ(limit(qwen, R"("use_sliding_window": false)"), kMaxTokens);
    EXPECT_EQ(limit(qwen, R"("use_sliding_window": true)"), 100);
    EXPECT_EQ(limit(qwen, R"("use_sliding_window": true, "max_window_layers": 2)"), kMaxTokens);
    EXPECT_EQ(limit(qwen, R"("use_sliding_window": true, "layer_types": ["full_attention"])"), kMaxTokens);
    EXPECT_EQ(limit(qwen, R"("use_sliding_window": true, "layer_types": ["sliding_attention"])"), 100);
  }
}

}  // namespace
}  // namespace turnout::inference::engine
