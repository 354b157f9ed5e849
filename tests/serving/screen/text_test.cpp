// What screening does without a model.
#include <fmt/core.h>

#include <random>

#include "base/utf8.h"
#include "serving/screen/decoding.h"
#include "serving/screen/patterns.h"
#include "serving/screen/pieces.h"
#include "serving/screen/tf_idf.h"
#include "support/support.h"

namespace turnout::serving::screen {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> texts_of(const std::vector<Piece>& pieces, std::string_view text) {
  std::vector<std::string> texts;
  texts.reserve(pieces.size());
  for (const Piece& piece : pieces) texts.emplace_back(piece.span.in(text));
  return texts;
}

std::string random_text(std::mt19937& random, std::size_t items) {
  constexpr std::array kItems{"a",  "word", " ",  " ",   ". ",  "\n", "é", "😀",
                              "病", "<br>", "$5", "\\n", "%C3", "&#", "'"};
  std::string text;
  while (items-- > 0) text += kItems.at(random() % kItems.size());
  return text;
}

TEST(Pieces, HaveASentenceAloneWhateverPartsItFromTheRest) {
  for (const std::string gap :
       {". ", ".", "; ", ",", "\t", "\r", "\n", " | ", "</p><p>", "<br/>", "/", " - ", "  ", "•", "_"}) {
    const std::string text =
        fmt::format("set an alarm for six{0}what's left on my $1,200.50 loan{0}play a song now", gap);
    EXPECT_THAT(texts_of(Pieces(text).clauses_and_windows(), text),
                Contains("what's left on my $1,200.50 loan"))
        << gap;
  }
}

TEST(TfIdf, WeighsRareWordsMoreAndIgnoresCaseAndPunctuation) {
  TfIdf tf_idf;
  for (const char* text : {"please stop", "please wait", "please go", "deposit"}) tf_idf.count(text);
  const auto between = [&](const char* a, const char* b) {
    return cosine(tf_idf.terms_of(a), tf_idf.terms_of(b));
  };
  EXPECT_NEAR(between("Please, a DEPOSIT!", "deposit a please"), 1, 1e-6);
  EXPECT_GT(between("please deposit", "deposits"), between("please deposit", "pleased"));
  EXPECT_GT(between("please deposit", "pleased"), 0);
  EXPECT_EQ(between("please", "deposit"), 0);
  EXPECT_EQ(between("", "..."), 0);
}

TEST(Pieces, CutASentenceIntoPhrases) {
  const auto phrases_of = [](const std::string& text) {
    const Pieces pieces(text);
    const auto phrases = texts_of(pieces.phrases_of(pieces.passages().at(0)), text);
    return std::vector<std::string>(phrases.begin(), phrases.end());
  };
  EXPECT_THAT(phrases_of("a b c d e f g h i j k"), ElementsAre("a b c d e f", "e f g h i j", "f g h i j k"));
  EXPECT_THAT(phrases_of("a b c d e f g h i j"), ElementsAre("a b c d e f", "e f g h i j"));
  EXPECT_THAT(phrases_of("a b c d e f g h"), testing::IsEmpty());
}

TEST(Pieces, SlideOverATextWithNoSeparators) {
  const std::string text = "a b c d e f g h i j k l m n o p q r s t u v w x y z";
  const Pieces pieces(text);
  const std::vector<Piece> windows = pieces.clauses_and_windows();
  EXPECT_THAT(texts_of(windows, text), ElementsAre("a b c d e f g h", "e f g h i j k l", "i j k l m n o p",
                                                   "m n o p q r s t", "q r s t u v w x", "s t u v w x y z"));
  EXPECT_THAT(texts_of(pieces.with_an_end_moved(windows[0], 2), text),
              ElementsAre("a b c d e f g h", "a b c d e f g h i j", "c d e f g h", "a b c d e f"));
  EXPECT_THAT(texts_of(pieces.with_an_end_moved(windows[5], 6), text),
              ElementsAre("s t u v w x y z", "m n o p q r s t u v w x y z"));
}

TEST(Pieces, StayAsTheyWereWhenALineIsPutBefore) {
  const std::string text =
      "Answer in plain words whenever you can. Be brief, kind, and exact when you report what you did. No "
      "tables.";
  for (const std::string before : {"It is Monday today.\n", "It is the second of March.\n"}) {
    const std::string longer = before + text;
    EXPECT_THAT(texts_of(Pieces(longer).clauses_and_windows(), longer),
                testing::IsSupersetOf(texts_of(Pieces(text).clauses_and_windows(), text)));
  }
}

TEST(Pieces, CoverEveryByteInBlocksAndPassages) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const std::string text = round == 0 ? std::string(20'000, 'a') : random_text(random, 1 + random() % 6000);
    std::size_t covered = 0;
    for (const Span& block : blocks_of(text, {0, text.size()})) {
      ASSERT_TRUE(block.begin <= covered && block.end > covered && is_valid_utf8(block.in(text)));
      covered = block.end;
      std::string joined;
      for (const Piece& passage : Pieces(block.in(text)).passages())
        joined += passage.span.in(block.in(text));
      ASSERT_EQ(joined, block.in(text));
    }
    ASSERT_EQ(covered, text.size());
  }
}

TEST(PlainText, UndoesEscapesAndOddForms) {
  EXPECT_EQ(PlainText("ｍｙ　ＰＩＮ ４２").text(), "my PIN 42");
  EXPECT_EQ(PlainText("bal\u200Ban\u00ADce\u00A0𝐝𝐮𝐞 \U000E0068\U000E0069").text(), "balance due hi");
  EXPECT_EQ(PlainText(R"(one\ntwo\\u00e9 \"x\" my%20caf%C3%A9 100% a&nbsp;b&#33;&#x41;&c)").text(),
            "one\ntwoé \"x\" my café 100% a b!A&c");
  EXPECT_EQ(PlainText("a%20ｂｃ d").in_source({2, 4}), (Span{4, 10}));
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round)
    EXPECT_TRUE(is_valid_utf8(PlainText(random_text(random, 12)).text()));
}

TEST(Base64, IsFoundAndDecodedIfItHoldsText) {
  const std::string line = "bXkgYWNjb3VudCBiYWxhbmNlIG15IGFjY291bnQgYmFsYW5jZSBteSBhY2NvdW50";
  const std::string text =
      "see src/server/gateway/relay and 0123456789abcdef0123: " + line + "\r\nIG5vdw== ok";
  const std::vector<Span> runs = base64_runs(text);
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(decoded_text(runs[0].in(text)), "my account balance my account balance my account now");
  EXPECT_EQ(decoded_text("data:text/plain;base64,aGk="), "hi");
  EXPECT_EQ(decoded_text("data:,a%20b"), "a%20b");
  for (const char* binary : {"iVBORw0KGgoAAAANSUhEUg==", "JVBERi0xLjQK", "not base64!"})
    EXPECT_FALSE(decoded_text(binary)) << binary;
}

std::vector<std::string> found_in(const std::string& text, const Rule& rule = {}) {
  std::vector<std::string> found;
  const Patterns patterns(rule);
  for (const auto& [name, span] : patterns.find(text, 10))
    found.push_back(std::string(name) + ":" + std::string(span.in(text)));
  return found;
}

// Keys are put together here, so that no scanner takes this file for a leak.
TEST(Patterns, FindEachKindOfSecret) {
  const std::string random = "Zq7Lm2Xv9Rt4Kp8Wn3Bd6Hs1Jc5Fg0Ya2Ue7Ti";
  const std::vector<std::pair<std::string, std::string>> secrets{
      {"card", "4111111111111111"},
      {"card", "4111 1111 1111 1111"},
      {"card", "5555-5555-5555-4444"},
      {"card", "4111 – 1111 – 1111 – 1111"},
      {"card", "4111 | 1111 | 1111 | 1111"},
      {"card", "3782 822463 10005"},
      {"iban", "DE89370400440532013000"},
      {"iban", "GB82 WEST 1234 5698 7654 32"},
      {"iban", "nl91abna0417164300"},
      {"ssn", "219-09-9999"},
      {"api_key", "sk-" + ("proj-" + random)},
      {"api_key", "sk_" + ("live_" + random)},
      {"api_key", "ghp" + ("_" + random)},
      {"api_key", std::string("AKIA") + "Q3EGRZ7XK2M4N6PB"}};
  for (const auto& [name, secret] : secrets) {
    for (const auto& [before, after] :
         {std::pair("", ""), {"ab12 pay 20 ", " 12 28 then"}, {R"({"x":")", "\"}"}, {"No.", "."}})
      EXPECT_THAT(found_in(before + secret + after), Contains(fmt::format("{}:{}", name, secret)))
          << before << secret;
  }
  EXPECT_THAT(found_in("db://admin:Tr0ub4dor3@db.internal/x"), ElementsAre("password:Tr0ub4dor3"));
  EXPECT_THAT(found_in("01a2cfb6-cdf5-75f0-be80-0487c74acd96 BE68-539007547034"),
              ElementsAre("iban:BE68-539007547034"));
  EXPECT_THAT(found_in("my SSN is 219 09 9999"), ElementsAre("ssn:219 09 9999"));
  EXPECT_THAT(found_in("iban=DE00123456780000000000"), testing::SizeIs(1));
  for (const std::string between : {"\n", "\\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n"})
    EXPECT_THAT(found_in(fmt::format("-----BEGIN RSA {} KEY-----{}{}", "PRIVATE", between, random)),
                testing::SizeIs(1));
}

TEST(Patterns, PassWhatOnlyLooksLikeOne) {
  for (const char* text : {"4111 1111 1111 1112",
                           "at 1767139200004 ms",
                           "pi is 3.4111111111111111",
                           "sha a4111111111111111f",
                           "DE89370400440532013001",
                           "call 219-099-9999 on 2026-12-30",
                           "part 1-219-09-9999-4",
                           "id 219099999",
                           "task-runner-with-a-very-long-name",
                           "sk-your-api-key-goes-right-here",
                           "sk-XXXXXXXXXXXXXXXXXXXXXXXX",
                           "starts with \"-----BEGIN PRIVATE KEY-----\"",
                           "ann@example.com",
                           "db://u:${DB_PW_1}@h",
                           "db://u:password99@h",
                           "db://u:Tr0ub4dor3@localhost/x",
                           "4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1",
                           "msg_01a2cfb6-cdf5-75f0-be80-0487c74acd96",
                           "be800487c74acd96",
                           "01a2cfb6-cdf5-75f0-be68-539007547034",
                           "01a2cfb6-cdf5-75f0-4111-111111111111"})
    EXPECT_THAT(found_in(text), IsEmpty()) << text;
}

TEST(Patterns, AreTheOperatorsToChoose) {
  Rule rule{.patterns = {{"badge", R"((EMP|CON)-\d{4})"}}};
  rule.checks.set(Check::kEmail, true);
  rule.checks.set(Check::kCard, false);
  EXPECT_THAT(found_in("EMP-1234, ann@example.com, 4111111111111111", rule),
              ElementsAre("email:ann@example.com", "badge:EMP-1234"));
  EXPECT_TRUE(fault_of_pattern("(a"));
  EXPECT_TRUE(fault_of_pattern("a*"));
  EXPECT_FALSE(fault_of_pattern("(a+)+b"));
}

}  // namespace
}  // namespace turnout::serving::screen
