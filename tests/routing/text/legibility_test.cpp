#include "routing/text/legibility.h"

#include "base/file.h"
#include "base/json.h"
#include "base/utf8.h"
#include "routing/text/near_copies.h"
#include "support/support.h"

namespace turnout::routing {
namespace {

// The fixture's English vocabulary with the Greek letters, as MiniLM's has, and perhaps with words in Greek
// and Chinese.
inference::Tokenizer tokenizer_with_greek(bool has_words) {
  Json file = parse_json(read_file(test::fixture("models/bert/tokenizer.json")), "tokenizer.json");
  Json& vocabulary = file["model"]["vocab"];
  const auto add = [&](std::string token, const std::u32string& letters) {
    for (const char32_t letter : letters) append_utf8(letter, token);
    const std::size_t id = vocabulary.size();
    vocabulary[token] = id;
  };
  add("", U"♥");
  for (char32_t letter = U'α'; letter <= U'ω'; ++letter) {
    add("", {letter});
    add("##", {letter});
    for (char32_t next = U'α'; has_words && next <= U'ω'; ++next) add("", {letter, next});
  }
  for (char32_t ideograph = U'一'; ideograph < U'一' + (has_words ? 5000 : 200); ++ideograph)
    add("", {ideograph});
  return {dump_json(file), "tokenizer.json"};
}

class LegibleParts : public testing::Test {
 protected:
  bool is_enough(std::string_view text) const { return legible_part(tokenizer, text, needed).is_enough; }
  std::optional<std::string> rest(std::string_view text) const {
    return legible_part(tokenizer, text, needed).rest;
  }

  inference::Tokenizer tokenizer = tokenizer_with_greek(false);
  Legibility needed = Legibility::kWords;
};

TEST_F(LegibleParts, NeedAWordInAScriptThatTheVocabularyHasWordsIn) {
  for (const char* text : {"j", "5", "é", "j?", "a b c", ".", "?!?", ":-)", "👍", "♥", "❤️", "ขอบคุณ",
                           "καλημέρα", "一下", "Θέλω ένα καινούργιο iPhone", "\xff\xfe"})
    EXPECT_FALSE(is_enough(text)) << text;
  for (const char* text : {"ok", "42", "2 + 2", "u.s.", "né", "ok 👍", "what does καλημέρα mean",
                           "translate this letter: αγαπητέ κύριε, σας γράφω για την παραγγελία μου"})
    EXPECT_TRUE(is_enough(text)) << text;
}

TEST_F(LegibleParts, LeaveOutWhatCannotBeRead) {
  EXPECT_EQ(rest("refund😡😡now"), "refund now");
  EXPECT_EQ(rest("ok 👍🏽"), "ok ");
  EXPECT_EQ(rest("say καλημέρα, please"), "say , please");
  for (const char* text : {"plain", "déjà vu", "the value of π", "I ♥ it"})
    EXPECT_EQ(rest(text), std::nullopt) << text;
}

TEST_F(LegibleParts, AMultilingualVocabularyReadsItsScriptsAndNoOthers) {
  tokenizer = tokenizer_with_greek(true);
  for (const char* text : {"καλημέρα", "一下", "一"}) {
    EXPECT_TRUE(is_enough(text)) << text;
    EXPECT_EQ(rest(text), std::nullopt) << text;
  }
  for (const char* text : {"ขอบคุณ", "ω", "👍"}) EXPECT_FALSE(is_enough(text)) << text;
}

TEST_F(LegibleParts, AVocabularyOfBytesReadsEveryScript) {
  tokenizer = {read_file(test::fixture("models/qwen2/tokenizer.json")), "tokenizer.json"};
  for (const char* text : {"καλημέρα", "ขอบคุณ", "ดี", "ok 👍"}) {
    EXPECT_TRUE(is_enough(text)) << text;
    EXPECT_EQ(rest(text), std::nullopt) << text;
  }
  for (const char* text : {"👍", "j", "..."}) EXPECT_FALSE(is_enough(text)) << text;
}

TEST_F(LegibleParts, SpelledTextCountsOnlyWhereNearlyAllTheExamplesAreSuch) {
  LegibilitySurvey survey(tokenizer);
  survey.add("where is my order", 0);
  for (int i = 0; i < 9; ++i) survey.add("καλημέρα", 1);
  EXPECT_EQ(survey.result(), Legibility::kWords);
  survey.add("ευχαριστώ", 0);
  EXPECT_EQ(needed = survey.result(), Legibility::kCharacters);
  EXPECT_TRUE(is_enough("αντίο"));
  EXPECT_EQ(rest("αντίο"), std::nullopt);
  for (const char* text : {"👍", "♥", "ขอบคุณ"}) EXPECT_FALSE(is_enough(text)) << text;

  for (int i = 0; i < 9; ++i) survey.add("👍", 0);
  EXPECT_EQ(survey.result(), Legibility::kWords);
}

TEST(NearCopiesOfOtherScripts, AreNotTextsThatOnlyShareTheirLetters) {
  NearCopies copies;
  const std::size_t first = copies.group_of("ฉันต้องการขอเงินคืนสำหรับคำสั่งซื้อ", 0);
  EXPECT_EQ(copies.group_of("ฉันต้องการขอเงินคืนสำหรับคำสั่งซื้อนี้", 0), first);
  EXPECT_NE(copies.group_of("สินค้าของฉันหาย กรุณาส่งอันสำรองซ้ำ", 0), first);
  EXPECT_NE(copies.group_of("👍", 0), copies.group_of("👌", 0));
}

}  // namespace
}  // namespace turnout::routing
