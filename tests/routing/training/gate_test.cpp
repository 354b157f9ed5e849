#include "routing/training/gate.h"

#include <algorithm>
#include <string>
#include <vector>

#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/learning.h"

namespace turnout::routing {
namespace {

// Two routers with the same candidates, of which the careful one routes nothing to "marks".
class Replacing : public testing::Test {
 protected:
  // Ten right rows of each other route, and texts that the bold router sends to "marks", with these labels.
  std::vector<Example> check_with(std::size_t marks, std::size_t others,
                                  const std::optional<std::string>& label) const {
    std::vector<Example> check = test::toy_examples(10, 2);
    std::erase_if(check, [](const Example& example) { return example.route == "marks"; });
    std::size_t taken = 0;
    for (const Request& request : test::toy_requests(60, 3)) {
      if (bold.route(request).route != "marks" || careful.route(request).route || taken == marks + others)
        continue;
      check.push_back({request, taken++ < marks ? "marks" : label});
    }
    EXPECT_EQ(taken, marks + others);
    return check;
  }

  Router bold = Router::train(test::toy_examples(12, 1), {.model = test::fixture("models/mpnet")});
  Router careful = learn(bold, {.routes = {{.name = "marks", .min_confidence = 1}}});
};

TEST_F(Replacing, MoreMisroutesAreRefusedThoughTheAccuracyIsTheSame) {
  const GateResult result = check_replacement(careful, bold, check_with(1, 10, "digits"), {}, {});
  EXPECT_EQ(result.before, result.after);
  EXPECT_EQ(result.routing_after.routed_wrong, result.routing_before.routed_wrong + 10);
  EXPECT_THAT(result.refusal, testing::Optional(testing::StartsWith("it misroutes")));
  EXPECT_EQ(check_replacement(careful, bold, check_with(1, 2, "digits"), {}, {}).refusal, std::nullopt);
}

TEST_F(Replacing, RoutingLessIsRefusedUnlessItSparesMisroutes) {
  for (const bool is_server : {false, true}) {
    const Gate gate{.is_server = is_server};
    EXPECT_EQ(check_replacement(bold, careful, check_with(10, 10, std::nullopt), gate, {}).refusal,
              std::nullopt);
    EXPECT_EQ(check_replacement(bold, careful, check_with(0, 10, "digits"), gate, {}).refusal, std::nullopt);
    EXPECT_THAT(check_replacement(bold, careful, check_with(10, 0, std::nullopt), gate, {}).refusal,
                testing::Optional(testing::EndsWith("check it on requests of no route too")));
  }
}

}  // namespace
}  // namespace turnout::routing
