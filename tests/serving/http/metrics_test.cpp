#include "serving/http/metrics.h"

#include "support/support.h"

namespace turnout::serving::http {
namespace {

TEST(Metric, EscapesLabelsAndBoundsTheirNumber) {
  prometheus::Registry registry;
  Counter metric(registry, "m", "Help.");
  metric.add({{"a", "\"\\\n\r\x1b\u009b\xff"}}, 2);
  EXPECT_EQ(to_text(registry),
            "# HELP m Help.\n# TYPE m counter\n"
            R"(m{a="\"\\\\n\\x0d\\x1b\\x9b)"
            "\uFFFD\"} 2\n");
  metric.add({{"a", std::string(5000, 'b')}});
  EXPECT_THAT(to_text(registry), testing::HasSubstr("\"" + std::string(kMaxLabelBytes, 'b') + "...\"} 1\n"));
  for (std::size_t i = 0; i < kMaxSeries + 1; ++i) metric.add({{"a", std::to_string(i)}});
  EXPECT_THAT(to_text(registry), testing::HasSubstr("m{a=\"other\"} 3\n"));
  EXPECT_EQ(registry.Collect().at(0).metric.size(), kMaxSeries + 1);
}

}  // namespace
}  // namespace turnout::serving::http
