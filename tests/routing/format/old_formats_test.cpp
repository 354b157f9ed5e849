#include <fstream>

#include "base/json.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

// Later releases may add fields, and maths libraries differ in the last digits.
void expect_same(const Json& now, const Json& then, const std::string& where) {
  if (then.is_number_float()) {
    EXPECT_NEAR(now.get<double>(), then.get<double>(), 1e-3) << where;
  } else if (then.is_object()) {
    for (const auto& [key, value] : then.items())
      expect_same(now.at(key), value, std::string(where).append(".").append(key));
  } else if (then.is_array()) {
    ASSERT_EQ(now.size(), then.size()) << where;
    for (std::size_t i = 0; i < then.size(); ++i) expect_same(now[i], then[i], where);
  } else {
    EXPECT_EQ(now, then) << where;
  }
}

TEST(OldFormats, EveryStoredRouterDecidesAsItDid) {
  int decisions = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(test::fixture("routers"))) {
    std::filesystem::path file = entry.path();
    if (file.extension() != ".turnout" || file.stem() == "llm") continue;  // llm_router_test.cpp has that
    const bool bundled = file.stem() == "turnout";
    const char* const model = file.stem() == "llama-cpp" ? "models/qwen2" : "models/mpnet";
    const Router router = Router::load(file, {bundled ? "" : test::fixture(model)});
    std::ifstream prompts(file.parent_path() / "prompts.txt");
    std::ifstream expected(file.replace_extension(".jsonl"));
    for (std::string prompt, line; std::getline(prompts, prompt) && std::getline(expected, line);
         ++decisions) {
      // That decision came from a second reading of texts with TeX, which no longer exists.
      if (file.stem() == "turnout-formulas" && prompt.find('$') != std::string::npos) continue;
      expect_same(parse_json(to_json(router.route(prompt, {.explain = true})), "now"),
                  parse_json(line, "then"), file);
    }
  }
  EXPECT_GE(decisions, 24);
}

TEST(OldFormats, ARouterWithARetiredSettingCanBeRefitted) {
  const Router router =
      Router::load(test::fixture("routers/v1/turnout-formulas.turnout"), {test::fixture("models/mpnet")});
  EXPECT_FALSE(router.info().settings.contains("formulas"));
  EXPECT_EQ(refit(router).router.route("1 2 3 4 4 3").route, "digits");
}

TEST(OldFormats, ARouterOfAnotherEngineSaysWhatMadeIt) {
  const std::filesystem::path file = test::fixture("routers/v1/llama-cpp.turnout");
  const BackboneInfo maker = backbone_of(Router::load(file, {test::fixture("models/qwen2")}));
  EXPECT_EQ(maker.engine, "llama.cpp");
  EXPECT_EQ(maker.number_type, "f32");
  EXPECT_EQ(maker.widths.at(TapSite::kKey), 12);
#ifdef TURNOUT_LLAMA
  EXPECT_EQ(backbone_warning(Router::load(file, {test::fixture("gguf/qwen2.gguf")})), std::nullopt);
#else
  EXPECT_THAT(test::error_of([&] { Router::load(file); }), testing::HasSubstr("-DTURNOUT_LLAMA=ON"));
  EXPECT_THAT(test::error_of([] { Embedder({.model = "a.gguf"}); }),
              testing::HasSubstr("-DTURNOUT_LLAMA=ON"));
#endif
}

}  // namespace
}  // namespace turnout::routing
