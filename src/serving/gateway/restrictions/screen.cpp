#include "serving/gateway/restrictions/screen.h"

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/router/view.h"
#include "serving/api/refusal.h"
#include "serving/gateway/routers.h"

namespace turnout::serving::gateway {

void reserve_memory_for(const std::vector<screen::Part>& parts, http::Reservation& memory) {
  constexpr std::size_t kBytesOfPart = 512;
  if (!memory.grow_by(kBytesOfPart * parts.size())) throw api::overloaded();
}

Screen::Screen(const Settings& settings, Services& services, const http::Log& log)
    : settings_(settings),
      services_(services),
      cleared_(services.store()),
      detectors_(settings.restrictions.size()) {
  for (std::size_t i = 0; i < detectors_.size(); ++i) {
    const auto& [router, to, rule] = settings.restrictions[i];
    if (const auto fault = screen::why_unenforceable(snapshot_of(services, router)->router, rule.route))
      fail("the gateway's router '{}': {}", excerpt(router), *fault);
    if (const auto detector = detector_of(i); detector && !detector->has_background()) {
      log(fmt::format("gateway: '{}' was saved without its examples, so '{}' will match more ordinary text",
                      router, rule.route));
    }
  }
}

// Returns null if the router has changed since the detector was made.
std::shared_ptr<const screen::Detector> Screen::current_detector(std::size_t restriction) const {
  const auto snapshot = snapshot_of(services_, settings_.restrictions[restriction].router);
  const std::scoped_lock lock(mutex_);
  const auto& detector = detectors_[restriction];
  return detector && routing::same_router(detector->scorer()->router(), snapshot->router) ? detector
                                                                                          : nullptr;
}

std::shared_ptr<const screen::Detector> Screen::detector_of(std::size_t restriction) {
  if (auto detector = current_detector(restriction)) return detector;
  const std::scoped_lock making(making_);
  if (auto detector = current_detector(restriction)) return detector;
  const auto& [name, to, rule] = settings_.restrictions[restriction];
  const Router router = snapshot_of(services_, name)->router;
  if (screen::why_unenforceable(router, rule.route)) return nullptr;
  // Restrictions on one router share what it has read.
  std::shared_ptr<const screen::RouteScorer> scorer;
  for (const auto& other : detectors_) {
    if (other && routing::same_router(other->scorer()->router(), router)) scorer = other->scorer();
  }
  auto detector = std::make_shared<const screen::Detector>(
      rule, scorer ? scorer : std::make_shared<const screen::RouteScorer>(router),
      detectors_[restriction].get());
  const std::scoped_lock lock(mutex_);
  return detectors_[restriction] = std::move(detector);
}

void Screen::inspect(std::vector<screen::Part> parts, Confinement known, bool is_thorough, Caller caller,
                     Done done) {
  if (detectors_.empty()) return done({}, nullptr);
  constexpr std::size_t kShortBytes = 200;
  std::size_t bytes = 0;
  for (const screen::Part& part : parts) bytes += part.text.size() + 1;
  bool is_short = bytes <= kShortBytes;
  for (std::size_t i = 0; i < detectors_.size(); ++i) is_short = is_short && current_detector(i);

  const auto is_cleared = [list = cleared_.now()](const std::string& one) { return list->contains(one); };
  const auto inspection = std::make_shared<Inspection>(
      settings_, [this](std::size_t restriction) { return detector_of(restriction); }, std::move(parts),
      known, screen::Screening::Options{.is_thorough = is_thorough, .is_cleared = is_cleared});
  services_.compute(std::move(caller), is_short ? Length::kShort : Length::kLong,
                    [inspection, done = std::move(done)] {
                      std::exception_ptr failure;
                      try {
                        if (inspection->step()) return true;
                      } catch (const std::exception&) {
                        failure = std::current_exception();
                      }
                      done(inspection->findings(), failure);
                      return false;
                    });
}

}  // namespace turnout::serving::gateway
