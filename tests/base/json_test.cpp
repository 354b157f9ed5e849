#include "base/json.h"

#include <gtest/gtest.h>

#include <limits>

#include "base/escapes.h"

namespace turnout::inline base {
namespace {

TEST(LoneSurrogates, AreMendedInPlace) {
  const auto mended = [](std::string json) {
    mend_lone_surrogates(json.data(), json.size());
    return json;
  };
  EXPECT_EQ(mended(R"("a\ud83d")"), R"("a\ufffd")");
  EXPECT_EQ(mended(R"(\uDE00\uD83D\ud83d\ude00\ud83d\n\ud83d)"), R"(\ufffd\ufffd\ud83d\ude00\ufffd\n\ufffd)");
  for (const char* whole : {R"(\\ud83d)", R"(\ud7ff\ue000)", R"(\ud83)", "\\", ""})
    EXPECT_EQ(mended(whole), whole);
}

TEST(LoneSurrogates, AreReadAsReplacementCharacters) {
  constexpr std::string_view kJson = R"({"\udc00": "cut \ud83d"})";
  EXPECT_EQ(parse_json(kJson, "it"), (Json{{"\uFFFD", "cut \uFFFD"}}));
  EXPECT_TRUE(is_valid_json(kJson));
  EXPECT_FALSE(is_valid_json(R"("\ud83)"));
}

TEST(OrderedJson, WritesAFloatWithItsOwnDigits) {
  EXPECT_EQ(dump_json(OrderedJson{{"one", 0.1F}, {"many", std::vector{0.3F, 1e-7F, 2.0F}}}),
            R"({"one":0.1,"many":[0.3,1e-07,2.0]})");
  EXPECT_EQ(dump_json(OrderedJson(0.1 + 0.2)), "0.30000000000000004");
}

TEST(OrderedJson, WritesNullForWhatIsMissingOrNotFinite) {
  const OrderedJson json = {{"missing", std::optional<std::string>()},
                            {"present", std::optional(0.1F)},
                            {"nan", std::numeric_limits<float>::quiet_NaN()},
                            {"infinite", std::numeric_limits<double>::infinity()}};
  EXPECT_EQ(dump_json(json), R"({"missing":null,"present":0.1,"nan":null,"infinite":null})");
}

TEST(OrderedJson, ConvertsListsAndOptionalsWithAFunction) {
  const auto wrap = [](int number) { return OrderedJson{{"n", number}}; };
  EXPECT_EQ(dump_json(json_array(std::vector{1, 2}, wrap)), R"([{"n":1},{"n":2}])");
  EXPECT_EQ(dump_json(json_array(std::vector<int>(), wrap)), "[]");
  EXPECT_EQ(dump_json(json_or_null(std::optional(1), wrap)), R"({"n":1})");
  EXPECT_EQ(dump_json(json_or_null(std::optional<int>(), wrap)), "null");
}

}  // namespace
}  // namespace turnout::inline base
