#include <cmath>
#include <map>
#include <numeric>

#include "analysis/eval/evaluate.h"
#include "analysis/eval/sample.h"
#include "analysis/inspect/space.h"
#include "analysis/inspect/token_norms.h"
#include "inference/kernels/dispatch.h"
#include "routing/router/toy_routes.h"
#include "routing/router/view.h"
#include "support/support.h"

namespace turnout::analysis {
namespace {

using testing::Contains;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

Space space_of(const std::vector<std::vector<float>>& rows, const std::vector<std::size_t>& sizes) {
  routing::Matrix matrix(0, rows[0].size());
  for (const std::vector<float>& row : rows) matrix.append_row(row);
  ThreadPool pool(1);
  return measure_space(matrix, sizes, pool);
}

Router toy_router_of(const char* method, const char* model) {
  return Router::train(test::toy_examples(10, 1), {.method = method, .model = test::fixture(model)});
}

TEST(Space, CosinesAreMeansOverPairsOfDifferentRows) {
  // Within: 0.6 and 0.8. Between the first two routes: 0, -0.6, 0.8 and 0.28. A zero row is like none.
  const Space space = space_of({{2, 0}, {3, 4}, {0, 1}, {-3, 4}, {0, 0}}, {2, 2, 1});
  EXPECT_NEAR(*space.within, 0.7, 1e-9);
  EXPECT_NEAR(*space.between, 0.48 / 8, 1e-9);
  EXPECT_NEAR(*space.gap, 0.64, 1e-9);
  EXPECT_NEAR(*space.similarity[0][0], 0.6, 1e-9);
  EXPECT_NEAR(*space.similarity[1][0], 0.12, 1e-9);
  EXPECT_EQ(space.similarity[2][2], std::nullopt);
  EXPECT_EQ(space_of({{1}, {2}}, {2}).between, std::nullopt);
  EXPECT_EQ(space_of({{1}, {2}}, {1, 1}).gap, std::nullopt);
}

TEST(Space, TheSpectrumIsOfCentredRows) {
  std::vector<std::vector<float>> rows = {{13, 5}, {7, 5}, {10, 6}, {10, 4}};
  for (const std::size_t columns : {2, 9}) {
    for (std::vector<float>& row : rows) row.resize(columns, 1);
    EXPECT_THAT(space_of(rows, {4}).spectrum, ElementsAre(DoubleNear(0.9, 1e-6), DoubleNear(0.1, 1e-6)));
  }
  EXPECT_THAT(space_of({{1, 2}, {1, 2}}, {2}).spectrum, ElementsAre());
}

TEST(TokenNorms, PromptsMergeAndTheSinkStaysApart) {
  NormTally tally;
  const auto add = [&](const std::vector<float>& norms, bool starts_prompt) {
    std::vector<float> rows;
    for (const float norm : norms) rows.insert(rows.end(), 16, -norm);
    std::vector<float> pooled(inference::NormHistogram::kSize, 7);
    inference::pool_tokens(inference::kernels::active(), inference::Pooling::kNormHistogram,
                           {rows.data(), 16, norms.size(), 16}, pooled.data());
    tally.add(pooled, norms.size(), starts_prompt);
  };
  add({5000}, true);
  EXPECT_EQ(tally.result().tokens, 0U);
  add({3000, 1, 1, 4}, true);
  add({2, 7}, false);
  // The gaps of 1, 1, 4, 2 and 7 to their mean have squares that add up to 26, and cubes to 48.
  const TokenNorms norms = tally.result();
  EXPECT_EQ(norms.tokens, 5U);
  EXPECT_NEAR(norms.first_token, 4000, 1e-2);
  EXPECT_NEAR(norms.mean, 3, 1e-6);
  EXPECT_NEAR(norms.deviation, std::sqrt(26. / 5), 1e-6);
  EXPECT_NEAR(norms.skewness, 48. / 5 / std::pow(26. / 5, 1.5), 1e-6);
  ASSERT_EQ(norms.edges.size(), norms.counts.size() + 1);
  EXPECT_EQ(std::accumulate(norms.counts.begin(), norms.counts.end(), 0UL), 5U);
  EXPECT_EQ(norms.counts.front(), 2U);
  EXPECT_DOUBLE_EQ(norms.edges.front(), 1);
  EXPECT_NEAR(norms.edges.back(), 7.2, 0.2);
  EXPECT_EQ(inference::NormHistogram::bin_of(0), 0U);
  EXPECT_EQ(inference::NormHistogram::bin_of(1e30), inference::NormHistogram::kBins - 1);
}

TEST(Sample, IsBalancedSeededAndBlindToOrder) {
  std::vector<Example> examples = test::toy_examples(20, 1);
  examples.insert(examples.end(), {{"one", "rare"}, {" ", "blank"}, {"two", std::nullopt}});
  const auto texts = [&](unsigned seed) {
    std::vector<Request> requests;
    for (const Example& example : balanced_sample(examples, 13, seed)) requests.push_back(example.request);
    return requests;
  };
  const auto counts = [&](std::size_t size) {
    std::map<std::string, int> found;
    for (const Example& example : balanced_sample(examples, size, 0)) ++found[*example.route];
    return found;
  };
  EXPECT_THAT(counts(13),
              ElementsAre(Pair("digits", 4), Pair("letters", 4), Pair("marks", 4), Pair("rare", 1)));
  const std::vector<Request> first = texts(0);
  std::ranges::reverse(examples);
  EXPECT_EQ(texts(0), first);
  EXPECT_NE(texts(1), first);
  examples = test::toy_examples(20, 1);
  EXPECT_THAT(counts(4), Each(Pair(testing::_, 2)));
}

TEST(Inspect, SaysWhoseWhiteningItIsAndWhatItWasFittedOn) {
  const Router own = toy_router_of("latentgate", "models/llama");
  const Geometry stored = *inspect(own).geometry;
  EXPECT_TRUE(stored.own_space);
  EXPECT_EQ(stored.fitted_on, 30U);
  EXPECT_EQ(std::to_string(stored.after.dimensions), own.info().settings.at("k"));
  // On the rows that it was fitted on, PCA-whitening leaves every component the same variance.
  EXPECT_THAT(stored.after.spectrum,
              Each(DoubleNear(1. / static_cast<double>(stored.after.dimensions), 1e-3)));
  EXPECT_THAT(inspect(own, test::toy_examples(5, 2)).notes, Not(Contains(HasSubstr("fitted"))));

  const Inspection other = inspect(toy_router_of("vecstat-kl", "models/llama"));
  EXPECT_FALSE(other.geometry->own_space);
  EXPECT_EQ(other.geometry->after.dimensions, 15U);
  EXPECT_THAT(other.notes, Contains(HasSubstr("this router does not use it")));
}

// The default method keeps a decoder's first token out of its pool.
TEST(Inspect, FindsTheSinkOutsideThePool) {
  const Router router = toy_router_of("turnout", "models/llama");
  const std::vector<Example> examples = {{"1 2 3", "digits"}, {"b c", "letters"}};
  const TokenNorms norms = inspect(router, examples).geometry->token_norms.back();
  std::vector<inference::Prompt> prompts;
  for (const char* text : {"1 2 3", "b c"}) {
    prompts.push_back(
        routing::read_text(routing::model_of(router)->model.tokenizer, routing::recipe_of(router), text)
            .prompt);
  }
  prompts.push_back({prompts[0].ids, 0, 1});
  const std::vector<float> moments =
      inference::extract_features(*routing::model_of(router)->backbone, prompts,
                                  {{norms.layer, inference::Site::kQuery, inference::Pooling::kNormMoments}});
  const auto tokens = [&](std::size_t i) { return static_cast<double>(prompts[i].features({}).tokens); };
  EXPECT_EQ(norms.tokens, tokens(0) + tokens(1));
  EXPECT_NEAR(norms.mean, (moments[0] * tokens(0) + moments[2] * tokens(1)) / (tokens(0) + tokens(1)), 1e-5);
  EXPECT_NEAR(norms.first_token, moments[4], 1e-5);
}

TEST(Inspect, ARouterThatRunsNoModelHasNoGeometryAndMayAbstain) {
  const Router router = Router::train({}, {.method = "llm",
                                           .settings = {{"url", "http://127.0.0.1:1"}, {"model", "m"}},
                                           .routes = {{"a"}, {"b"}}});
  EXPECT_THAT(to_text(inspect(router)), HasSubstr("has no geometry"));

  const std::vector<Example> examples = {{"x", "a"}, {"y", "b"}};
  std::vector<Decision> decisions(2);
  decisions[0].tokens = 9;
  decisions[1].verdict = Verdict::kRouted;
  decisions[1].candidates = {{"b", 1}};
  const Evaluation scores = score_decisions(router, examples, decisions);
  EXPECT_EQ(scores.accuracy, 0.5);
  EXPECT_EQ(scores.rejected, 1U);
  EXPECT_THAT(to_html(scores, examples, ""), HasSubstr("<td>out_of_scope</td>"));
}

}  // namespace
}  // namespace turnout::analysis
