#include "turnout/comparison.h"

#include <algorithm>
#include <set>

#include "analysis/compare/runs.h"
#include "analysis/compare/scores.h"
#include "analysis/eval/evaluate.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"

namespace turnout::analysis {
namespace {

using test::toy_examples;
using testing::HasSubstr;

TrainOptions options_for(const std::string& method, const std::string& model = "llama") {
  return {.method = method, .model = test::fixture("models/" + model)};
}

std::set<std::string> texts_of(std::span<const Example> examples) {
  std::set<std::string> texts;
  for (const Example& example : examples) texts.emplace(routing::text_of(example.request));
  return texts;
}

TEST(Compare, SharedPassesGiveTheRoutersAndDecisionsOfTrainingAlone) {
  const std::vector<Example> examples = toy_examples(10, 1);
  const std::vector<TestSet> tests{{"test", toy_examples(6, 2)}};
  auto loaded = std::make_shared<inference::LoadedModel>(
      inference::Model::open(test::fixture("models/llama").string(), {}), 2);
  loaded->load({loaded->model.shape.layers, 32}, {});
  const auto draw = std::make_shared<Draw>(draw_rows(examples, tests, {}, {}, 0));
  const std::vector<std::string> methods{"latentgate", "vecstat-kl", "normstat", "tail-mlp",
                                         "cosine-examples"};
  const auto options_of = [&](std::size_t i) {
    TrainOptions options = options_for(methods[i]);
    options.max_tokens = 32;
    return options;
  };

  // With room for one prompt's features, every pass is forgotten before the next.
  for (const std::size_t bytes : {std::size_t{1}, std::size_t{1} << 30}) {
    std::vector<analysis::Run> runs;
    runs.reserve(methods.size());
    for (std::size_t i = 0; i < methods.size(); ++i)
      runs.push_back({i, draw,
                      std::make_unique<routing::Training>(
                          draw->training, options_of(i), [&](auto) { return loaded; }, ProgressCallback())});
    std::vector<analysis::Run*> group;
    group.reserve(runs.size());
    for (analysis::Run& run : runs) group.push_back(&run);
    const PassCounts counts =
        run_group(group, std::vector<std::span<const Example>>{tests[0].examples}, {}, bytes);
    EXPECT_EQ(counts.run, 48);
    EXPECT_EQ(counts.asked, 48 * methods.size());
    for (std::size_t i = 0; i < methods.size(); ++i) {
      const Router alone = Router::train(examples, options_of(i));
      EXPECT_EQ(runs[i].decisions[0], alone.route_batch(test::toy_requests(6, 2), {.top_k = kRanksScored}))
          << methods[i];
    }
  }
}

TEST(Compare, GivesEachContenderItsOwnScoresAndSizes) {
  const std::vector<Example> examples = toy_examples(10, 1);
  const CompareOptions options{.contenders = {{options_for("turnout", "bert")},
                                              {options_for("normstat")},
                                              {options_for("avg-mlp"), 2, 3}},
                               .tests = {{"<b>test", toy_examples(10, 2)}},
                               .seeds = 1,
                               .timed = 2};
  const Comparison comparison = compare(examples, options);
  for (const std::size_t i : {0, 1}) {
    const Router alone = Router::train(examples, options.contenders[i].training);
    const Evaluation scores = evaluate(alone, options.tests[0].examples);
    const Standing& standing = comparison.standings[i];
    EXPECT_EQ(standing.info.version, alone.info().version);
    EXPECT_EQ(standing.tests[0].scores.at("accuracy").mean, scores.accuracy);
    EXPECT_EQ(standing.tests[0].recall.at("marks").mean, scores.routes[2].recall);
    EXPECT_DOUBLE_EQ(standing.cost.value(),
                     standing.latency.value().whole_mean * 1e6 / 3600 * comparison.threads * 0.04);
  }
  const Standing& drawn = comparison.standings[2];
  EXPECT_EQ(drawn.info.examples, 6);
  EXPECT_EQ(drawn.tests[0].examples, 20);
  const std::size_t width = inference::Model::open(test::fixture("models/llama").string(), {})
                                .shape.width(inference::Site::kHidden);
  EXPECT_EQ(drawn.parameters, (width + 1) * 256 + std::size_t{257} * 2);
  EXPECT_THAT(to_html(comparison),
              testing::AllOf(HasSubstr("&#60;b&#62;test"), testing::Not(HasSubstr("<b>test"))));
}

TEST(Compare, DrawsNestAndHoldOutWhatTheyDoNotTrainOn) {
  const std::vector<Example> examples = toy_examples(20, 1);
  const auto drawn = [&](std::size_t count, unsigned seed) {
    return draw_rows(examples, {}, {.examples = count}, {}, seed);
  };
  EXPECT_TRUE(std::ranges::includes(texts_of(drawn(8, 1).training), texts_of(drawn(4, 1).training)));
  EXPECT_NE(texts_of(drawn(4, 1).training), texts_of(drawn(4, 2).training));
  EXPECT_NE(drawn(4, 1).tested, drawn(4, 2).tested);

  const Draw all = drawn(20, 1);
  EXPECT_EQ(all.training.size() + all.tested[0].size(), examples.size());
  EXPECT_NEAR(all.tested[0].size(), 12, 3);
  for (const std::size_t index : all.tested[0])
    EXPECT_FALSE(texts_of(all.training).contains(examples[index].request.messages[0].content));
}

TEST(Compare, TheDeviationIsTheSamples) {
  EXPECT_EQ(spread_of(std::vector{1.0, 2.0, 3.0}).mean, 2);
  EXPECT_EQ(spread_of(std::vector{1.0, 2.0, 3.0}).deviation, 1);
  EXPECT_EQ(spread_of(std::vector{5.0}).deviation, 0);
}

TEST(Compare, RefusesBadOptionsBeforeAnyWork) {
  const auto refusal = [](const CompareOptions& options, int per_route = 5) {
    return test::error_of([&] {
      compare(toy_examples(per_route, 1), options,
              {.progress = [](const Progress& progress) { EXPECT_NE(progress.task, "reading examples"); }});
    });
  };
  const Contender good{options_for("normstat")};
  EXPECT_THAT(refusal({}), HasSubstr("nothing to compare"));
  EXPECT_THAT(refusal({{good, {options_for("normstats")}}}), HasSubstr("unknown method"));
  EXPECT_THAT(refusal({{good, {options_for("normstat"), 4}}}),
              HasSubstr("cannot draw 4 of the data's 3 routes"));
  EXPECT_THAT(refusal({.contenders = {good}, .seeds = 2001}), HasSubstr("limit is 2000"));
  EXPECT_THAT(refusal({{good}}, 1), HasSubstr("give a test set"));
}

}  // namespace
}  // namespace turnout::analysis
