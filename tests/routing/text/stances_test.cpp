#include "routing/text/stances.h"

#include "base/file.h"
#include "base/json.h"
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

TEST(Stances, TheTextsStopGrowingWithTheExamples) {
  const auto texts_for = [](std::size_t examples) {
    return stance_texts(std::vector<std::string_view>(examples, "book a room")).size();
  };
  EXPECT_LT(texts_for(1), texts_for(5000));
  EXPECT_EQ(texts_for(5000), texts_for(50000));
}

TEST(Stances, ANegationIsACueHoweverManyExamplesHaveIt) {
  Json file = parse_json(read_file(test::fixture("models/bert/tokenizer.json")), "tokenizer.json");
  Json& vocabulary = file["model"]["vocab"];
  const auto negation = static_cast<inference::TokenId>(vocabulary.size());
  vocabulary["not"] = negation;
  const std::vector<inference::Prompt> complaints(100, {.ids = {negation}});
  EXPECT_THAT(declining_cues({dump_json(file), "tokenizer.json"}, complaints), testing::Contains(negation));
}

TEST(Stances, APlainRefusalIsKnownByItsOpening) {
  for (const char* text : {"don't delete notes.txt", " Please do not send it", "No need to email her",
                           "I don\u2019t want to pay"})
    EXPECT_TRUE(opens_as_refusal(text)) << text;
  for (const char* text :
       {"don't forget to send it", "never got my parcel", "I don't know my password", "delete it", ""})
    EXPECT_FALSE(opens_as_refusal(text)) << text;
}

}  // namespace
}  // namespace turnout::routing
