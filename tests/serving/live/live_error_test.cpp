#include "serving/live/live_fixture.h"

namespace turnout::serving {
namespace {

using namespace test;

class SampleLabels : public Live {
 protected:
  EntryState label(const std::string& id, const Request& request, const std::string& route) {
    const std::shared_ptr<const Snapshot> now = live->snapshot();
    const serving::Served served{"digits", record_time(), now->version, now->fit};
    return live->submit({.request = request, .route = route, .decision = id, .served = served}, admin);
  }
};

TEST_F(SampleLabels, OutlastARestartAndFollowARollback) {
  const std::string version = label("d1", kDigits, "digits").version;
  label("d2", "b c d f f d", "letters");
  expect_same_after_restart();
  restart();
  EXPECT_THAT(live->live_error().current.counts, testing::FieldsAre(2, 1, 1, 0, 0));
  roll_back(version);
  EXPECT_THAT(live->live_error().current.counts, testing::FieldsAre(1, 1, 0, 0, 0));
  EXPECT_THAT(live->labelled_decisions(10), testing::ElementsAre("d1"));
}

TEST_F(SampleLabels, MeasureARouterThatCannotLearnThem) {
  train(usual_and({}), {.method = "avg-mlp"}).save(options.file);
  restart();
  EXPECT_EQ(label("d1", kDigits, "letters").status, Status::kSetAside);
  EXPECT_EQ(live->live_error().current.counts.routed_wrong, 1);
}

}  // namespace
}  // namespace turnout::serving
