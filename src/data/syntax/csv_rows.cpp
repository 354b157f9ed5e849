#include "data/syntax/csv_rows.h"

#include <algorithm>
#include <string_view>

#include "base/fail.h"
#include "data/syntax/white_space.h"

namespace turnout::data {
namespace {

// Whether the line ends inside a cell's quotes.
bool leaves_quote_open(std::string_view line, char separator, bool is_open) {
  constexpr std::size_t kNone = std::string_view::npos;
  for (std::size_t at = 0; at < line.size();) {
    if (!is_open) {
      const std::size_t end = std::min(line.find(separator, at), line.size());
      is_open = trim_spaces(line.substr(at, end - at)).starts_with('"');
      at = is_open ? line.find('"', at) + 1 : end + 1;
      continue;
    }
    const std::size_t quote = line.find('"', at);
    if (quote == kNone) break;
    is_open = line.substr(quote, 2) == "\"\"";
    at = is_open ? quote + 2 : std::min(line.find(separator, quote), line.size()) + 1;
  }
  return is_open;
}

}  // namespace

std::optional<CsvRows::Result> CsvRows::next(bool may_wait) {
  while (!holds_row()) {
    if (!may_wait && !lines_.ready()) return std::nullopt;
    const std::optional<Line> line = lines_.next();
    has_ended_ = !line && start_ == text_.size();
    if (has_ended_) return std::nullopt;
    if (!line) break;
    text_.erase(0, start_);
    scanned_ -= start_;
    start_ = 0;
    if (text_.empty()) line_ = line->number;
    try {
      if (line->too_long) check_length(*line, fmt::format("{}:{}", lines_.name(), line_));
    } catch (const Error& error) {
      text_.clear();
      scanned_ = 0;
      is_in_quotes_ = false;
      return Result{{line_}, error.what()};
    }
    if (line->text.find('\r') == std::string_view::npos) {
      text_ += line->text;
    } else {
      text_ += with_line_feeds(line->text);
    }
    text_ += '\n';
    rescan_budget_ += 2 * line->text.size();
  }
  return take_row();
}

bool CsvRows::holds_row() {
  while (scanned_ < text_.size()) {
    const std::size_t end = text_.find('\n', scanned_);
    is_in_quotes_ = leaves_quote_open(std::string_view(text_).substr(scanned_, end - scanned_), separator_,
                                      is_in_quotes_);
    scanned_ = end + 1;
    if (!is_in_quotes_ || scanned_ - start_ > kMaxLineBytes) return true;
  }
  return false;
}

CsvRows::Result CsvRows::take_row() {
  const std::string_view text = std::string_view(text_).substr(start_, scanned_ - start_);
  std::string_view rest = text;
  Result result{{line_}};
  try {
    result.row = parse_csv_row(rest, separator_, lines_.name(), line_);
  } catch (const Error& error) {
    result.error = error.what();
    rest = text.substr(text.find('\n') + 1);
  }
  if (rest.size() > rescan_budget_) {
    result.error = fmt::format("{}:{}: stray quotes hide where the rows of {} lines end; close them",
                               lines_.name(), line_, std::ranges::count(text, '\n'));
    rest = {};
  }
  rescan_budget_ -= rest.size();
  line_ += std::ranges::count(text.substr(0, text.size() - rest.size()), '\n');
  scanned_ -= rest.size();
  start_ = scanned_;
  is_in_quotes_ = false;
  return result;
}

}  // namespace turnout::data
