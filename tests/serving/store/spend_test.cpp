#include "serving/store/decision_recorder.h"
#include "serving/store/null_store.h"
#include "serving/store/spend_recorder.h"
#include "serving/store/store_fixture.h"

namespace turnout::serving {
namespace {

using test::Stores;

SpendTotals one_request(std::int64_t time, std::int64_t cost) {
  return {.first_time = time, .last_time = time, .requests = 1, .cost = cost};
}

TEST_P(Stores, AddUpTheSpendOfWritersAndDays) {
  const std::int64_t today = day_of(record_time());
  const std::int64_t yesterday = today - kDayMilliseconds;
  const SpendGroup big{"big", "maths", "app"};
  store->put_spend(std::vector<SpendRow>{{today - 500 * kDayMilliseconds, "gone", big, one_request(1, 1)}});
  {
    SpendRecorder first(*store);
    SpendRecorder second(*store);
    first.add(big, one_request(yesterday + 5, 1000));
    first.flush();
    first.add(big, one_request(today + 1, 100));
    first.flush();
    first.add(big, one_request(yesterday + 9, 10));  // the clock has gone back
    second.add(big, one_request(today + 2, 1));
    second.add({"small"}, one_request(today + 3, 7));
  }
  reopen();
  const std::vector<SpendRow> all = store->spend(0, INT64_MAX);
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].group, big);
  EXPECT_EQ(all[0].totals,
            (SpendTotals{.first_time = yesterday + 5, .last_time = today + 2, .requests = 4, .cost = 1111}));
  EXPECT_EQ(store->spend(today, today).at(0).totals.cost, 111);
  EXPECT_EQ(store->spend(0, today - 1).at(0).totals.cost, 1000);
}

TEST_P(Stores, AddAnAnswerToItsDecision) {
  DecisionRecorder recorder(*store, {});
  recorder.add(test::logged("a"));
  recorder.add(test::logged("b"));
  recorder.add(LateAnswer{"a", {"big", 0.0, true}});
  recorder.add(LateAnswer{"expired", {"big"}});
  recorder.flush();
  EXPECT_EQ(store->decision("a").value().answer, (Answer{"big", 0.0, true}));
  EXPECT_EQ(store->decision("b").value().answer, std::nullopt);
  EXPECT_EQ(recorder.dropped(), 0);
}

TEST(SpendRecorder, KeepsWhatTheStoreDidNotTake) {
  struct Flaky : test::NullStore {
    void put_spend(std::span<const SpendRow> rows) override {
      if (is_down) throw StoreError("down");
      for (const SpendRow& row : rows) costs[row.day] = row.totals.cost;
    }

    std::atomic<bool> is_down = true;
    std::map<std::int64_t, std::int64_t> costs;
  } store;
  {
    SpendRecorder recorder(store);
    recorder.add({}, one_request(1, 5));
    recorder.flush();
    recorder.add({}, one_request(2, 6));
    recorder.add({}, one_request(kDayMilliseconds, 7));
    recorder.flush();
    store.is_down = false;
  }
  EXPECT_THAT(store.costs, testing::ElementsAre(testing::Pair(0, 11), testing::Pair(kDayMilliseconds, 7)));
}

}  // namespace
}  // namespace turnout::serving
