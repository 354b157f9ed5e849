#include "serving/screen/screening.h"

#include <algorithm>

#include "base/utf8.h"

namespace turnout::serving::screen {

Screening::Screening(const Detector& detector, const std::vector<Part>& parts, Options options)
    : detector_(detector), parts_(parts), options_(std::move(options)), is_new_and_harmless_(parts.size()) {
  for (std::size_t part = 0; part < parts.size(); ++part) {
    if (parts[part].unread) {
      add_unread({part}, *parts[part].unread, {});
    } else if (detector.harmless_parts_.find(key_of(parts[part]))) {
      remembered_bytes_ += parts[part].text.size();
    } else {
      is_new_and_harmless_[part] = true;
      texts_.push_back({part});
    }
  }
}

std::uint64_t Screening::key_of(const Part& part) const {
  constexpr std::uint64_t kKinds = 4;
  const std::uint64_t limit = std::min(options_.read_bytes, part.text.size());
  return cache_key(part.text, limit * kKinds + static_cast<std::uint64_t>(part.kind));
}

void Screening::remember_harmless() {
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    if (is_new_and_harmless_[part]) detector_.harmless_parts_.put(key_of(parts_[part]), true);
  }
}

std::string_view Screening::view_of(const Text& text) const {
  return text.decoded ? *text.decoded : parts_[text.part].text;
}

// All patterns are sought before the model runs, since they are far quicker.
bool Screening::step() {
  // Work is counted in bytes that the model reads. Other work on a byte takes a small share of that.
  constexpr std::size_t kStep = 600;
  constexpr std::size_t kScannedPerByte = 256;
  for (std::size_t spent = 0; spent < kStep; ++spent) {
    const bool has_read_all = texts_.empty() && blocks_.empty();
    if (has_read_all) remember_harmless();
    if (has_read_all || has_seen_enough()) return false;
    if (!texts_.empty()) {
      const Text text = std::move(texts_.front());
      texts_.pop_front();
      spent += view_of(text).size() / kScannedPerByte;
      open(text);
      continue;
    }
    const auto& [text, span, is_whole] = blocks_.front();
    if (!scan_) scan_.emplace(detector_, span.in(view_of(text)), parts_[text.part].kind, is_whole);
    if (!scan_->is_done()) spent += scan_->step(kStep - spent);
    if (!scan_->is_done()) continue;
    for (Match match : scan_->matches()) {
      match.begin += span.begin;
      match.end += span.begin;
      add(text, std::move(match));
    }
    if (has_matched_) ++blocks_since_match_;
    scan_.reset();
    blocks_.pop_front();
  }
  return true;
}

// It reads on a little in the part that matched, so that an admin can clear a system prompt in one go.
bool Screening::has_seen_enough() const {
  constexpr std::size_t kBlocksAfterMatch = 8;
  if (!has_matched_ || options_.is_thorough) return has_matched_ && matches_.size() >= kMaxMatches;
  const bool is_in_that_part = texts_.empty() && !blocks_.empty() && blocks_since_match_ > 0 &&
                               blocks_.front().text.part == first_part_matched_;
  return !is_in_that_part || blocks_since_match_ > kBlocksAfterMatch;
}

void Screening::open(const Text& text) {
  const std::string_view view = view_of(text);
  const std::vector<Patterns::Found> found = detector_.patterns().find(view, kMaxMatches);
  for (const auto& [name, span] : found) {
    add(text, {.cause = Match::Cause::kPattern,
               .detail = std::string(name),
               .begin = span.begin,
               .end = span.end,
               .fingerprint = fingerprint_of(name, span.in(view))});
  }
  // The search has stopped at its limit with only cleared matches, so it may have missed a real one.
  if (found.size() >= kMaxMatches && !has_matched_) add_unread(text, Check::kTooLong, {0, view.size()});
  if (view.size() <= options_.read_bytes) return open_span(text, {0, view.size()});
  add_unread(text, Check::kTooLong, {0, view.size()});
  open_span(text, {0, utf8_prefix(view, options_.read_bytes / 2).size()});
  open_span(text, {view.size() - utf8_suffix(view, options_.read_bytes / 2).size(), view.size()});
}

void Screening::open_span(const Text& text, Span span) {
  constexpr int kMaxDepth = 3;
  const std::string_view view = view_of(text);
  const auto add_blocks = [&](Span within) {
    for (const Span& block : blocks_of(view, within))
      blocks_.push_back({text, block, block.size() == view.size()});
  };
  std::size_t begin = span.begin;
  for (Span run : base64_runs(span.in(view))) {
    run = {span.begin + run.begin, span.begin + run.end};
    std::optional<std::string> decoded = text.depth < kMaxDepth ? decoded_text(run.in(view)) : std::nullopt;
    const bool is_text = decoded.has_value();
    if (is_text) {
      texts_.push_back({text.part, std::make_shared<const std::string>(*std::move(decoded)),
                        text.source.value_or(run), text.depth + 1});
    }
    if (run.size() < kMinFileBytes) continue;
    if (!is_text) {
      const std::string_view before = Span{begin, run.begin}.in(view);
      const Check check =
          utf8_suffix(before, 32).find("data:image/") != before.npos ? Check::kImages : Check::kMedia;
      add_unread(text, check, run, fingerprint_of(name_of(check), run.in(view)));
    }
    add_blocks({begin, run.begin});
    begin = run.end;
  }
  add_blocks({begin, span.end});
}

void Screening::add_unread(const Text& text, Check check, Span span, std::string fingerprint) {
  if (!detector_.rule().checks.has(check)) return;
  add(text, {.cause = Match::Cause::kUnreadable,
             .detail = std::string(name_of(check)),
             .begin = span.begin,
             .end = span.end,
             .fingerprint = std::move(fingerprint)});
}

void Screening::add(const Text& text, Match match) {
  // Even a match that is cleared counts here, since the clearing may be taken back.
  is_new_and_harmless_[text.part] = false;
  match.part = text.part;
  if (text.source) {
    match.begin = text.source->begin;
    match.end = text.source->end;
  }
  match.is_cleared =
      !match.fingerprint.empty() && options_.is_cleared && options_.is_cleared(match.fingerprint);
  if (matches_.size() >= kMaxMatches && (match.is_cleared || has_matched_)) return;
  // Blocks overlap, and a pattern is sought in a text both as it was sent and as it is read.
  const auto is_same = [&](const Match& other) {
    return other.part == match.part && other.begin == match.begin && other.fingerprint == match.fingerprint &&
           other.detail == match.detail;
  };
  if (std::ranges::any_of(matches_, is_same)) return;
  if (!match.is_cleared && !std::exchange(has_matched_, true)) first_part_matched_ = match.part;
  matches_.push_back(std::move(match));
}

}  // namespace turnout::serving::screen
