#include <algorithm>
#include <random>
#include <set>

#include "base/file.h"
#include "base/safetensors.h"
#include "routing/router/loading.h"
#include "routing/router/state.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using test::toy_examples;
using test::toy_requests;
using testing::HasSubstr;

TrainOptions options_for(const std::string& method, const std::string& model = "bert") {
  return {.method = method, .model = test::fixture("models/" + model)};
}

class EachMethod : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  TrainOptions options = options_for(std::get<0>(GetParam()), std::get<1>(GetParam()));
  test::TempDir folder;
};

INSTANTIATE_TEST_SUITE_P(Router, EachMethod,
                         testing::Combine(testing::Values("turnout", "latentgate", "vecstat-kl",
                                                          "vecstat-cos", "normstat", "avg-mlp",
                                                          "cosine-examples", "cosine-centroids"),
                                          testing::Values("bert", "llama")));

TEST_P(EachMethod, RoutesUnseenTexts) {
  const Router router = Router::train(toy_examples(20, 1), options);
  EXPECT_GT(router.info().held_out, 50);
  // Chance is a third. Norms alone say little in a random model.
  EXPECT_GT(evaluate(router, toy_examples(20, 2)).accuracy, options.method == "normstat" ? 0.6 : 0.9);
}

TEST_P(EachMethod, DecisionsDoNotDependOnBatchThreadsOrSaving) {
  const std::vector<Request> requests = toy_requests(40, 2);
  const Router router = Router::train(toy_examples(6, 1), options, {.threads = 2});
  const std::vector<Decision> batch = router.route_batch(requests);
  for (const bool bundle : {false, true}) {
    router.save(folder / "router", {.examples = !bundle, .bundle = bundle});
    const Router loaded = Router::load(folder / "router", {}, {.threads = 1});
    for (std::size_t i = 0; i < requests.size(); i += 7) EXPECT_EQ(loaded.route(requests[i]), batch[i]);
  }
}

TEST_P(EachMethod, TheFitDoesNotDependOnThreadsOrTheOrderOfRows) {
  std::vector<Example> examples = toy_examples(6, 1);
  const std::string version = Router::train(examples, options, {.threads = 2}).info().version;
  std::shuffle(examples.begin(), examples.end(), std::mt19937(1));
  EXPECT_EQ(Router::train(examples, options, {.threads = 1}).info().version, version);
  examples.pop_back();
  EXPECT_NE(Router::train(examples, options).info().version, version);
}

TEST(Router, APapersMethodReadsWhatItsSettingsName) {
  const auto trained = [](const std::string& method, const Settings& settings) {
    TrainOptions options = options_for(method, "llama");
    options.settings = settings;
    options.layers = 1;
    return Router::State::of(Router::train(toy_examples(3, 1), options));
  };
  const auto taps = [&](const std::string& method, const Settings& settings) {
    return trained(method, settings).classifier.stages[0].head->taps();
  };
  EXPECT_THAT(
      taps("normstat", {{"projections", "down+q"}}),
      testing::ElementsAre(inference::Tap{1, inference::Site::kQuery, inference::Pooling::kNormMoments},
                           inference::Tap{1, inference::Site::kDown, inference::Pooling::kNormMoments}));
  EXPECT_THAT(taps("tail-mlp", {}),
              testing::ElementsAre(inference::Tap{1, inference::Site::kHidden, inference::Pooling::kLast}));
  EXPECT_THAT(taps("latentgate", {{"pooling", "max"}}),
              testing::ElementsAre(inference::Tap{1, inference::Site::kHidden, inference::Pooling::kMax}));
  EXPECT_THAT(test::error_of([&] { taps("normstat", {{"projections", "q+"}}); }),
              HasSubstr("choose from: q, k, v"));

  const InputRecipe sunk = trained("normstat", {{"sink", "true"}}).recipe;
  EXPECT_EQ(sunk.prefix.size(), 1);
  EXPECT_FALSE(sunk.pool_affixes);
  EXPECT_THAT(test::error_of([&] { trained("normstat", {{"prompt", "chat"}}); }), HasSubstr("chat template"));
}

TEST_P(EachMethod, OneExampleARouteIsEnough) {
  const std::vector<Example> examples = toy_examples(1, 1);
  const Router router = Router::train(examples, options);
  EXPECT_EQ(router.info().held_out, 0);
  for (const Example& example : examples)
    EXPECT_EQ(router.route(example.request).candidates[0].route, example.route);
}

TEST_P(EachMethod, IndistinguishableRoutesGetEvenOdds) {
  const std::vector<Example> examples{{"a", "x"}, {"a", "y"}};
  EXPECT_NEAR(Router::train(examples, options).route("a").confidence, 0.5, 0.01);
}

TEST_P(EachMethod, CalibrationNeverChangesTheOrderOfCandidates) {
  // With labels that say nothing of the texts, the folds show no skill and the probabilities flatten.
  std::vector<Example> examples = toy_examples(4, 1);
  for (std::size_t i = 0; i < examples.size(); ++i) examples[i].route = "r" + std::to_string(i / 3);
  const Router calibrated = Router::train(examples, options);
  options.calibrate = false;
  const Router plain = Router::train(examples, options);
  for (const Request& request : toy_requests(3, 2)) {
    const std::vector<Candidate> ours = calibrated.route(request).candidates;
    const std::vector<Candidate> theirs = plain.route(request).candidates;
    float total = 0;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      EXPECT_EQ(ours[i].route, theirs[i].route);
      EXPECT_LE(ours[i].probability, ours[i == 0 ? 0 : i - 1].probability);
      total += ours[i].probability;
    }
    EXPECT_NEAR(total, 1, 1e-4);
  }
}

TEST_P(EachMethod, NearCopiesDoNotFlatterTheHeldOutAccuracy) {
  std::mt19937 random(1);
  std::vector<Example> examples;
  for (int i = 0; i < 40; ++i) {
    const std::string text =
        test::toy_text("abcdefghijklmnopqrstuvwxyz", random) + " " + test::toy_text("0123456789", random);
    for (const char* ending :
         {"", "", " !", "\nBest regards,\nAnastasia Richardson-Smith\nHead of Customer Operations"})
      examples.push_back({text + ending, "r" + std::to_string(i % 4)});
  }
  EXPECT_LT(Router::train(examples, options).info().held_out_accuracy, 0.55);  // chance is 0.25
}

TEST(Stages, AnEarlyStageAnswersOnlyWhenItIsSure) {
  const test::TempDir folder;
  const std::vector<Request> requests = toy_requests(30, 2);
  const auto train_at = [](const std::string& layer) {
    TrainOptions options = options_for("latentgate");
    options.settings = {{"layer", layer}};
    return Router::State::of(Router::train(toy_examples(10, 1), options));
  };
  const auto decisions_of = [&](const Router::State& state) {
    Router::State::to_router(state).save(folder / "router");
    return Router::load(folder / "router").route_batch(requests);
  };
  const Router::State early = train_at("0");
  Router::State both = train_at("3");
  const std::vector<Decision> by_early = decisions_of(early);
  const std::vector<Decision> by_late = decisions_of(both);

  both.classifier.stages.insert(both.classifier.stages.begin(), early.classifier.stages[0]);
  Stage& first = both.classifier.stages[0];
  first.exit_score = first.calibration.scope_midpoint + 2 / first.calibration.scope_slope;
  const float in_scope_at_exit = prediction_of(first.calibration, {{0, 0}, first.exit_score}).in_scope;
  const std::vector<Decision> by_both = decisions_of(both);
  std::set<int> depths;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const bool leaves = by_early[i].route && by_early[i].in_scope >= in_scope_at_exit;
    EXPECT_EQ(by_both[i].candidates, (leaves ? by_early : by_late)[i].candidates);
    EXPECT_EQ(by_both[i].layers, leaves ? 0 : 3);
    depths.insert(by_both[i].layers);
  }
  EXPECT_EQ(depths.size(), 2);
}

class Saved : public testing::Test {
 protected:
  Saved() { router.save(path); }

  // The error for a file that was changed and given a fresh checksum, as by another program.
  std::string refusal_after(const std::function<void(Safetensors&)>& change) {
    Safetensors file = read_safetensors(path);
    change(file);
    file.metadata["checksum"] = content_checksum(file);
    write_safetensors(folder / "changed", file);
    return test::error_of([&] { Router::load(folder / "changed"); });
  }

  test::TempDir folder;
  std::filesystem::path path = folder / "router";
  std::vector<Example> examples = toy_examples(4, 1);
  Router router = Router::train(examples, options_for("latentgate"));
};

TEST_F(Saved, SavingALoadedRouterGivesTheSameBytes) {
  Router::load(path).save(folder / "again");
  EXPECT_EQ(read_file(folder / "again"), read_file(path));
}

TEST_F(Saved, ALoadedRouterOutlivesItsFile) {
  router.save(path, {.bundle = true});
  const Router loaded = Router::load(path);
  std::filesystem::resize_file(path, 0);
  EXPECT_EQ(loaded.route("1 2"), router.route("1 2"));
}

TEST_F(Saved, HoldsTheExamplesTextsUnlessToldNotTo) {
  const std::string& text = examples[5].request.messages[0].content;
  EXPECT_THAT(read_file(path), HasSubstr("user" + text));
  router.save(path, {.examples = false});
  EXPECT_THAT(read_file(path), testing::Not(HasSubstr(text)));
}

TEST_F(Saved, AnyFlippedBitOrCutIsRefused) {
  const std::string whole = read_file(path);
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = whole;
    const std::size_t at = random() % (trial % 2 == 0 ? whole.size() : 2000);
    if (trial % 5 == 0) {
      damaged.resize(at);
    } else {
      damaged[at] = static_cast<char>(damaged[at] ^ 1 << random() % 8);
    }
    const auto file = folder.write("damaged", damaged);
    EXPECT_THAT(test::error_of([&] { Router::load(file); }), testing::StartsWith(file.string())) << at;
  }
}

TEST_F(Saved, ContentsAreCheckedBeyondTheChecksum) {
  EXPECT_THAT(refusal_after([](Safetensors& file) { file.metadata["format_version"] = "99"; }),
              HasSubstr("upgrade turnout"));
  EXPECT_THAT(refusal_after([](Safetensors& file) { file.metadata.erase("recipe"); }),
              HasSubstr("'recipe' is missing"));
  EXPECT_THAT(refusal_after([](Safetensors& file) { file.metadata["stages"] = "[7]"; }),
              HasSubstr("malformed"));
  EXPECT_THAT(refusal_after([](Safetensors& file) {
                file.metadata["routes"] =
                    R"([{"name":"a","min_confidence":0},{"name":"b","min_confidence":0}])";
              }),
              HasSubstr("'weights' is F32"));
  EXPECT_THAT(refusal_after([](Safetensors& file) {
                file.tensors["stage.0.probe.bias"] = Tensor::of<float>({0, 0, NAN}, {3});
              }),
              HasSubstr("not all finite"));
}

TEST(Train, RefusesWhatItCannotLearnFrom) {
  const auto refusal = [](const std::vector<Example>& examples) {
    return test::error_of([&] { Router::train(examples, options_for("latentgate")); });
  };
  EXPECT_THAT(refusal({}), HasSubstr("two routes or more"));
  EXPECT_THAT(refusal({{"a", "x"}, {"b", std::nullopt}}), HasSubstr("only 'x'"));
  EXPECT_THAT(refusal({{"a", "x"}, {" ", "y", "data.jsonl", 7}}),
              HasSubstr("data.jsonl:7: the example has no text"));
  EXPECT_THAT(refusal({{"a", "x"}, {"b", "\xff"}}), HasSubstr("not UTF-8"));
}

TEST(Train, AProgressCallbackCanAbandonIt) {
  const ProgressCallback cancel = [](const Progress& progress) {
    if (progress.task == "fitting") throw Error("cancelled");
  };
  EXPECT_EQ(test::error_of(
                [&] { Router::train(toy_examples(4, 1), options_for("latentgate"), {.progress = cancel}); }),
            "cancelled");
}

TEST(ToJson, EscapesRouteNames) {
  const Decision decision{"a\"\\\n", Verdict::kRouted, 0.1F, 1, {{"a\"\\\n", 0.1F}}, 3, false, 6, "v"};
  EXPECT_EQ(to_json(decision),
            R"({"route":"a\"\\\n","verdict":"routed","certainty":0,"confidence":0.1,"in_scope":1,)"
            R"("candidates":[{"route":"a\"\\\n","probability":0.1}],)"
            R"("tokens":3,"truncated":false,"layers":6,"router_version":"v"})");
}

TEST(ToJson, HasTheCertaintyOfEachIntentAndWhatIsDeclined) {
  const Decision decision{.route = std::nullopt,
                          .candidates = {},
                          .router_version = "v",
                          .intents = std::vector<Intent>{{"pay", 0.75F, "a bill", 0.5F}},
                          .certainty = 0.25F,
                          .declined = "a\""};
  EXPECT_THAT(
      to_json(decision),
      testing::AllOf(HasSubstr(R"("certainty":0.25,)"), HasSubstr(R"("declined":"a\"")"),
                     HasSubstr(R"({"route":"pay","certainty":0.5,"confidence":0.75,"text":"a bill"})")));
}

}  // namespace
}  // namespace turnout::routing
