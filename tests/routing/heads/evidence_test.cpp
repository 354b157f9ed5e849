#include "routing/heads/default/evidence.h"

#include "support/support.h"

namespace turnout::routing {
namespace {

ExampleIndex::Match match_with(std::size_t route, float cosine) {
  ExampleIndex::Match match{};
  match.route = route;
  match.cosine = cosine;
  return match;
}

TEST(Evidence, TheLeadIsOverTheNearestRivalAndIsBounded) {
  const std::vector nearest{match_with(0, 0.9F), match_with(1, 0.8F), match_with(0, 0.7F),
                            match_with(2, 0.1F)};
  EXPECT_NEAR(lead_in_cosine(nearest, 0), 0.1, 1e-6);
  EXPECT_NEAR(lead_in_cosine(nearest, 1), -0.1, 1e-6);
  EXPECT_NEAR(lead_in_cosine(nearest, 2), -0.4, 1e-6);
}

TEST(Evidence, ExamplesThatDifferExplainMoreThanCopiesDo) {
  const std::vector nearest{match_with(0, 0.6F), match_with(0, 0.6F)};
  const RouteFit copies = route_fit(nearest, std::vector{1.F, 1.F, 1.F, 1.F}, 0);
  const RouteFit varied = route_fit(nearest, std::vector{1.F, 0.F, 0.F, 1.F}, 0);
  EXPECT_GT(varied.explained, copies.explained);
  EXPECT_EQ(copies.closeness, 1);
  EXPECT_EQ(varied.closeness, 0);
  EXPECT_EQ(route_fit(nearest, std::vector{1.F, 0.F, 0.F, 1.F}, 1).explained, 0);
}

}  // namespace
}  // namespace turnout::routing
