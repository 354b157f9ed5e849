#include "routing/heads/default/learned_rows.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "routing/linalg/sketch.h"

namespace turnout::routing {
namespace {

using Match = LearnedRows::Match;
using Query = ExampleIndex::Query;

constexpr std::size_t kSize = 384;
constexpr std::size_t kRoutes = 40;

// Vectors that lie round one centre for each route.
class Learned : public testing::Test {
 protected:
  Learned() {
    std::ranges::generate(centres, [&] { return noise(); });
    for (std::size_t route = 0; route < kRoutes; ++route) same.new_route.push_back(route);
    same.old_route = same.new_route;
  }

  float noise() { return static_cast<float>(random() % 2001) - 1000; }
  Query near(std::size_t route) {
    std::vector<float> vector(kSize);
    for (std::size_t i = 0; i < kSize; ++i) vector[i] = centres[route * kSize + i] + noise();
    return ExampleIndex::round(vector);
  }
  void add(std::size_t count) {
    const std::size_t first = vectors.size();
    for (std::size_t row = first; row < first + count; ++row) vectors.push_back(near(row % kRoutes));
    std::vector<LearnedRows::Row> added;
    for (std::size_t row = first; row < vectors.size(); ++row)
      added.push_back({{vectors[row].values.data(), vectors[row].scale}, row % kRoutes, row});
    rows = rows.updated(same, added);
  }
  static auto nearest(const LearnedRows& of, std::vector<Match> matches, std::size_t count) {
    keep_nearest(matches, count);
    std::vector<std::tuple<std::size_t, std::size_t, float>> found;
    found.reserve(matches.size());
    for (const Match& match : matches)
      found.emplace_back(of.at(match.entry).number, match.route, match.cosine);
    return found;
  }

  std::mt19937 random{3};
  std::vector<float> centres = std::vector<float>(kRoutes * kSize);
  HeadUpdate same;
  std::vector<Query> vectors;
  LearnedRows rows{kSize, kRoutes};
};

TEST_F(Learned, SketchesDifferInTheBitsThatAreCounted) {
  const Sketch query = sketch_of(near(0).values);
  std::vector<Sketch> sketches{query, {~query[0], ~query[1], ~query[2], ~query[3]}};
  while (sketches.size() < 100) sketches.push_back(sketch_of(near(sketches.size() % 3).values));
  const std::vector<NearSketch> all = sketches_near(query, sketches, kSketchBits);
  ASSERT_EQ(all.size(), sketches.size());
  for (const auto& [place, distance] : all) {
    std::size_t bits = 0;
    for (std::size_t bit = 0; bit < kSketchBits; ++bit)
      bits += ((query[bit / 64] ^ sketches[place][bit / 64]) >> (bit % 64)) & 1;
    EXPECT_EQ(distance, bits) << place;
  }
  EXPECT_EQ(sketches_near(query, sketches, 0).size(), 1);
}

TEST_F(Learned, ASearchFindsWhatAScanDoesAmongFewRows) {
  add(LearnedRows::kMaxScanned);
  EXPECT_EQ(rows.search(near(0)).size(), LearnedRows::kMaxScanned);
  add(2000);
  for (std::size_t i = 0; i < 20; ++i) {
    const Query query = i % 2 == 0 ? near(i) : vectors[300 * i];
    const std::vector<Match> found = rows.search(query);
    EXPECT_GE(found.size(), LearnedRows::kCandidates);
    EXPECT_LT(found.size(), 2 * LearnedRows::kCandidates);
    EXPECT_EQ(nearest(rows, found, 64), nearest(rows, rows.scan(query), 64));
  }
}

TEST_F(Learned, ARowIsFoundHoweverManyHaveItsSketch) {
  add(LearnedRows::kMaxScanned);
  const Query query = near(0);
  Query twin = query;
  twin.scale /= 2;
  std::vector<LearnedRows::Row> added;
  for (std::size_t i = 0; i <= 4 * LearnedRows::kCandidates; ++i) {
    const Query& vector = i == 2 * LearnedRows::kCandidates ? query : twin;
    added.push_back({{vector.values.data(), vector.scale}, 1, vectors.size() + i});
  }
  rows = rows.updated(same, added);
  EXPECT_EQ(std::get<0>(nearest(rows, rows.search(query), 1)[0]),
            vectors.size() + 2 * LearnedRows::kCandidates);
}

TEST_F(Learned, RowsThatWereRevisedAreFoundAsThoseThatWereLoaded) {
  for (const std::size_t count : {1, 255, 300, 4000, 1}) add(count);
  const LearnedRows before = rows;
  HeadUpdate update = same;
  update.new_route[1] = 0;
  update.new_route[2] = kNoRoute;
  for (std::size_t row = 0; row < vectors.size(); ++row) {
    if (row % kRoutes == 2 || (row >= 256 && row < 512)) update.removed.push_back(row);
  }
  rows = rows.updated(update, {});
  add(3);
  const LearnedRows loaded(rows.tensors(), kSize, kRoutes);
  for (std::size_t route = 0; route < kRoutes; ++route) {
    EXPECT_EQ(rows.count(route), loaded.count(route));
    const Query query = near(route);
    EXPECT_EQ(nearest(rows, rows.search(query), SIZE_MAX), nearest(loaded, loaded.search(query), SIZE_MAX));
  }
  EXPECT_EQ(rows.count(1) + rows.count(2), 0);
  EXPECT_EQ(rows.numbered(601).route, 0);
  EXPECT_ANY_THROW(rows.numbered(300));
  EXPECT_EQ(before.numbered(300).vector.scale, vectors[300].scale);
  EXPECT_EQ(before.numbered(601).route, 1);
}

}  // namespace
}  // namespace turnout::routing
