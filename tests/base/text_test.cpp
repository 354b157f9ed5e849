#include <rapidcheck.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/utf8.h"
#include "support/support.h"

namespace turnout::inline base {
namespace {

using namespace test;

using testing::HasSubstr;
using testing::StartsWith;

std::string json_error(const std::string& text) {
  return error_of([&] { parse_json(text, "file"); });
}

TEST(Utf8, TellsValidFromInvalid) {
  for (const char* text : {"", "plain", "é€😀", "\xED\x9F\xBF", "\xEF\xBF\xBF", "\xF4\x8F\xBF\xBF"}) {
    EXPECT_TRUE(is_valid_utf8(text)) << text;
  }
  // Stray, cut off, overlong, a surrogate, past U+10FFFF.
  for (const char* text : {"\x80", "\xFF", "\xC3", "\xE2\x82", "\xF0\x9F\x98", "\xC0\xAF", "\xE0\x80\xAF",
                           "\xED\xA0\x80", "\xF4\x90\x80\x80"}) {
    EXPECT_FALSE(is_valid_utf8(text)) << printable(text);
  }
  EXPECT_FALSE(is_valid_utf8(std::string_view("é", 1)));
}

TEST(Utf8, RepairReplacesEachBadByteAndNothingElse) {
  EXPECT_EQ(repair_utf8("é\xE2\x82 \xFF€"), "é\uFFFD\uFFFD \uFFFD€");
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string repaired = repair_utf8(bytes);
    RC_ASSERT(is_valid_utf8(repaired) && (repaired == bytes) == is_valid_utf8(bytes));
  }));
}

TEST(Utf8, TrimsTheSpacesThatItIsGiven) {
  EXPECT_EQ(trim("\f a b\r\n"), "a b");
  EXPECT_EQ(trim("\f a b\r\n", kPromptSpace), "\f a b");
  EXPECT_EQ(trim(" \t"), "");
  EXPECT_EQ(trim(""), "");
}

TEST(Utf8, CutsSplitNoCharacter) {
  const std::vector<std::string> prefixes{"", "a", "a", "aé", "aé", "aé", "aé", "aé😀", "aé😀"};
  const std::vector<std::string> suffixes{"", "", "", "", "😀", "😀", "é😀", "aé😀", "aé😀"};
  for (std::size_t bytes = 0; bytes < prefixes.size(); ++bytes) {
    EXPECT_EQ(utf8_prefix("aé😀", bytes), prefixes[bytes]);
    EXPECT_EQ(utf8_suffix("aé😀", bytes), suffixes[bytes]);
  }
  const std::string stray(100, '\x80');
  EXPECT_EQ(utf8_prefix(stray, 50).size(), 47);
  EXPECT_EQ(utf8_suffix(stray, 50).size(), 47);
}

TEST(Utf8, PrintableTextIsOneSafeLine) {
  EXPECT_EQ(printable("é\n\t\x1B[0m\x7F\xC2\x9B\xFF"), "é\\n\\t\\x1b[0m\\x7f\\x9b\uFFFD");
  EXPECT_EQ(excerpt("aé", 3), "aé");
  EXPECT_EQ(excerpt("\né", 2), "\\n...");
}

TEST(Hash, GivesThePublishedDigestsHoweverTheInputIsSplit) {
  EXPECT_EQ(sha256_hex({"a", "", "bc"}), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(sha1_hex({"ab", "c"}), "a9993e364706816aba3e25717850c26c9cd0d89d");
  EXPECT_EQ(fast_hash(""), 0x2D06800538D394C2U);
  EXPECT_NE(fast_hash("abc", 1), fast_hash("abc", 2));
}

TEST(Json, ErrorsGiveThePositionOnOneSafeLine) {
  EXPECT_THAT(json_error(R"({"a": })"), StartsWith("file: invalid JSON at column 7: unexpected '}'"));
  EXPECT_THAT(json_error("{\n\"a\": }"), StartsWith("file: invalid JSON at line 2, column 6: "));
  EXPECT_THAT(json_error(""), HasSubstr("unexpected end of input"));
  EXPECT_THAT(json_error("1e999"), StartsWith("file: invalid JSON: number overflow"));
  EXPECT_EQ(json_error(std::string("{}\0x", 4)), "file: invalid JSON: byte 3 is a NUL");
  const std::string message = json_error("\"" + std::string(10'000, 'x') + "\xFF\"");
  EXPECT_THAT(message, HasSubstr("UTF-8"));
  EXPECT_LT(message.size(), 200);
  EXPECT_EQ(printable(message), message);
}

TEST(Json, DepthIsLimitedOutsideStrings) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(kMaxJsonDepth), "file").is_array());
  EXPECT_EQ(json_error(nested(kMaxJsonDepth + 1)), "file: JSON nested more than 64 deep");
  EXPECT_TRUE(parse_json(R"("\")" + nested(100) + "\"", "file").is_string());
  EXPECT_THAT(json_error(R"(["\\",)" + nested(100) + "]"), HasSubstr("nested more than"));
}

TEST(Json, DumpIsCompactAndValidUtf8) {
  EXPECT_EQ(dump_json(Json{{"b", "é\xFF"}, {"a", 1}}), "{\"a\":1,\"b\":\"é\uFFFD\"}");
  EXPECT_EQ(dump_json(OrderedJson{{"b", "\xFF"}, {"a", 1}}), "{\"b\":\"\uFFFD\",\"a\":1}");
}

}  // namespace
}  // namespace turnout::inline base
