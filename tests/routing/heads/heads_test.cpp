#include <cmath>
#include <random>

#include "routing/heads/default/example_memory.h"
#include "routing/heads/default/route_tokens.h"
#include "routing/heads/methods.h"
#include "routing/heads/papers/moments.h"
#include "routing/heads/probe.h"
#include "routing/linalg/half_matrix.h"
#include "routing/linalg/whitening.h"
#include "support/support.h"

namespace turnout::routing {
namespace {

using Floats = std::vector<float>;
using Size = std::size_t;
using testing::FloatNear;
using testing::Pointwise;

Matrix gaussian(Size rows, Size columns, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Matrix matrix(rows, columns);
  for (Size row = 0; row < rows; ++row) {
    for (float& value : matrix[row]) value = normal(random);
  }
  return matrix;
}

class Heads : public testing::Test {
 protected:
  // Row i belongs to route i % routes.
  Fit fit(std::string_view method, const Settings& settings, const Matrix& rows, Size routes,
          Size tokens = 1) {
    const auto fitter =
        find_method(method, settings).make_fitter({shape, std::nullopt, settings, routes, pool, progress});
    for (Size i = 0; i < rows.rows(); ++i) {
      const FitRow row{{rows[i], tokens}, i % routes, static_cast<int>(i / routes % kFolds), i};
      fitter->add({&row, 1});
    }
    return fitter->finish();
  }

  ThreadPool pool{2};
  ProgressCallback progress;
  // Three layers of width 8, each with one projection of width 2.
  inference::ModelShape shape{
      .decoder = true, .layers = 3, .max_tokens = 9, .vocabulary = 9, .widths = {8, 2}};
};

TEST_F(Heads, ProductsMatchTheirDefinition) {
  const Matrix a = gaussian(53, 101, 1);
  const Matrix b = gaussian(101, 19, 2);
  const Matrix product = multiply(a, b, pool);
  const Matrix by_transpose = multiply_transposed(a.transposed(), b, pool);
  for (Size row = 0; row < a.rows(); ++row) {
    Floats expected(b.columns());
    for (Size k = 0; k < b.rows(); ++k) {
      for (Size column = 0; column < b.columns(); ++column) expected[column] += a[row][k] * b[k][column];
    }
    EXPECT_THAT(product[row], Pointwise(FloatNear(1e-4), expected));
    EXPECT_THAT(by_transpose[row], Pointwise(testing::Eq(), product[row]));
    EXPECT_THAT(multiply(a[row], b), Pointwise(testing::Eq(), product[row]));
  }
}

TEST_F(Heads, AHalfMatrixMultipliesAsItsFloatsDo) {
  for (const bool rounded : {false, true}) {
    Matrix triangle = gaussian(150, 150, 1);
    for (Size row = 0; row < triangle.rows(); ++row) std::fill_n(triangle[row].begin(), row, 0.F);
    const float before = triangle[3][9];
    if (rounded) round_to_half(triangle);
    EXPECT_NEAR(triangle[3][9], before, std::abs(before) / 256);
    const HalfMatrix half(triangle);
    const Matrix row = gaussian(1, 150, 2);
    Floats product(150);
    half.multiply(row[0], product);
    EXPECT_EQ(product, multiply(row[0], triangle));
    EXPECT_EQ(half.whole().tensor().bytes, triangle.tensor().bytes);
  }
}

TEST_F(Heads, TheBestRoutesComeInOrderAndTiesGoToTheEarlier) {
  const Floats scores{1, 3, 2, 3, 0, 2};
  EXPECT_THAT(best_routes(scores, 3), testing::ElementsAre(1, 3, 2));
  EXPECT_THAT(best_routes(scores, 9), testing::ElementsAre(1, 3, 2, 5, 0, 4));
}

TEST_F(Heads, ASampledProbeIsTheFullOneWithAllRivalsAndNearItWithFew) {
  constexpr Size kRoutes = 40;
  const Matrix centres = gaussian(kRoutes, 24, 1);
  Matrix rows = gaussian(20 * kRoutes, 24, 2);
  std::vector<Size> labels;
  for (Size row = 0; row < rows.rows(); ++row) {
    labels.push_back(row % kRoutes);
    for (Size i = 0; i < rows.columns(); ++i) rows[row][i] = (rows[row][i] + centres[row % kRoutes][i]) / 7;
  }
  const ProbeOptions options{.c = 3, .tolerance = 1e-3};
  const Probe full = fit_probe(rows, labels, kRoutes, options, pool);
  for (const auto& [rivals, tolerance] : {std::pair<Size, double>{kRoutes - 1, 0.02}, {12, 0.1}}) {
    const Probe sampled = fit_sampled_probe(rows, labels, kRoutes, options, pool, rivals);
    double gap = 0;
    double size = 0;
    for (Size i = 0; i < rows.columns(); ++i) {
      for (Size route = 0; route < kRoutes; ++route) {
        gap += std::pow(sampled.weights[i][route] - full.weights[i][route], 2);
        size += std::pow(full.weights[i][route], 2);
      }
    }
    EXPECT_LT(gap / size, tolerance) << rivals;
  }
}

TEST_F(Heads, WhiteningGivesUnitCovarianceWithManyRowsOrFew) {
  for (const Size count : {200, 6}) {
    Matrix rows = multiply(gaussian(count, 10, 1), gaussian(10, 12, 2), pool);
    for (Size row = 0; row < count; ++row) rows[row][3] = 7;  // a constant column
    const Whitening whitening = fit_pca_whitening(rows, 12, pool);
    ASSERT_EQ(whitening.projection.columns(), std::min<Size>(10, count - 1));
    const Matrix whitened = whitening.apply(rows, pool);
    const Matrix scatter = multiply_transposed(whitened, whitened, pool);
    for (Size i = 0; i < scatter.rows(); ++i) {
      for (Size j = 0; j < scatter.rows(); ++j) EXPECT_NEAR(scatter[i][j] / (count - 1), i == j, 2e-3);
    }
  }
}

TEST_F(Heads, ProbeReachesTheKnownOptimum) {
  // For x = 1 and x = -1 the weights are +-w, where w = 2c / (1 + exp(2w)): 0.5213 for c = 1.
  Matrix rows(2, 1);
  rows[0][0] = 1;
  rows[1][0] = -1;
  const Probe probe = fit_probe(rows, std::vector<Size>{0, 1}, 2, {}, pool);
  EXPECT_THAT(probe.logits(rows[0]), Pointwise(FloatNear(0.01), Floats{0.5213, -0.5213}));
  // With no signal the unpenalised bias gives the routes' shares.
  const Floats logits = fit_probe(Matrix(4, 1), std::vector<Size>{0, 0, 0, 1}, 2, {}, pool).logits(Floats{0});
  EXPECT_NEAR(logits[0] - logits[1], std::log(3), 0.02);
}

TEST_F(Heads, LatentGateFindsTheLayerThatSeparatesTheRoutes) {
  Matrix rows = gaussian(90, 24, 1);
  for (Size row = 0; row < rows.rows(); ++row) {
    for (const Size copy : {8, 11}) rows[row][copy + row % 3] += 6;
  }
  const Fit found = fit("latentgate", {}, rows, 3);
  EXPECT_EQ(found.settings.at("layer"), "2");
  EXPECT_EQ(found.stages[0].held_out.size(), 90);
  EXPECT_GT(accuracy_of(found.stages[0].held_out), 0.97);
  // On so little noise, a fit that had seen the held-out rows would get most of them right.
  const Fit noise = fit("latentgate", {{"layer", "1"}, {"k", "8"}}, gaussian(21, 8, 2), 3);
  EXPECT_LT(accuracy_of(noise.stages[0].held_out), 0.6);
}

TEST_F(Heads, TheGridChoosesLayerAndKTogether) {
  // Layer 2 is a clean signal in every column. Layer 3 has a weaker one in a single column.
  Matrix rows = gaussian(60, 24, 1);
  for (Size row = 0; row < rows.rows(); ++row) {
    for (Size column = 8; column < 16; ++column) rows[row][column] += static_cast<float>(row % 2) * 4;
    rows[row][16] += static_cast<float>(row % 2);
  }
  const Fit found = fit("latentgate", {{"grid", "true"}}, rows, 2);
  EXPECT_EQ(found.settings.at("layer"), "2");
  EXPECT_EQ(found.settings.at("k"), "4");
}

TEST_F(Heads, EachTransformLeavesTheVariancesThatItShould) {
  Matrix rows = gaussian(500, 8, 1);
  for (Size row = 0; row < rows.rows(); ++row) rows[row][5] = 10 * rows[row][5] + 3;
  const auto mean_square = [&](const std::string& transform, Size column) {
    const auto head =
        fit("latentgate", {{"layer", "1"}, {"k", "2"}, {"transform", transform}}, rows, 2).stages[0].head;
    double sum = 0;
    for (Size row = 0; row < rows.rows(); ++row) sum += std::pow(head->placed({rows[row]}).at(column), 2);
    return sum / static_cast<double>(rows.rows());
  };
  EXPECT_NEAR(mean_square("scaler", 5), 1, 1e-3);
  EXPECT_NEAR(mean_square("whiten", 0), 1, 1e-2);
  EXPECT_NEAR(mean_square("pca", 0), 100, 15);
  EXPECT_NEAR(mean_square("pca", 1), 1, 0.3);
  EXPECT_NEAR(mean_square("none", 5) - mean_square("pca", 0), 9, 5);
}

TEST_F(Heads, AnMlpLearnsWhatNoLinearProbeCan) {
  Matrix rows = gaussian(200, 8, 1);
  for (Size row = 0; row < rows.rows(); ++row) {
    rows[row][0] = row / 2 % 2 == 0 ? 1 : -1;
    rows[row][1] = row % 2 == 0 ? rows[row][0] : -rows[row][0];
  }
  const auto accuracy = [&](const std::string& probe) {
    const Settings settings{{"layer", "1"}, {"transform", "scaler"}, {"probe", probe}, {"hidden", "32"}};
    return accuracy_of(fit("latentgate", settings, rows, 2).stages[0].held_out);
  };
  EXPECT_LT(accuracy("linear"), 0.6);
  EXPECT_GT(accuracy("mlp"), 0.97);
}

TEST_F(Heads, AWarmStartEndsWhereAColdOneDoes) {
  const Matrix rows = gaussian(60, 4, 1);
  std::vector<Size> labels(60);
  for (Size row = 0; row < labels.size(); ++row) labels[row] = rows[row][0] > 0.3 ? 1 : 0;
  const Probe first = fit_probe(rows, labels, 2, {}, pool);
  labels[0] = 1 - labels[0];
  const Floats cold = fit_probe(rows, labels, 2, {}, pool).logits(rows[0]);
  EXPECT_THAT(fit_probe(rows, labels, 2, {.start = &first}, pool).logits(rows[0]),
              Pointwise(FloatNear(0.03), cold));
  // With any gradient tolerated it stays where it starts.
  EXPECT_THAT(fit_probe(rows, labels, 2, {.tolerance = 1e6, .start = &first}, pool).logits(rows[0]),
              Pointwise(FloatNear(1e-5), first.logits(rows[0])));
}

TEST_F(Heads, CosineScoresTheNearestExampleOrTheCentroid) {
  Matrix rows(4, 8);
  rows[0][0] = 3;
  rows[2][1] = 5;
  rows[1][2] = rows[3][2] = 1;
  const auto scores = [&](std::string_view method) {
    return fit(method, {}, rows, 2).stages[0].head->score({rows[0]}).routes;
  };
  EXPECT_THAT(scores("cosine-examples"), Pointwise(FloatNear(1e-6), Floats{1, 0}));
  EXPECT_THAT(scores("cosine-centroids"), Pointwise(FloatNear(1e-6), Floats{M_SQRT1_2, 0}));
}

TEST_F(Heads, PooledMomentsAreThoseOfAllTheTokens) {
  const std::vector<Module> modules{{0, 1}};
  const Floats first{2, 2};    // tokens 1 and 3
  const Floats second{6, 4};   // 4, 6 and 8
  const Floats single{20, 0};  // 20
  PooledMoments moments(modules);
  moments.add({first, 2});
  moments.add({single, 1});
  moments.add({second, 3});
  EXPECT_THAT(moments.values(), Pointwise(FloatNear(1e-4), Floats{7, 46.4}));
  moments.remove({single, 1});
  EXPECT_THAT(moments.values(), Pointwise(FloatNear(1e-4), Floats{4.4, 7.3}));
}

TEST_F(Heads, DistancesFollowThePapersFormulas) {
  const std::vector<Module> modules{{0, 2}, {4, 1}};
  const Floats route{0, 1, 4, 1, 5, 2};
  const Floats prompt{1, 1, 1, 1, 5, 2};
  const auto distance = [&](Distance kind, const Floats& from) {
    const Baseline baseline(kind, modules, route);
    return baseline.distance_to(from, baseline.prompt_terms(from));
  };
  // Only the first coordinate differs, in the first of two modules.
  EXPECT_NEAR(distance(Distance::kKl, prompt), (std::log(4) + (1 + 1) / 4.0 - 1) / 2 / 2, 1e-5);
  EXPECT_NEAR(distance(Distance::kCosine, prompt), (1 - M_SQRT1_2) / 2, 1e-6);
  EXPECT_NEAR(distance(Distance::kKl, route), 0, 1e-6);
  EXPECT_TRUE(std::isfinite(distance(Distance::kKl, Floats(6))));
  EXPECT_EQ(distance(Distance::kCosine, Floats(6)), 1);
}

TEST_F(Heads, StatisticsScoreEachRowWithItselfLeftOut) {
  Matrix rows = gaussian(8, 12, 1);
  for (Size row = 0; row < rows.rows(); ++row) {
    for (float& value : rows[row]) value = std::abs(value);
  }
  const Fit all = fit("vecstat-kl", {}, rows, 2, 5);
  const Fit without_last =
      fit("vecstat-kl", {}, rows.select_rows(std::vector<Size>{0, 1, 2, 3, 4, 5, 6}), 2, 5);
  const Floats unseen = without_last.stages[0].head->score({rows[7], 5}).routes;
  EXPECT_THAT(all.stages[0].held_out[7].scores.routes, Pointwise(FloatNear(1e-5), unseen));
  EXPECT_GT(all.stages[0].head->score({rows[7], 5}).routes[1], unseen[1]);
}

TEST_F(Heads, ABalancedProbeIgnoresHowManyRowsARouteHas) {
  const Floats logits =
      fit_probe(Matrix(4, 1), std::vector<Size>{0, 0, 0, 1}, 2, {.balanced = true}, pool).logits(Floats{0});
  EXPECT_NEAR(logits[0], logits[1], 0.01);
}

TEST_F(Heads, RouteWhiteningShrinksWhatVariesWithinRoutesAndWhatAugmentationMoves) {
  // Column 0 tells the routes apart, column 1 varies within them, and column 2 is like 0 but moves under
  // augmentation.
  Matrix rows = gaussian(400, 40, 1);
  std::vector<Size> labels;
  for (Size row = 0; row < rows.rows(); ++row) {
    labels.push_back(row % 2);
    rows[row][0] = rows[row][2] = row % 2 == 0 ? -1 : 1;
    std::fill(rows[row].begin() + 3, rows[row].end(), 0.F);
  }
  AugmentedPairs augmentations{Matrix(1, 40), Matrix(1, 40)};
  augmentations.bare[0][0] = 1;
  augmentations.augmented[0][0] = 0.2;
  augmentations.augmented[0][2] = 1;
  const Matrix projection = fit_route_whitening(rows, labels, 2, augmentations, pool).projection;
  EXPECT_GT(projection[0][0], 2.5 * projection[1][1]);
  EXPECT_GT(projection[0][0], 2.5 * projection[2][2]);
}

TEST_F(Heads, TheIndexGivesCosinesByRoute) {
  const Matrix rows = gaussian(4, 200, 1);
  const ExampleIndex built(rows, std::vector<Size>{1, kNoRoute, 0, 1}, std::vector<Size>{10, 11, 12, 13}, 2);
  const ExampleIndex index(built.tensors(), 200, 2);
  const auto matches = index.scan(ExampleIndex::round(rows[0]), std::vector<Size>{1, kNoRoute}, &pool);
  ASSERT_EQ(matches.size(), 3);
  const Matrix gram = multiply(rows, rows.transposed(), pool);
  for (const auto& [match, row] : {std::pair(0, 0), std::pair(1, 3), std::pair(2, 1)}) {
    EXPECT_EQ(index.row_of(matches[match].entry), 10 + row);
    EXPECT_NEAR(matches[match].cosine, gram[0][row] / std::sqrt(gram[0][0] * gram[row][row]), 0.003);
  }
  const std::array vectors{index.vector_of(matches[0].entry), index.vector_of(matches[1].entry),
                           index.vector_of(matches[2].entry)};
  const Floats among = cosines_among(vectors, 200, nullptr);
  EXPECT_EQ(cosines_among(vectors, 200, &pool), among);
  EXPECT_NEAR(among[3], matches[1].cosine, 1e-6);
  EXPECT_NEAR(among[6], matches[2].cosine, 1e-6);
}

TEST_F(Heads, TheDefaultMethodSeparatesMoreRoutesThanItsFullProbeTakes) {
  constexpr Size kRoutes = 260;
  const Matrix centres = gaussian(kRoutes, 32, 1);
  Matrix rows = gaussian(2 * kRoutes, 32, 2);
  for (Size row = 0; row < rows.rows(); ++row) {
    for (Size i = 0; i < rows.columns(); ++i) rows[row][i] += 5 * centres[row % kRoutes][i];
  }
  EXPECT_GT(accuracy_of(fit("turnout", {}, rows, kRoutes).stages.back().held_out), 0.9);
}

TEST_F(Heads, TheVoteSeparatesRoutesThatNoLineDoes) {
  // Opposite corners share a route.
  Matrix rows = gaussian(200, 32, 1);
  for (Size row = 0; row < rows.rows(); ++row) {
    for (Size layer = 0; layer < 4; ++layer) rows[row][8 * layer + row % 2] += row / 2 % 2 == 0 ? 8 : -8;
  }
  EXPECT_GT(accuracy_of(fit("turnout", {}, rows, 2).stages.back().held_out), 0.95);
}

TEST_F(Heads, CountsTheTokensThatARouteHasNotSeen) {
  const RouteTokens token_ids(RouteTokens({{5, 3, 5}, {7}}).tensors(), 2);
  const std::vector<std::int32_t> prompt{3, 7, 5, 5};
  const ExampleMemory memory({gaussian(2, 8, 1), std::vector<Size>{0, 1}, std::vector<Size>{0, 1}, 2},
                             token_ids);
  EXPECT_EQ(memory.unfamiliar_share(0, prompt), 0.25);
  EXPECT_EQ(memory.unfamiliar_share(1, prompt), 0.75);
  const ExampleMemory merged = memory.updated({{0, 0}, {0}}, {});
  EXPECT_EQ(merged.unfamiliar_share(0, prompt), 0);
}

TEST_F(Heads, BadSettingsAreNamed) {
  const auto refusal = [&](std::string_view method, const Settings& settings) {
    return test::error_of([&] { fit(method, settings, {}, 2); });
  };
  EXPECT_THAT(refusal("knn", {}), testing::ContainsRegex("unknown method 'knn'.*latentgate"));
  EXPECT_THAT(refusal("normstat", {{"k", "1"}}), testing::HasSubstr("no setting 'k'"));
  EXPECT_THAT(refusal("latentgate", {{"layer", "4"}}), testing::HasSubstr("from 0 to 3, not '4'"));
  EXPECT_THAT(refusal("latentgate", {{"k", "2x"}}), testing::HasSubstr("not '2x'"));
  EXPECT_THAT(refusal("normstat", {{"tau", "nan"}}), testing::HasSubstr("not 'nan'"));
  EXPECT_THAT(refusal("normstat", {{"normalised", "maybe"}}), testing::HasSubstr("true or false"));
}

}  // namespace
}  // namespace turnout::routing
