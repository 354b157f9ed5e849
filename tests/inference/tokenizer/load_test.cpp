#include <algorithm>
#include <vector>

#include "inference/tokenizer/fixtures.h"
#include "inference/tokenizer/json_view.h"
#include "turnout/error.h"

namespace turnout::inference {
namespace {

using namespace test;

using testing::ElementsAre;
using testing::StartsWith;

struct BadFile {
  const char* base;
  const char* patch;
  const char* message;
};

void expect_errors(const std::vector<BadFile>& files) {
  for (const BadFile& file : files) {
    EXPECT_THAT(error_of([&] { load(patched(file.base, file.patch)); }),
                StartsWith(std::string("tiny.json: ") + file.message));
  }
}

bool works_or_names_the_file(const std::string& file) {
  try {
    const Tokenizer tokenizer(file, "tiny.json");
    const auto ids = tokenizer.encode("The cafe\u0301 \uFB01 \uFF21 12 你\r\n");
    return std::ranges::all_of(
        ids, [&](TokenId id) { return static_cast<std::size_t>(id) < tokenizer.id_bound(); });
  } catch (const Error& error) {
    return std::string_view(error.what()).starts_with("tiny.json: ");
  }
}

TEST(Load, RefusesOtherComponentsByName) {
  expect_errors({
      {"bpe", R"({"normalizer": {"type": "NFKC"}})", "normalizer.type: 'NFKC' is not supported"},
      {"bpe", R"({"pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "UnicodeScripts"}]}})",
       "pre_tokenizer.pretokenizers[1].type: 'UnicodeScripts' is not supported"},
      {"bpe", R"({"pre_tokenizer": {"pretokenizers": [{"type": "ByteLevel"}, {"type": "Digits"}]}})",
       "pre_tokenizer.pretokenizers[1]: a pre-tokenizer after 'ByteLevel' is not"},
      {"bpe", R"({"post_processor": {"type": "Novel"}})", "post_processor.type: 'Novel' is not"},
      {"bpe", R"({"model": {"type": "WordLevel"}})", "model: 'WordLevel' is not"},
      {"bpe", R"({"model": {"byte_fallback": true}})", "model: 'byte_fallback' with the 'ByteLevel'"},
      {"bpe", R"({"model": {"dropout": 0.1}})", "model: 'dropout' is not"},
      {"bpe", R"({"model": {"end_of_word_suffix": "</w>"}})", "model: 'end_of_word_suffix' is not"},
      {"bpe", R"({"normalizer": {"type": "Replace", "pattern": {"Regex": "[a-z&&[^b]]"}, "content": ""}})",
       "normalizer.pattern: the regular expression's syntax at '&&[^b]]' is not"},
      {"bpe", R"({"normalizer": {"type": "Replace", "pattern": {"Regex": "a\\p{Han}"}, "content": ""}})",
       "normalizer.pattern: the regular expression's syntax at '\\p{Han}' is not"},
      {"word_piece", R"({"pre_tokenizer": {"type": "ByteLevel"}})",
       "model: 'WordPiece' with the 'ByteLevel'"},
      {"word_piece", R"({"post_processor": {"single": []}})",
       "post_processor.single: a template that does not"},
      {"unigram",
       R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"}})",
       "pre_tokenizer: 'prepend_scheme: first' after a normalizer is not"},
      {"unigram",
       R"({"pre_tokenizer": {"pretokenizers": [{"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"}]}})",
       "pre_tokenizer.pretokenizers[0]: 'prepend_scheme: first' in a sequence is not"},
  });
}

TEST(Load, SaysWhereAFileIsWrong) {
  expect_errors({
      {"bpe", R"({"model": null})", "'model' is missing"},
      {"bpe", R"({"model": []})", "model: expected an object"},
      {"bpe", R"({"model": {"vocab": {"a": -1}}})", "model.vocab.a: expected a whole number below 16777216"},
      {"bpe", R"({"model": {"vocab": {"a": 16777216}}})", "model.vocab.a: expected a whole number"},
      {"bpe", R"({"model": {"vocab": {"a": 4294967297}}})", "model.vocab.a: expected a whole number"},
      {"bpe", R"({"model": {"vocab": {"a": 1.5}}})", "model.vocab.a: expected a whole number"},
      {"bpe", R"({"model": {"vocab": {"a": "1"}}})", "model.vocab.a: expected a number"},
      {"bpe", R"({"model": {"merges": ["a a", "a zzz"]}})",
       "model.merges[1]: 'zzz' is not in the vocabulary"},
      {"bpe", R"({"model": {"merges": [["z", "q"]]}})", "model.merges[0]: 'zq' is not in the vocabulary"},
      {"bpe", R"({"model": {"merges": ["aa"]}})", "model.merges[0]: expected two tokens"},
      {"bpe", R"({"model": {"merges": [["a"]]}})", "model.merges[0]: expected an array of two"},
      {"bpe", R"({"added_tokens": [{"id": -5, "content": "x"}]})", "added_tokens[0].id: expected a whole"},
      {"bpe", R"({"normalizer": {"type": "Replace", "pattern": {"Regex": "(a"}, "content": ""}})",
       "normalizer.pattern: invalid regular expression: missing closing parenthesis"},
      {"word_piece", R"({"model": {"unk_token": "[?]"}})", "model.unk_token: '[?]' is not in the vocabulary"},
      {"word_piece", R"({"normalizer": {"lowercase": 1}})", "normalizer.lowercase: expected true or false"},
      {"word_piece", R"({"post_processor": {"special_tokens": {"[SEP]": null}}})",
       "post_processor.special_tokens: '[SEP]' is missing"},
      {"unigram", R"({"model": {"unk_id": 5000}})", "model.unk_id: expected a whole number below"},
      {"unigram", R"({"model": {"vocab": []}})", "model.vocab: expected 1 to"},
      {"unigram", R"({"normalizer": {"precompiled_charsmap": "!"}})",
       "normalizer.precompiled_charsmap: expected base64"},
      // A trie longer than the file, and one whose root leads outside it.
      {"unigram", R"({"normalizer": {"precompiled_charsmap": "/////wAAAAA="}})",
       "normalizer.precompiled_charsmap: the character map is damaged"},
      {"unigram", R"({"normalizer": {"precompiled_charsmap": "BAAAAAAAAAA="}})",
       "normalizer.precompiled_charsmap: the character map is damaged"},
  });
}

TEST(Load, BoundsTheIdsOfTheFrameToo) {
  const Tokenizer tokenizer = load(patched(
      "bpe", R"({"post_processor": {"type": "BertProcessing", "cls": ["a", 900], "sep": ["b", 2]}})"));
  EXPECT_THAT(tokenizer.prefix(), ElementsAre(900));
  EXPECT_THAT(tokenizer.suffix(), ElementsAre(2));
  EXPECT_EQ(tokenizer.id_bound(), 901);
  EXPECT_EQ(load(patched("bpe")).id_bound(), patched("bpe")["model"]["vocab"].size());
}

TEST(Load, SurvivesAnyChangedByte) {
  constexpr std::string_view kBytes = "\"{[],09-aZ/\\\xFF";
  for (const std::string base : {"word_piece", "bpe", "unigram"}) {
    const std::string original = read_tokenizer_fixture(base + ".json");
    for (std::size_t at = 0; at < original.size(); at += 3) {
      std::string file = original;
      file[at] = kBytes[at % kBytes.size()];
      ASSERT_TRUE(works_or_names_the_file(file)) << base << " at " << at;
    }
  }
}

TEST(JsonView, ReadsEscapes) {
  const JsonDocument document(R"( {"k\n": ["\"\\\/\b\f\r\t\u00e9é\ud83d\ude00\u0000.", -1.5e+3 ]} )", "file");
  const JsonView pair = document.root().at("k\n");
  EXPECT_EQ(pair.of_pair(0).string(), std::string("\"\\/\b\f\r\téé😀") + '\0' + '.');
  EXPECT_EQ(pair.of_pair(1).number_text(), "-1.5e+3");
}

TEST(JsonView, GivesThePositionOfAFault) {
  const auto error = [](const std::string& text) {
    return error_of([&] { JsonDocument(text, "file").root(); });
  };
  EXPECT_THAT(error(" \n"), StartsWith("file: invalid JSON: it is empty"));
  EXPECT_THAT(error("\n<html>"), StartsWith("file: invalid JSON at line 2, column 1: expected an object"));
  EXPECT_THAT(error("[1,\n 2 3]"), StartsWith("file: invalid JSON at line 2, column 4: a comma"));
  EXPECT_THAT(error("[1, 02]"), StartsWith("file: invalid JSON at line 1, column 5: a malformed value"));
  EXPECT_THAT(error("{} 1"), StartsWith("file: invalid JSON at line 1, column 4: text follows"));
  EXPECT_THAT(error(std::string(100'000, '[') + std::string(100'000, ']')),
              StartsWith("file: invalid JSON at line 1, column 65: nested too"));
}

TEST(Load, NamesTheRemedyForAFileThatIsCutOff) {
  const std::string file = R"({"model": {"vocab": [["é", -1.5], ["\n", 2]], "unk_id": null}, "x": true})";
  for (std::size_t size = 1; size < file.size(); ++size) {
    EXPECT_EQ(error_of([&] { Tokenizer(file.substr(0, size), "tiny.json").id_bound(); }),
              "tiny.json: invalid JSON: it is cut off; download or export the tokenizer again")
        << size;
  }
}

TEST(JsonView, AcceptsWhatTheJsonLibraryAccepts) {
  const std::string valid = R"({"a":[-0.5E-1,10,true,false,null,{},[]],"\ud83d\ude00é\n":""})";
  const std::vector<std::string> edits = {"",  ",", ":", "\"", "\\", "0",   ".",
                                          "-", "]", "}", " ",  "\n", "\xC3"};
  for (std::size_t at = 0; at <= valid.size(); ++at) {
    for (const std::string& edit : edits) {
      for (const std::size_t replaced : {std::size_t{0}, std::size_t{1}, valid.size()}) {
        const std::string text = std::string(valid).replace(at, replaced, edit);
        bool accepted = true;
        try {
          JsonDocument(text, "file").root();
        } catch (const Error&) {
          accepted = false;
        }
        ASSERT_EQ(accepted, Json::accept(text) && Json::parse(text).is_structured()) << text;
      }
    }
  }
}

}  // namespace
}  // namespace turnout::inference
