// Training on unlabelled requests, and on labelled ones that were drawn from them.
#include <cmath>
#include <numeric>

#include "base/file.h"
#include "routing/heads/default/traffic_map.h"
#include "routing/linalg/neighbours.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/evaluation.h"
#include "turnout/learning.h"

namespace turnout::routing {
namespace {

using test::error_of;
using test::toy_examples;
using test::toy_requests;
using testing::Contains;
using testing::HasSubstr;

// Unit vectors along two rings that lie side by side.
Matrix two_rings(std::size_t count) {
  Matrix rows(count, 8);
  std::mt19937 random(1);
  std::uniform_real_distribution<float> uniform(0, 1);
  for (std::size_t row = 0; row < count; ++row) {
    const float angle = 6.28F * uniform(random);
    rows[row][0] = std::cos(angle);
    rows[row][1] = std::sin(angle);
    rows[row][2] = row % 2 == 0 ? 0.2F : -0.2F;
    set_length(rows[row], 1);
  }
  return rows;
}

TEST(Neighbours, AreThoseOfAPlainSearch) {
  ThreadPool pool(2);
  const Matrix rows = two_rings(600);
  const auto nearest = nearest_rows(rows, rows, 5, pool);
  for (std::size_t row = 0; row < rows.rows(); row += 37) {
    std::vector<float> cosines;
    cosines.reserve(rows.rows());
    for (std::size_t other = 0; other < rows.rows(); ++other)
      cosines.push_back(std::inner_product(rows[row].begin(), rows[row].end(), rows[other].begin(), 0.F));
    std::ranges::sort(cosines, std::greater());
    for (std::size_t i = 0; i < 5; ++i) EXPECT_NEAR(nearest[row].at(i).cosine, cosines[i], 1e-6);
  }
}

TEST(Neighbours, NoCentreIsALoneRow) {
  ThreadPool pool(1);
  Matrix rows = two_rings(60);
  std::ranges::fill(rows[0], 0);
  rows[0][7] = 1;
  const Matrix centres = cluster_centres(rows, 15, 3, pool);
  EXPECT_GT(centres.rows(), 5);
  for (std::size_t centre = 0; centre < centres.rows(); ++centre) EXPECT_LT(centres[centre][7], 0.6);
}

TEST(TrafficMap, JoinsWhatTheTrafficJoinsAndPlacesNothingElse) {
  ThreadPool pool(2);
  const TrafficMap map(two_rings(600), pool);
  const auto at = [&](std::vector<float> vector) {
    vector.resize(8);
    set_length(vector, 1);
    std::vector<float> coordinates(map.size());
    map.locate(vector, 1, coordinates);
    return coordinates;
  };
  const auto dot = [](const auto& a, const auto& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.F);
  };
  const std::vector<float> here = at({1, 0, 0.2F});
  // The second is as far along its own ring as the third is across the gap.
  EXPECT_GT(dot(here, at({0.92F, 0.39F, 0.2F})), 1.5F * dot(here, at({1, 0, -0.2F})));
  const std::vector<float> elsewhere = at({0, 0, 0, 1});
  EXPECT_LT(dot(elsewhere, elsewhere), 0.05F * dot(here, here));
}

class TrafficTraining : public testing::Test {
 protected:
  static Router trained(std::span<const Example> examples, TrainOptions options) {
    options.model = test::fixture("models/bert");
    return Router::train(examples, options);
  }
  static std::vector<Example> drawn(std::vector<Example> examples, const char* how) {
    for (Example& example : examples) example.fields = {{"drawn", how}};
    return examples;
  }
  static std::vector<Example> joined(std::vector<Example> first, const std::vector<Example>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  test::TempDir folder_;
  std::filesystem::path file_ = folder_ / "router";
  std::vector<Example> few_ = toy_examples(3, 1);
  std::vector<Request> log_ = toy_requests(80, 2);
};

TEST_F(TrafficTraining, StoresNoTextAndDoesNotDependOnTheLogsOrder) {
  log_.emplace_back("my secret is swordfish");
  const Router router = trained(few_, {.traffic = log_});
  EXPECT_EQ(router.info().traffic, log_.size());
  router.save(file_);
  const std::string bytes = read_file(file_);
  for (const Request& request : log_) EXPECT_EQ(bytes.find(request.messages[0].content), std::string::npos);
  EXPECT_EQ(export_dataset(router).examples.size(), few_.size());

  const std::vector<Request> requests = toy_requests(10, 3);
  EXPECT_EQ(Router::load(file_).route_batch(requests), router.route_batch(requests));
  EXPECT_NE(trained(few_, {}).route(requests[0]).certainty, router.route(requests[0]).certainty);
  std::ranges::reverse(log_);
  log_.push_back(log_[3]);
  EXPECT_EQ(trained(few_, {.traffic = log_}).info().version, router.info().version);
}

TEST_F(TrafficTraining, OutlivesLessonsAndRefits) {
  const Router router = trained(few_, {.traffic = log_});
  const Router taught =
      learn(router, {.examples = {{"1 2 3 4 1 2", "marks"}}, .rename_routes = {{"letters", "words"}}});
  EXPECT_EQ(taught.route("1 2 3 4 1 2").route, "marks");
  EXPECT_EQ(taught.route("b c d f f d c b").candidates[0].route, "words");
  const Refit again = refit(router);
  ASSERT_TRUE(again.kept) << again.reason;
  EXPECT_EQ(again.router.info().version, router.info().version);
}

TEST_F(TrafficTraining, SaysWhenItCannotBeUsed) {
  const Router router = trained(few_, {.traffic = std::vector<Request>(500, "1 2 3 4")});
  EXPECT_EQ(router.info().traffic, 0);
  EXPECT_THAT(router.info().advice, Contains(HasSubstr("the traffic was not used")));
  EXPECT_THAT(error_of([&] { trained(few_, {.method = "latentgate", .traffic = log_}); }),
              HasSubstr("cannot learn from unlabelled"));
  EXPECT_THAT(error_of([&] { trained(few_, {.method = "llm", .traffic = log_}); }), HasSubstr("unlabelled"));
}

TEST_F(TrafficTraining, OnlyRandomRowsMeasureAndEachIsUnseen) {
  // A fit that had seen a mislabelled row would route it as it is labelled.
  std::vector<Example> random = drawn(toy_examples(20, 4), "random");
  for (std::size_t i = 0; i < 6; ++i) random[i].route = random[i].route == "marks" ? "digits" : "marks";
  random[0].fields.emplace_back("Labelled By", "Model");
  const std::vector<Example> all = joined(joined(few_, random), drawn(toy_examples(10, 5), "chosen"));
  const Router router = trained(all, {});
  const RoutingCounts& counts = router.info().sample_routing;
  EXPECT_EQ(counts.examples, random.size());
  EXPECT_LE(counts.routed_right, random.size() - 6);
  EXPECT_GE(counts.routed_wrong, 3);
  EXPECT_EQ(router.info().sample_model_labelled, 1);
  EXPECT_EQ(router.info().validated, 0);

  router.save(file_);
  const Router loaded = Router::load(file_);
  EXPECT_EQ(loaded.info().sample_routing.routed_wrong, counts.routed_wrong);
  const Router from_export = trained(export_dataset(loaded).examples, {});
  EXPECT_EQ(from_export.info().sample_routing.routed_wrong, counts.routed_wrong);
  EXPECT_EQ(from_export.info().sample_model_labelled, 1);
}

TEST_F(TrafficTraining, NoCopyOfARandomRowFlattersIt) {
  std::vector<Example> random = drawn(toy_examples(10, 4), "random");
  for (std::size_t i = 0; i < 9; ++i) random[i].route = random[i].route == "marks" ? "digits" : "marks";
  for (const char* how : {"random", "chosen", ""}) {
    const Router router = trained(joined(joined(few_, random), drawn(random, how)), {});
    EXPECT_EQ(router.info().sample_routing.examples, random.size()) << how;
    EXPECT_LE(router.info().sample_routing.routed_right, random.size() - 8) << how;
  }
  // One request that is really asked often counts each time, and is known by then.
  const std::vector<Example> common = drawn(std::vector<Example>(10, {"w x y z", "marks"}), "random");
  EXPECT_EQ(trained(joined(few_, common), {}).info().sample_routing.routed_right, 10);
}

TEST_F(TrafficTraining, ALessonNeverLeavesAnUnfairSample) {
  const std::vector<Example> random = drawn(toy_examples(10, 4), "random");
  const auto measured_after = [&](const Router& router, const Lesson& lesson) {
    return trained(export_dataset(learn(router, lesson)).examples, {}).info().sample_routing.examples;
  };
  EXPECT_EQ(measured_after(trained(few_, {}), {.examples = random}), 0);
  const Router router = trained(joined(few_, random), {});
  EXPECT_EQ(measured_after(router, {.examples = toy_examples(1, 7)}), random.size());
  EXPECT_EQ(measured_after(router, {.remove_examples = {random[0].request}}), 0);
}

TEST_F(TrafficTraining, ABudgetRestsOnTheSampleAloneIfThatIsLargeEnough) {
  const std::vector<Example> many = toy_examples(60, 1);
  const auto budget_with = [&](int per_route) {
    return trained(joined(many, drawn(toy_examples(per_route, 4), "random")), {.max_error = 0.05})
        .info()
        .budget.value();
  };
  EXPECT_FALSE(budget_with(3).on_sample);
  const ErrorBudget budget = budget_with(40);
  EXPECT_TRUE(budget.on_sample && budget.promised);
  EXPECT_EQ(budget.rows, 120);
}

}  // namespace
}  // namespace turnout::routing
