// What is left of a text that was removed, and what a router can take from another update of itself.
#include <set>

#include "routing/router/loading.h"
#include "routing/router/state.h"
#include "routing/router/toy_routes.h"
#include "routing/training/learning.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using test::toy_examples;

constexpr const char* kSecret = "b c zebra 7";

class Removing : public testing::Test {
 protected:
  static Router trained(std::vector<Example> more) {
    for (const Example& example : toy_examples(12, 1)) more.push_back(example);
    return Router::train(more, {.model = test::fixture("models/mpnet")}, {1});
  }
  // Every value in the tensors of its file whose names end like that.
  template <typename T>
  static std::set<T> stored(const Router& router, std::string_view ending) {
    const TensorMap tensors = router_contents(router, {}).tensors;
    std::set<T> values;
    for (const auto& [name, tensor] : tensors) {
      if (!name.ends_with(ending)) continue;
      for (const T value : copy_tensor<T>(tensors, name, tensor.shape)) values.insert(value);
    }
    return values;
  }
  static auto vocabulary_of(const Router& router) {
    return std::pair(stored<std::int64_t>(router, "lexicon.hashes"),
                     stored<std::int32_t>(router, "symbols.ids"));
  }

  Router plain = trained({});
};

TEST_F(Removing, TheWordsAndTokensThatOnlyATextHadGoWithIt) {
  const Router fitted = trained({{kSecret, "letters"}});
  const Router learned = learn(plain, {{{kSecret, "letters"}}});
  const Router corrected = learn(learn(fitted, {{{kSecret, "marks"}}}), {{{kSecret, std::nullopt}}});
  for (const Router& router : {fitted, learned, corrected}) {
    ASSERT_NE(vocabulary_of(router).first, vocabulary_of(plain).first);
    ASSERT_NE(vocabulary_of(router).second, vocabulary_of(plain).second);
    EXPECT_EQ(vocabulary_of(learn(router, {.remove_examples = {kSecret}})), vocabulary_of(plain));
  }
}

TEST_F(Removing, ThoseThatAnotherTextHasStay) {
  const Router one = learn(plain, {{{"zebra 1 2", "digits"}}});
  const Router both = learn(learn(one, {{{kSecret, "digits"}}}), {{{"zebra", "letters"}}});
  const Router fewer = learn(both, {.remove_examples = {kSecret, "zebra"}});
  EXPECT_EQ(vocabulary_of(fewer), vocabulary_of(one));
  EXPECT_EQ(fewer.route("zebra 1 2").in_scope, one.route("zebra 1 2").in_scope);
}

TEST_F(Removing, SoDoThoseOfARouteAndOfADescriptionThatIsReplaced) {
  const Router four = trained({{"zebra 7", "r9"}, {"zebra 7 7", "r9"}});
  EXPECT_EQ(vocabulary_of(learn(four, {.remove_routes = {"r9"}})), vocabulary_of(plain));
  const Router described = learn(plain, {.routes = {{"letters", kSecret}}});
  EXPECT_EQ(vocabulary_of(learn(described, {.routes = {{"letters", "b c d"}}})), vocabulary_of(plain));
}

TEST(VectorCaches, SpareTheModelAndChangeNothing) {
  const Router router = Router::train(toy_examples(340, 1), {.model = test::fixture("models/mpnet")}, {1});
  ASSERT_EQ(Router::State::of(router).classifier.stages.size(), 2);
  std::vector<Example> examples = toy_examples(2, 8);
  const VectorCache cache{learn(router, {{examples[4], examples[1], {"B C", "marks"}}}),
                          Router::State::of(router).examples.size()};
  examples[1].route = "marks";
  examples.push_back({"b c", "marks"});
  std::size_t read = 0;
  const auto checksum = [&](const VectorCache* from) {
    const Router updated = learn(
        router, {.examples = examples, .time = 0}, [&](const Progress& progress) { read = progress.total; },
        Replay{.cache = from});
    return content_checksum(router_contents(updated, {}));
  };
  const std::string alone = checksum(nullptr);
  EXPECT_EQ(read, 7);
  EXPECT_EQ(checksum(&cache), alone);
  EXPECT_EQ(read, 5);
}

TEST_F(Removing, ALessonThatWasOnlyTriedLeavesNothingBehind) {
  const Router base = learn(plain, {toy_examples(1, 2), {}, {}, {}, {}, {}, 1});
  const auto lesson = [](const char* text) { return Lesson{.examples = {{text, "marks"}}, .time = 1}; };
  const auto ids = [](const Router& of) {
    return Router::State::of(of).examples.tensors(true).at("id").bytes.data();
  };
  learn(base, lesson(kSecret));
  const Router next = learn(base, lesson("1 2"));
  EXPECT_EQ(static_cast<const void*>(ids(next)), static_cast<const void*>(ids(base)));
  const Router other = learn(base, lesson("1 2"));
  EXPECT_EQ(content_checksum(router_contents(next, {})), content_checksum(router_contents(other, {})));
}

}  // namespace
}  // namespace turnout::routing
