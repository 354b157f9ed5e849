#include "routing/text/stances.h"

#include "support/support.h"

namespace turnout::routing {
namespace {

std::vector<std::string> texts_that(bool decline, std::span<const std::string_view> examples) {
  std::vector<std::string> texts;
  for (const StanceText& each : stance_texts(examples)) {
    if (each.declines == decline) texts.push_back(each.text);
  }
  return texts;
}

TEST(Stances, AnExampleIsPutInFramesOfBothKindsWithoutItsOwnOpening) {
  const std::vector<std::string_view> examples{"Can you please Cancel my order?"};
  EXPECT_THAT(texts_that(true, examples),
              testing::IsSupersetOf({"don't cancel my order", "cancel my order? no thanks"}));
  EXPECT_THAT(texts_that(false, examples),
              testing::IsSupersetOf({"cancel my order", "don't forget to cancel my order"}));
}

TEST(Stances, BracesInAnExampleStayText) {
  const std::vector<std::string_view> examples{"print {} twice"};
  EXPECT_THAT(texts_that(true, examples), testing::Contains("don't print {} twice"));
}

TEST(Stances, DocumentsAndBareOpeningsTeachNothing) {
  const std::string document(500, 'a');
  EXPECT_THAT(stance_texts(std::vector<std::string_view>{document, "please ?"}), testing::IsEmpty());
}

TEST(Stances, ManyExamplesAddNoMoreTexts) {
  const std::vector<std::string_view> one(1, "book a room");
  const std::vector<std::string_view> many(10000, "book a room");
  EXPECT_EQ(stance_texts(many).size(), stance_texts(one).size());
}

}  // namespace
}  // namespace turnout::routing
