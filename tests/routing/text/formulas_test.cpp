#include "routing/text/formulas.h"

#include "support/support.h"

namespace turnout::routing {
namespace {

TEST(Formulas, BecomeANumber) {
  EXPECT_EQ(without_formulas(R"(Find $x$ if $\frac{x}{2} = \$3$.)"), "Find 2 if 2.");
  EXPECT_EQ(without_formulas("Compute the sum $$1 + 2$$"), "Compute the sum 2");
  EXPECT_EQ(without_formulas(R"(Solve \[x^2\] for \(x\) now)"), "Solve 2 for 2 now");
  EXPECT_EQ(without_formulas(R"(Invert \begin{array} \begin{b} 1 \end{b} \end{array} by hand)"),
            "Invert 2 by hand");
  EXPECT_EQ(without_formulas("The area of [asy] draw(A--B); [/asy]"), "The area of 2");
  EXPECT_EQ(without_formulas(R"(that\[x\]for the $n$th term)"), "that 2 for the 2 th term");
}

TEST(Formulas, AreNotPricesOrVariables) {
  for (const char* text : {"It was $5 and is now $10.", "from $5-$10 a day", "it costs 5$ or 6 $ here",
                           R"(echo "$a$b" "${c}${d}" done)", "return $this->add($x, $y);",
                           R"(pay \$5 or 6\$ today)", R"(an open \[ bracket \begin{x} only \)"}) {
    EXPECT_EQ(without_formulas(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace turnout::routing
