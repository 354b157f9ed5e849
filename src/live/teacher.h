#pragma once

#include <map>
#include <memory>

#include "live/lessons.h"
#include "live/plan.h"

namespace turnout::live {

// What a plan makes of a router file.
struct Outcome {
  Taught taught;
  std::optional<std::size_t> refit{};  // the one in force, among the plan's
  std::size_t fitted = 0;              // how many of the lessons it covers
  std::string fingerprint{};           // of what it was fitted on
  std::optional<Taught> fit{};         // as it was before any later lesson
};

// A function from plans to routers. The result never depends on earlier calls: those only leave checkpoints,
// which make it quick for a plan that starts as the last one did. Copies share them. Not thread-safe.
class Teacher {
 public:
  // Gives the refit that has a fingerprint, if it can, which spares the fit and the lessons before it.
  using FindFit = std::function<std::optional<Taught>(const std::string& fingerprint)>;

  explicit Teacher(std::shared_ptr<const RouterFile> file) : file_(std::move(file)) {}

  const RouterFile& file() const { return *file_; }

  Outcome teach(const Plan& plan, const ProgressCallback& progress, const FindFit& find = {});

  // The entry for a refit on all the plan's lessons.
  StoredChange refit_for(const Plan& plan);
  // Spares teach() the fit for that entry. `fitted` is the refit of what teach() gives without any refit.
  void remember(const StoredChange& refit, Taught fitted);

 private:
  struct Unit;

  void forget(const std::vector<std::int64_t>& keys);
  std::uint64_t first_key() const;
  std::string fingerprint(std::span<const Step> lessons) const;
  std::vector<Unit> units_of(const Plan& plan, Outcome& outcome) const;
  void carry_out(const Unit& unit, const Plan& plan, Taught& taught, const ProgressCallback& progress) const;

  std::shared_ptr<const RouterFile> file_;
  std::vector<std::int64_t> erased_;
  std::vector<std::size_t> erased_rows_;         // of the file
  std::map<std::uint64_t, Taught> checkpoints_;  // by a hash of all that led to them
};

}  // namespace turnout::live
