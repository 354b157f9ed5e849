#include <gtest/gtest.h>

#include "base/date.h"
#include "base/escapes.h"
#include "base/number.h"

namespace turnout {
namespace {

TEST(ToNumber, TakesOnlyAWholeTextThatFits) {
  EXPECT_EQ(to_number<int>("-12"), -12);
  EXPECT_EQ(to_number<unsigned>("fF", 16), 255U);
  EXPECT_EQ(to_number<double>("2.5e1"), 25.0);
  for (const char* bad : {"", " 1", "1 ", "1.0", "+1", "99999999999"})
    EXPECT_FALSE(to_number<int>(bad)) << bad;
}

TEST(Escapes, PercentDecodingKeepsAndReportsABadEscape) {
  bool is_bad = false;
  EXPECT_EQ(percent_decoded("a%2Fb+%2b", ' ', &is_bad), "a/b +");
  EXPECT_FALSE(is_bad);
  EXPECT_EQ(percent_decoded("%zz%41+%4", '+', &is_bad), "%zzA+%4");
  EXPECT_TRUE(is_bad);
}

TEST(Escapes, EachRunOfBase64IsDecodedFromItsOwnStart) {
  EXPECT_EQ(base64_decoded("aGk=, dGhlcmU"), "hithere");
  EXPECT_EQ(base64_decoded("+/+/"), "\xFB\xFF\xBF");
}

TEST(Dates, AreWrittenAndReadInUtc) {
  EXPECT_EQ(format_date(1'709'210'096), "2024-02-29T12:34:56Z");
  EXPECT_EQ(format_date(INT64_MAX), "");
  EXPECT_EQ(parse_date("1970-01-02", "%Y-%m-%d"), 86'400);
  EXPECT_FALSE(parse_date("1970-01-02 or so", "%Y-%m-%d"));
}

}  // namespace
}  // namespace turnout
