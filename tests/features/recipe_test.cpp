#include "features/recipe.h"

#include "base/file.h"
#include "support/support.h"

namespace turnout {
namespace {

class Recipe : public testing::Test {
 protected:
  // The ids of a text that fits.
  std::vector<TokenId> whole(std::string_view text) const {
    return read_text(tokenizer, plain_recipe(tokenizer, 99), text).prompt.ids;
  }

  Tokenizer tokenizer{read_file(test::fixture("models/bert/tokenizer.json")), "tokenizer.json"};
  InputRecipe recipe = plain_recipe(tokenizer, 6);
};

TEST_F(Recipe, WrapsTheTextAndPoolsWhatItIsTold) {
  const Reading reading = read_text(tokenizer, recipe, "a b c d");
  ASSERT_EQ(reading.prompt.ids.size(), 6);
  EXPECT_EQ(reading.prompt.ids.front(), tokenizer.prefix()[0]);
  EXPECT_EQ(reading.prompt.ids.back(), tokenizer.suffix()[0]);
  EXPECT_EQ(std::pair(reading.prompt.pool_begin, reading.prompt.pool_end), std::pair(0UL, 6UL));
  EXPECT_FALSE(reading.truncated);

  recipe.pool_affixes = false;
  const Prompt bare = read_text(tokenizer, recipe, "a b").prompt;
  EXPECT_EQ(std::pair(bare.pool_begin, bare.pool_end), std::pair(1UL, 3UL));
}

TEST_F(Recipe, CutsToTheHeadOrToBothEnds) {
  const Reading head = read_text(tokenizer, recipe, "a b c d e");
  EXPECT_TRUE(head.truncated);
  EXPECT_EQ(head.prompt.ids, whole("a b c d"));

  recipe.reads_tail = true;
  EXPECT_EQ(read_text(tokenizer, recipe, "a b c d e").prompt.ids, whole("a b d e"));
  EXPECT_EQ(read_text(tokenizer, recipe, "a b c").prompt.ids, whole("a b c"));
}

TEST_F(Recipe, SaysSoWhenPaddingHidesPartOfTheText) {
  const std::string text = "a" + std::string(40000, ' ') + "b";
  const Reading head = read_text(tokenizer, recipe, text);
  EXPECT_TRUE(head.truncated);
  EXPECT_EQ(head.prompt.ids, whole("a"));

  recipe.reads_tail = true;
  EXPECT_EQ(read_text(tokenizer, recipe, text).prompt.ids, whole("a b"));
}

TEST_F(Recipe, MarksATextWithoutTokens) {
  EXPECT_TRUE(read_text(tokenizer, recipe, " \n").empty);
  EXPECT_FALSE(read_text(tokenizer, recipe, "a").empty);
  EXPECT_THAT(test::error_of([&] { plain_recipe(tokenizer, 2); }), testing::HasSubstr("at least 3"));
}

TEST(TextOf, IsTheLastUserMessage) {
  EXPECT_EQ(text_of(Request({{"user", "one"}, {"user", "two"}, {"assistant", "three"}})), "two");
  EXPECT_EQ(text_of(Request(std::vector<Message>{{"system", "rules"}})), "");
}

}  // namespace
}  // namespace turnout
