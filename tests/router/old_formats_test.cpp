#include <fstream>

#include "base/json.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout {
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
    if (file.extension() != ".turnout") continue;
    const bool bundled = file.stem() == "turnout";
    const Router router = Router::load(file, {bundled ? "" : test::fixture("models/mpnet")});
    std::ifstream prompts(file.parent_path() / "prompts.txt");
    std::ifstream expected(file.replace_extension(".jsonl"));
    for (std::string prompt, line; std::getline(prompts, prompt) && std::getline(expected, line);
         ++decisions) {
      expect_same(parse_json(to_json(router.route(prompt, {.explain = true})), "now"),
                  parse_json(line, "then"), file);
    }
  }
  EXPECT_GE(decisions, 24);
}

}  // namespace
}  // namespace turnout
