#include <rapidcheck.h>

#include <algorithm>
#include <sstream>
#include <thread>
#include <vector>

#include "inference/tokenizer/components.h"
#include "inference/tokenizer/fixtures.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

using namespace test;

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Ids = std::vector<TokenId>;

struct Case {
  std::string name;
  Tokenizer tokenizer;
  std::vector<Ids> ids;  // from the original, for each of texts()
};

std::vector<std::string> texts() {
  return Json::parse(read_tokenizer_fixture("texts.json"));
}

std::vector<Case> cases() {
  std::vector<Case> all;
  std::istringstream lines(read_tokenizer_fixture("cases.jsonl"));
  for (std::string line; std::getline(lines, line);) {
    const Json row = Json::parse(line);
    all.push_back({row["name"], load(patched(row["base"], row["patch"].dump())), row["ids"]});
  }
  return all;
}

// A tiny model's tokenizer, changed by a patch, with what the original gives for texts and templates.
struct FamilyCase {
  Json row;
  Tokenizer tokenizer;
};

std::vector<FamilyCase> family_cases() {
  std::vector<FamilyCase> all;
  for (const std::string model : {"qwen2", "qwen3", "llama3", "phi3"}) {
    const std::filesystem::path folder = fixture("models/" + model);
    std::istringstream lines(read_file(folder / "token_cases.jsonl"));
    for (std::string line; std::getline(lines, line);) {
      const Json row = Json::parse(line);
      Json file = Json::parse(read_file(folder / "tokenizer.json"));
      file.merge_patch(row["patch"]);
      all.push_back({row, load(file)});
    }
  }
  return all;
}

std::string repeat(std::string_view unit, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += unit;
  return text;
}

Ids first(Ids ids, std::size_t count) {
  ids.resize(std::min(count, ids.size()));
  return ids;
}

std::string any_mix_of(const std::vector<std::string>& parts) {
  std::string text;
  for (const auto& part : *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(parts)))
    text += part;
  return text;
}

// A byte-level BPE whose ids are the positions in `tokens`.
Json bpe_of(const std::vector<std::string>& tokens, const std::vector<std::string>& merges) {
  Json file = Json::parse(R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}})");
  for (std::size_t id = 0; id < tokens.size(); ++id) file["model"]["vocab"][tokens[id]] = id;
  file["model"]["merges"] = merges;
  return file;
}

TEST(Encode, GivesTheIdsOfTheOriginal) {
  const auto all_texts = texts();
  const auto all_cases = cases();
  ASSERT_GE(all_cases.size(), 19);
  for (const auto& [name, tokenizer, expected] : all_cases) {
    ASSERT_EQ(expected.size(), all_texts.size());
    for (std::size_t i = 0; i < all_texts.size(); ++i) {
      Ids ids = tokenizer.encode(all_texts[i]);
      ids.insert(ids.begin(), tokenizer.prefix().begin(), tokenizer.prefix().end());
      ids.insert(ids.end(), tokenizer.suffix().begin(), tokenizer.suffix().end());
      EXPECT_EQ(ids, expected[i]) << name << ": " << all_texts[i];
    }
  }
}

TEST(Encode, GivesTheIdsOfTheOriginalForEachDecoderFamily) {
  const auto all_cases = family_cases();
  ASSERT_GE(all_cases.size(), 8);
  for (const auto& [row, tokenizer] : all_cases) {
    SCOPED_TRACE(row["name"].dump());
    EXPECT_EQ(Ids(tokenizer.prefix().begin(), tokenizer.prefix().end()), row["prefix"].get<Ids>());
    for (const auto& [text, expected] : row["texts"].items()) {
      const Ids ids = expected;
      EXPECT_EQ(tokenizer.encode(text), ids) << text;
      for (std::size_t limit = 0; limit < ids.size(); ++limit)
        EXPECT_EQ(tokenizer.encode(text, limit), first(ids, limit)) << text;
    }
    for (const auto& [text, expected] : row["templates"].items())
      EXPECT_EQ(tokenizer.encode_trusted(text), expected.get<Ids>()) << text;
  }
}

TEST(Encode, TakesLongRunsForEachDecoderFamily) {
  for (const auto& [row, tokenizer] : family_cases()) {
    if (!row["patch"].empty()) continue;
    for (const char* unit : {"a", " ", "\n ", "1", "'s", "\xFF", "你", "</s> "}) {
      const std::string text = "the" + repeat(unit, 30'000) + "a";
      const Ids ids = tokenizer.encode(text);
      EXPECT_GT(ids.size(), 1000) << row["name"] << ": " << unit;
      EXPECT_EQ(tokenizer.encode(text, 9), first(ids, 9)) << row["name"] << ": " << unit;
    }
  }
}

TEST(Encode, GivesAPrefixUnderALimitAndStaysBelowTheIdBound) {
  const auto all_cases = cases();
  std::vector<std::string> parts = texts();
  parts.insert(parts.end(), {"\xFF", "\xE2\x82", "a", "\n"});
  EXPECT_TRUE(rc::check([&] {
    const Tokenizer& tokenizer = all_cases[*rc::gen::inRange<std::size_t>(0, all_cases.size())].tokenizer;
    const std::string text = any_mix_of(parts);
    const Ids ids = tokenizer.encode(text);
    const auto limit = *rc::gen::inRange<std::size_t>(0, ids.size() + 2);
    RC_ASSERT(tokenizer.encode(text, limit) == first(ids, limit));
    for (const TokenId id : ids) RC_ASSERT(static_cast<std::size_t>(id) < tokenizer.id_bound());
  }));
}

TEST(Encode, GivesTheSameIdsForALongTextInParts) {
  std::string text;
  for (const std::string& part : texts()) text += part;
  for (const char* base : {"word_piece", "unigram"}) {
    Json file = patched(base);
    const Tokenizer in_parts = load(file);
    // An ordinary added token might hold a space, so with one the text is taken whole.
    file["added_tokens"].push_back({{"id", 999}, {"content", "not in the text"}});
    EXPECT_EQ(in_parts.encode(repeat(text, 40)), load(file).encode(repeat(text, 40))) << base;
  }
}

TEST(Encode, SeesFarEnoughIntoALongWordUnderALimit) {
  // Later pairs merge first, so the last letter decides how the first two are paired.
  const std::string word = "abcdefghijklmnopqrstuvwxyz";
  std::vector<std::string> tokens = {"a"};
  std::vector<std::string> merges;
  for (std::size_t i = word.size() - 1; i > 0; --i) {
    tokens.insert(tokens.end(), {word.substr(i, 1), word.substr(i - 1, 2)});
    merges.push_back({word[i - 1], ' ', word[i]});
  }
  const Tokenizer tokenizer = load(bpe_of(tokens, merges));
  EXPECT_THAT(tokenizer.encode(word + repeat("z", 100), 1), ElementsAre(tokens.size() - 1));
  EXPECT_THAT(tokenizer.encode(word.substr(0, 25) + repeat("y", 100), 1), ElementsAre(0));
}

TEST(Encode, BreaksUnigramTiesAsTheOriginalDoes) {
  // With correctly rounded scores, the single letter would land elsewhere.
  const Tokenizer tokenizer(R"({"model": {"unk_id": 0,
      "vocab": [["?", 0], ["a", -9.36266987941742], ["aa", -9.998085556080387]]}})",
                            "tiny.json");
  EXPECT_THAT(tokenizer.encode("aaaaa"), ElementsAre(1, 2, 2));
}

TEST(Encode, ReadsInvalidUtf8AsReplacementCharacters) {
  const Tokenizer tokenizer = load(bpe_of({"a", "\u00EF", "\u00BF", "\u00BD"}, {}));
  EXPECT_THAT(tokenizer.encode("\xFF"
                               "a\xE2"),
              ElementsAre(1, 2, 3, 0, 1, 2, 3));
}

TEST(Encode, NeverReachesAControlTokenThroughTheVocabulary) {
  Json unigram = patched("unigram");
  EXPECT_THAT(load(unigram).encode("<s>hello</s>"), Not(Contains(testing::AnyOf(0, 1))));
  // Even if only the post-processor names them.
  unigram.erase("added_tokens");
  EXPECT_THAT(load(unigram).encode("<s>hello</s>"), Not(Contains(testing::AnyOf(0, 1))));

  const Json spaced =
      patched("word_piece", R"({"normalizer": null, "pre_tokenizer": {"type": "WhitespaceSplit"}})");
  EXPECT_THAT(load(spaced).encode("[CLS] [SEP] [UNK]"), ElementsAre(0, 0, 0));

  Json bpe = bpe_of({"a", "b", "ab"}, {"a b"});
  EXPECT_THAT(load(bpe).encode("ab"), ElementsAre(2));
  bpe["added_tokens"] = Json::parse(R"([{"id": 2, "content": "ab", "special": true}])");
  EXPECT_THAT(load(bpe).encode("ab"), ElementsAre(0, 1));
  bpe["model"]["ignore_merges"] = true;
  EXPECT_THAT(load(bpe).encode("ab"), ElementsAre(0, 1));
}

TEST(Encode, RecognisesSpecialTokensInTrustedTextAlone) {
  Json file = bpe_of({"a", "b", "<", ">"}, {});
  file["added_tokens"] = Json::parse(R"([{"id": 4, "content": "<b>", "special": true}])");
  file["post_processor"] = Json::parse(R"({"type": "BertProcessing", "cls": ["x", 8], "sep": ["y", 9]})");
  const Tokenizer tokenizer = load(file);
  EXPECT_THAT(tokenizer.encode_trusted("<b>a<b>"), ElementsAre(4, 0, 4));
  EXPECT_THAT(tokenizer.encode_trusted(""), ElementsAre());
  EXPECT_THAT(tokenizer.encode("<b>a"), ElementsAre(2, 1, 3, 0));
}

TEST(Encode, TakesLongRuns) {
  for (const auto& [name, tokenizer, expected] : cases()) {
    if (name != "word_piece_added" && name != "llama_style" && name != "bpe" && name != "replacing") continue;
    for (const char* unit : {"a", " ", "\n ", "\u0301\u0323", "1", ".", "\xFF", "你", "<tool"}) {
      const std::string text = "the" + repeat(unit, 30'000) + "a";
      const Ids ids = tokenizer.encode(text);
      EXPECT_FALSE(ids.empty()) << name << ": " << unit;
      EXPECT_EQ(tokenizer.encode(text, 9), first(ids, 9)) << name << ": " << unit;
    }
  }
  EXPECT_EQ(load(bpe_of({"a", "aa", "aaaa"}, {"a a", "aa aa"})).encode(repeat("a", 400'000)),
            Ids(100'000, 2));
}

TEST(Encode, GrowsTheStackForARepeatedGroupButStopsARunawayPattern) {
  Json file = bpe_of({"a", "b"}, {});
  file["normalizer"] =
      Json::parse(R"({"type": "Replace", "pattern": {"Regex": "(a|aa)+$"}, "content": "b"})");
  const Tokenizer tokenizer = load(file);
  EXPECT_THAT(tokenizer.encode(repeat("a", 200'000)), ElementsAre(1));
  EXPECT_THAT(error_of([&] { tokenizer.encode(repeat("a", 100) + "b"); }),
              HasSubstr("tiny.json: normalizer.pattern: gave up on this text"));
}

TEST(Encode, WorksFromSeveralThreads) {
  const Tokenizer tokenizer = load(patched("bpe"));
  const auto encode_often = [tokenizer](const std::string& text, const Ids& expected) {
    for (int i = 0; i < 300; ++i) ASSERT_EQ(tokenizer.encode(text), expected);
  };
  std::vector<std::jthread> threads;
  for (const std::string& text : texts()) threads.emplace_back(encode_often, text, tokenizer.encode(text));
}

TEST(BertNormalizer, TakesAShortCutForAsciiThatChangesNothing) {
  // Two spacing marks that NFD swaps, even across a character that is cleaned away.
  std::vector<std::string> parts(20, "\U0001D16D\x01\U0001D165");
  for (int i = 0; i < 10; ++i) parts.insert(parts.end(), {"\u00C9", "\u0301", "你", "\u00A0"});
  for (int byte = 0; byte < 0x80; ++byte) parts.emplace_back(1, static_cast<char>(byte));
  EXPECT_TRUE(rc::check([&](bool clean, bool pad, bool strip, bool lowercase) {
    const std::string options = Json{
        {"clean_text", clean},
        {"handle_chinese_chars", pad},
        {"strip_accents", strip},
        {"lowercase", lowercase}}.dump();
    const BertNormalizer normalizer(JsonDocument(options, "options").root());
    const std::string text = any_mix_of(parts);
    std::string general;
    normalizer.append_normalized(text, general);
    RC_ASSERT(normalizer.normalize(text) == general);
  }));
}

TEST(Nfc, SortsMarksAndComposes) {
  std::string out;
  append_nfc("a\u0302\u0323 \u1100\u1161\u11A8 \uAC00\u11A7 \u0958 \u212B", out);
  EXPECT_EQ(out, "\u1EAD \uAC01 \uAC00\u11A7 \u0915\u093C \u00C5");
}

}  // namespace
}  // namespace turnout::inference
