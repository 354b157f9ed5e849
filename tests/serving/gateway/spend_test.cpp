// Prices, and the sums that are made with them.
#include <cmath>

#include "serving/gateway/spend/bill.h"
#include "serving/server/config.h"
#include "support/support.h"

namespace turnout::serving::gateway {
namespace {

using testing::HasSubstr;

constexpr const char* kPriceList = R"({
  "sample_spec": {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "max_tokens": "prose"},
  "not a model": [1],
  "pictures": {"output_cost_per_image": 0.04},
  "half": {"input_cost_per_token": 1e-6, "output_cost_per_token": null, "tiered_pricing": [3, {}]},
  "vendor/long": {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6, "cache_read_input_token_cost": 1e-7,
    "cache_creation_input_token_cost": 3e-6, "input_cost_per_token_above_200k_tokens": 4e-6,
    "input_cost_per_token_above_200k_tokens_priority": 9e-6, "input_cost_per_token_above_k_tokens": 9e-6},
  "ranges": {"tiered_pricing": [
    {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6, "range": [0, 100.0]},
    {"input_cost_per_token": 5e-6, "output_cost_per_token": 1e-6, "range": [100.0, 999]}]}})";

class Spend : public testing::Test {
 protected:
  Settings read(const std::string& more) {
    folder_.write("a.turnout", "");
    folder_.write("prices.json", kPriceList);
    const std::string yaml = R"(routers: a.turnout
gateway:
  upstreams:
    - {name: cloud, url: "http://127.0.0.1:1", models: [big, small]}
    - {name: home, url: "http://127.0.0.1:1", models: small, prices: {small: {input: 0, output: 0}}}
  )" + more;
    return serving::completed(read_config(folder_.write("c.yaml", yaml))).gateway;
  }

  // In millionths of a dollar: the cost, the cost with the router and without, and the cache's loss.
  std::array<std::int64_t, 4> sums(const Bill& bill, const std::string& more = "") {
    const SpendTotals totals = totals_of(read(R"(prices:
    big: {input: 10, output: 30, cached_input: 1}
    small: {input: 3, output: 6, cached_input: 2}
  )" + more),
                                         bill);
    return {totals.cost / 1000, totals.routed_cost / 1000, totals.baseline_cost / 1000,
            totals.cache_loss / 1000};
  }

  using Sums = std::array<std::int64_t, 4>;
  const Destination big_{"cloud", "big"};
  const Destination small_{"cloud", "small"};
  test::TempDir folder_;
};

TEST_F(Spend, PricesComeFromTheUpstreamThenTheGatewayThenTheFile) {
  const Settings settings =
      read("price_file: prices.json\n  prices: {big: vendor/long, small: {input: 1, output: 2}}");
  const auto cost = [&](const Destination& place, const Usage& usage) {
    return std::llround(1e6 * settings.price_of(place)->cost_of(usage));
  };
  EXPECT_EQ(cost(small_, {100, 50, 10, 10}), 120);
  EXPECT_EQ(cost({"home", "small"}, {100, 0, 0, 10}), 0);
  EXPECT_EQ(cost(big_, {1000, 500, 100, 10}), 400 + 50 + 300 + 20);
  EXPECT_EQ(cost(big_, {1000, 9999, 9999, 0}), 100);
  EXPECT_EQ(cost(big_, {200'000, 0, 0, 10}), 200'020);
  EXPECT_EQ(cost(big_, {200'001, 0, 0, 10}), 800'024);
  EXPECT_EQ(cost({"cloud", "ranges"}, {100}), 100);
  EXPECT_EQ(cost({"cloud", "ranges"}, {101}), 505);
  EXPECT_EQ(settings.price_list.size(), 2);
}

TEST_F(Spend, BadPricesAreRefused) {
  folder_.write("empty.json", "[{}]");
  const std::map<std::string, std::string> faults{
      {"prices: {big: {input: 1}}", "c.yaml:6: 'big' needs an 'input' and an 'output'"},
      {"prices: {big: {input: -1, output: 1}}", "'input' must be a number from 0 to 10000"},
      {"prices: {big: 3}", "there is no price_file to look up '3'"},
      {"prices: {big: half}\n  price_file: prices.json", "the price file has none for 'half'"},
      {"price_file: empty.json", "empty.json: has no prices"},
      {"price_file: c.yaml", "c.yaml"},
      {"best_model: big", "'big' has no price"},
      {"explore: 0.9", "from 0 to 0.5"},
      {"quality: 98", "from 0.01 to 1"}};
  for (const auto& fault : faults)
    EXPECT_THAT(test::error_of([&] { read(fault.first); }), HasSubstr(fault.second));
}

TEST_F(Spend, IsComparedOnlyWhereTheRouterChoseAndBothPricesAreKnown) {
  const Usage usage{1000, 0, 0, 100};
  const Destination unpriced{"cloud", "other"};
  EXPECT_EQ(sums({small_, usage, small_, big_}), (Sums{3600, 3600, 13'000, 0}));
  EXPECT_EQ(sums({small_, usage, std::nullopt, big_}), (Sums{3600, 0, 0, 0}));
  EXPECT_EQ(sums({small_, usage, small_, unpriced}), (Sums{3600, 0, 0, 0}));
  EXPECT_EQ(sums({unpriced, usage, unpriced, big_}), Sums());
  EXPECT_EQ(sums({small_, usage, small_, big_, std::nullopt, true}), (Sums{3600, 3600, 0, 0}));
}

TEST_F(Spend, TheBestModelAloneWouldHaveKeptItsCache) {
  const Usage cold{2000, 0, 0, 0};
  EXPECT_EQ(sums({small_, cold, small_, big_, WarmCache{big_, 1500}}), (Sums{6000, 6000, 6500, 1500}));
  EXPECT_EQ(sums({big_, cold, big_, big_, WarmCache{small_, 1500}}), (Sums{20'000, 20'000, 6500, 13'500}));
  EXPECT_EQ(sums({big_, cold, big_, big_, WarmCache{big_, 1500}}), (Sums{20'000, 20'000, 20'000, 0}));
  const Usage estimated{2000, 0, 0, 0, true};
  EXPECT_EQ(sums({small_, estimated, small_, big_, WarmCache{small_, 1500}}), (Sums{4500, 4500, 6500, 0}));
}

TEST_F(Spend, TheCacheLossIsWhatAMoveTakesOffTheSaving) {
  const Settings settings = read(R"(prices:
    big: {input: 2.5, output: 10, cached_input: 1.25}
    small: {input: 0.15, output: 0.6, cached_input: 0.075})");
  const SpendTotals moved =
      totals_of(settings, {big_, {10'050, 0, 0, 9}, big_, big_, WarmCache{small_, 10'000}});
  EXPECT_EQ(moved.cache_loss, 12'500'000);
  EXPECT_EQ(moved.baseline_cost - moved.routed_cost, -moved.cache_loss);
}

TEST_F(Spend, ShadowModeComparesWithWhatWasSpent) {
  const Usage cached{2000, 1500, 0, 0};
  const std::string shadow = "shadow: true";
  EXPECT_EQ(sums({big_, cached, small_, {}, WarmCache{small_, 1500}}, shadow), (Sums{6500, 4500, 6500, 0}));
  EXPECT_EQ(sums({big_, cached, small_, {}, WarmCache{big_, 1500}}, shadow), (Sums{6500, 6000, 6500, 1500}));
  EXPECT_EQ(sums({big_, cached, big_}, shadow), (Sums{6500, 6500, 6500, 0}));
}

}  // namespace
}  // namespace turnout::serving::gateway
