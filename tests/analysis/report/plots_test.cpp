#include "analysis/report/plots.h"

#include <cmath>

#include "analysis/report/canvas.h"
#include "analysis/report/page.h"
#include "analysis/report/scale.h"
#include "base/utf8.h"
#include "support/support.h"

namespace turnout::analysis {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<std::string> tick_labels(const Axis& axis, const std::vector<double>& values) {
  const Scale scale(axis, values);
  std::vector<std::string> labels;
  for (const double tick : scale.ticks()) labels.push_back(scale.tick_label(tick));
  return labels;
}

std::vector<std::string> every_plot(const std::string& text, const Axis& axis, double a, double b) {
  const std::vector<Series> series = {{text, {{a, b, a, text}, {b, a}}}, {text, {{a, a}}, true}};
  return {line_plot(text, axis, axis, series), scatter_plot(text, axis, axis, series),
          bar_plot(text, {text, text}, axis, {{text, {a, b}, {b}}}),
          histogram_plot(text, axis, axis, {{text, {1, 2, 3}, {a, b}}}),
          heat_map(text, {text}, {text, text}, {a, b}, axis)};
}

TEST(Scale, TicksAreRound) {
  EXPECT_THAT(tick_labels({}, {-0.13, 0.31}), ElementsAre("-0.2", "-0.1", "0", "0.1", "0.2", "0.3", "0.4"));
  EXPECT_THAT(tick_labels({}, {1, 2, 3}), ElementsAre("1", "2", "3"));
  EXPECT_THAT(tick_labels({.percent = true, .high = 1}, {0.87}), ElementsAre("85%", "90%", "95%", "100%"));
  EXPECT_THAT(tick_labels({.log = true}, {0, 1, 20000}), ElementsAre("1", "10", "100", "1000", "10k"));
  EXPECT_THAT(tick_labels({.log = true}, {0.4, 6}), ElementsAre("0.5", "1", "2", "5"));
  EXPECT_THAT(tick_labels({.log = true}, {32, 256}), ElementsAre("32", "64", "128", "256"));
}

TEST(Scale, PlacesValuesBetweenItsEnds) {
  const Scale linear({.low = 2, .high = 6}, {});
  EXPECT_DOUBLE_EQ(linear.position(3), 0.25);
  EXPECT_DOUBLE_EQ(linear.position(7), 1);
  EXPECT_DOUBLE_EQ(Scale({.log = true, .low = 1, .high = 100}, {}).position(10), 0.5);
}

TEST(Plots, OddValuesLeaveNoOddNumbers) {
  for (const bool log : {false, true}) {
    for (const auto& [a, b] : {std::pair(0., 0.), {5, 5}, {-1, 1e12}, {NAN, 1}, {INFINITY, NAN}}) {
      for (const std::string& svg : every_plot("x", {.log = log}, a, b)) {
        EXPECT_THAT(svg, Not(ContainsRegex("nan|inf"))) << a << ' ' << b;
      }
    }
  }
  EXPECT_THAT(line_plot("empty", {}, {}, {}), HasSubstr("<title>empty</title>"));
  EXPECT_THAT(heat_map("empty", {}, {}, {}, {}), Not(ContainsRegex("nan|inf")));
}

TEST(Plots, LongNamesAreCutBetweenCharacters) {
  EXPECT_EQ(fit_text("short", 100), "short");
  EXPECT_EQ(fit_text("日本語のとても長い名前", 60), "日本語…");
}

TEST(Page, UsersTextIsEscapedEverywhere) {
  const std::string text = "<x>\"&\x01\xFF\xEF\xBF\xBF";
  Page page(text);
  page.heading(text);
  page.paragraph(text);
  page.warning(text);
  page.headlines({{text, text, text}});
  page.table({{text}, {{text}}});
  for (const std::string& svg : every_plot(text, {text}, 1, 2)) page.plot(svg);
  EXPECT_EQ(escape_markup("a\u202Eb\u202Cc\u2026"), "a\uFFFDb\uFFFDc\u2026");
  EXPECT_TRUE(is_valid_utf8(page.html()));
  EXPECT_THAT(page.html(), AllOf(Not(HasSubstr("<x")), Not(HasSubstr("\x01")), Not(HasSubstr("\xEF\xBF\xBF")),
                                 HasSubstr("<h2>&#60;x&#62;&#34;&#38;\\x01\uFFFD\uFFFD</h2>")));
}

TEST(Page, OnlyColumnsOfNumbersAreAlignedRight) {
  Page page("");
  page.table({{"route", "recall"}, {{"7", "-"}, {"billing", "97.5%"}}});
  EXPECT_THAT(page.html(), HasSubstr(R"(<tr><td>7</td><td class="number">-</td></tr>)"));
}

}  // namespace
}  // namespace turnout::analysis
