#include "base/json.h"

#include <gtest/gtest.h>

#include <limits>

namespace turnout::inline base {
namespace {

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
