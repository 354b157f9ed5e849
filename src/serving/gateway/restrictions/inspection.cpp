#include "serving/gateway/restrictions/inspection.h"

#include <cmath>

#include "base/utf8.h"
#include "serving/api/replies.h"

namespace turnout::serving::gateway {

void Findings::add(const Settings& settings, Confinement restrictions, const RestrictionMatch& cause) {
  for (const Restriction* one : settings.matched(restrictions & ~confinement)) {
    all.push_back({cause});
    all.back().match.restriction = one->rule.route;
  }
  confinement |= restrictions;
}

std::vector<RestrictionMatch> Findings::for_log() const {
  std::vector<RestrictionMatch> matches;
  for (const One& one : all) {
    if (one.is_cleared) continue;
    matches.push_back(one.match);
    if (one.match.cause == name_of(screen::Match::Cause::kPattern)) matches.back().fingerprint.clear();
  }
  return matches;
}

std::string to_json(const Settings& settings, const Findings& findings) {
  OrderedJson confined = OrderedJson::array();
  for (const Restriction* one : settings.matched(findings.confinement)) confined.push_back(one->rule.route);
  OrderedJson matches = OrderedJson::array();
  for (const auto& [match, is_cleared, text] : findings.all) {
    OrderedJson& json = matches.emplace_back(api::json_match(match));
    json["score"] = std::round(match.score * 1000.0) / 1000;
    json["cleared"] = is_cleared;
    json["text"] = text;
  }
  return dump_json(OrderedJson{{"confined", std::move(confined)}, {"matches", std::move(matches)}});
}

Inspection::Inspection(const Settings& settings, DetectorOf detector_of, std::vector<screen::Part> parts,
                       Confinement known, screen::Screening::Options options)
    : settings_(settings),
      detector_of_(std::move(detector_of)),
      parts_(std::move(parts)),
      options_(std::move(options)) {
  options_.read_bytes = settings.read_bytes;
  findings_.add(
      settings, known,
      {.restriction = "", .cause = "conversation", .detail = "", .part = "", .score = 1, .fingerprint = ""});
}

bool Inspection::step() {
  for (; restriction_ < settings_.restrictions.size(); ++restriction_) {
    const Confinement bit = 1U << restriction_;
    if ((findings_.confinement & bit) != 0) continue;
    if (!screening_) detector_ = detector_of_(restriction_);
    if (!screening_ && detector_) screening_.emplace(*detector_, parts_, options_);
    if (!screening_) {
      findings_.add(settings_, bit,
                    {.restriction = "",
                     .cause = "unreadable",
                     .detail = "router",
                     .part = "",
                     .score = 1,
                     .fingerprint = ""});
      continue;
    }
    if (screening_->step()) return true;
    if (screening_->has_matched()) findings_.confinement |= bit;
    take_matches();
    for (const screen::Part& part : parts_) findings_.new_bytes += part.text.size();
    findings_.new_bytes -= screening_->remembered_bytes();
    findings_.remembered_bytes += screening_->remembered_bytes();
    screening_.reset();
  }
  return false;
}

void Inspection::take_matches() {
  constexpr std::size_t kShownBytes = 400;
  for (const screen::Match& match : screening_->matches()) {
    const screen::Part& part = parts_[match.part];
    const std::string_view text = screen::Span{match.begin, match.end}.in(part.text);
    findings_.all.push_back({{detector_->rule().route, std::string(name_of(match.cause)), match.detail,
                              part.place, static_cast<std::int64_t>(match.begin),
                              static_cast<std::int64_t>(match.end), match.score, match.fingerprint},
                             match.is_cleared,
                             std::string(options_.is_thorough ? utf8_prefix(text, kShownBytes) : "")});
  }
}

}  // namespace turnout::serving::gateway
