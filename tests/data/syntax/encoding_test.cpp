#include "data/syntax/encoding.h"

#include <string>
#include <tuple>
#include <vector>

#include "support/support.h"

namespace turnout::data {
namespace {

using namespace std::string_literals;
using testing::FieldsAre;
using testing::HasSubstr;

std::string conversion_error(std::string bytes) {
  return test::error_of([&] { convert_to_utf8(bytes, "in"); });
}

TEST(Encodings, ValidUtf8AndMarksAreNeverSecondGuessed) {
  const std::vector<std::tuple<std::string, std::string>> cases = {{"é", ""},
                                                                   {"\uFEFFé", ""},
                                                                   {"\xFF\xFE\xE9\0"s, "UTF-16"},
                                                                   {"\xFE\xFF\0\xE9"s, "UTF-16"},
                                                                   {"\xFF\xFE\0\0\xE9\0\0\0"s, "UTF-32"},
                                                                   {"\0\0\xFE\xFF\0\0\0\xE9"s, "UTF-32"}};
  for (auto [bytes, encoding] : cases) {
    EXPECT_THAT(convert_to_utf8(bytes, "in"), FieldsAre(encoding, "", 0));
    EXPECT_EQ(bytes, "é");
  }
}

TEST(Encodings, ACodePageIsGuessedAndShown) {
  // "Привет, где мой заказ? Я хочу вернуть деньги"
  std::string russian =
      "text\n\xCF\xF0\xE8\xE2\xE5\xF2, \xE3\xE4\xE5 \xEC\xEE\xE9 \xE7\xE0\xEA\xE0\xE7? \xDF \xF5\xEE\xF7\xF3 "
      "\xE2\xE5\xF0\xED\xF3\xF2\xFC \xE4\xE5\xED\xFC\xE3\xE8";
  EXPECT_THAT(convert_to_utf8(russian, "in"), FieldsAre("Windows-1251", HasSubstr("Привет"), 2));
  EXPECT_EQ(russian, "text\nПривет, где мой заказ? Я хочу вернуть деньги");

  std::string late;
  for (int i = 0; i < 1000; ++i) late += "where is the card that I ordered\n";
  late += "it\x92s \x80 5";
  EXPECT_THAT(convert_to_utf8(late, "in"), FieldsAre("Windows-1252", "it’s € 5", 1001));
}

TEST(Encodings, DamageNamesItsLine) {
  EXPECT_THAT(conversion_error("\uFEFFone\ncaf\xE9"), HasSubstr("in:2: is not valid UTF-8"));
  EXPECT_THAT(conversion_error("\xFF\xFE\n\0\0\xD8x\0"s), HasSubstr("in:2: is neither UTF-8 nor UTF-16"));
}

TEST(Encodings, AStreamOfUtf16IsRefusedWithOrWithoutItsMark) {
  const std::string wide = "p\0a\0y\0 \0m\0y\0 \0r\0e\0n\0t\0\n\0"s;
  for (const std::string& start : {wide, "\xFF\xFEh\0"s, '\0' + wide})
    EXPECT_THAT(test::error_of([&] { refuse_unless_utf8(start, "in"); }), HasSubstr("is UTF-16"));
  EXPECT_NO_THROW(refuse_unless_utf8("one line has a \0 in it\n"s, "in"));
}

}  // namespace
}  // namespace turnout::data
