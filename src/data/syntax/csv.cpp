#include "data/syntax/csv.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/json_string.h"
#include "base/utf8.h"
#include "data/syntax/limits.h"
#include "data/syntax/table.h"
#include "data/syntax/value.h"
#include "data/syntax/white_space.h"

namespace turnout::data {
namespace {

constexpr std::size_t kSampleBytes = std::size_t{256} << 10;
constexpr std::size_t kSampleRows = 100;
constexpr std::string_view kExactPrefix = "json:";
// The full-width signs count in East Asian locales.
constexpr std::array<std::string_view, 8> kFormulaSigns = {"=",      "+",      "-",      "@",
                                                           "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};

// Files that people type or join by hand have stray quotes, as in "Hi" he said, or 5" screen. libcsv either
// refuses those, or reads on to the next quote and so merges rows in silence.
class CsvScanner {
 public:
  // With an empty name it reads only a sample of rows, and reports no errors.
  CsvScanner(std::string_view text, char separator, std::string_view name, std::size_t line = 1)
      : text_(text), separator_(separator), name_(name), line_(line) {}

  DataTable parse() {
    DataTable table;
    while (!text_.empty() && (!name_.empty() || table.rows.size() < kSampleRows)) {
      if (DataTable::Row row = next_row(); row.filled() > 0) table.rows.push_back(std::move(row));
    }
    return table;
  }

  DataTable::Row next_row() {
    DataTable::Row row{line_};
    do {
      row.cells.push_back(next_cell());
      if (!name_.empty() && (++cells_ > kMaxValues || row.cells.size() > kMaxColumns)) {
        fail("{}:{}: is past the limit of {} cells or {} columns; split the table", name_, row.line,
             kMaxValues, kMaxColumns);
      }
    } while (take_separator());
    ++line_;
    return row;
  }

  std::string_view rest() const { return text_; }

 private:
  bool take_separator() {
    const bool is_separator = text_.starts_with(separator_) && separator_ != '\n';
    text_.remove_prefix(text_.empty() ? 0 : 1);
    return is_separator;
  }

  std::size_t cell_end(std::size_t from) const {
    while (from < text_.size() && text_[from] != separator_ && text_[from] != '\n') ++from;
    return from;
  }

  std::size_t closing_quote(std::size_t opening) const {
    std::size_t quote = text_.find('"', opening + 1);
    while (quote != std::string_view::npos && text_.substr(quote, 2) == "\"\"")
      quote = text_.find('"', quote + 2);
    return quote;
  }

  std::string next_cell() {
    const std::size_t end = cell_end(0);
    const std::string_view bare = trim_spaces(text_.substr(0, end));
    if (bare.starts_with('"')) {
      const std::size_t opening = text_.find('"');
      const std::size_t closing = closing_quote(opening);
      const std::size_t after =
          closing == std::string_view::npos ? std::string_view::npos : cell_end(closing);
      if (closing != std::string_view::npos &&
          trim_spaces(text_.substr(closing + 1, after - closing - 1)).empty()) {
        const std::string_view inside = text_.substr(opening + 1, closing - opening - 1);
        line_ += std::ranges::count(inside, '\n');
        text_.remove_prefix(after);
        return unquoted(trim_spaces(inside));
      }
      // A text may open with a quotation, and TSV is often written with no quoting at all.
      if (closing > end && separator_ != '\t' && !name_.empty())
        fail("{}:{}: a cell opens a quote that does not close at its end; close it, and double any inside",
             name_, line_);
    }
    text_.remove_prefix(end);
    return std::string(bare);
  }

  static std::string unquoted(std::string_view inside) {
    std::string cell;
    for (std::size_t i = 0; i < inside.size(); i += inside[i] == '"' ? 2 : 1) cell += inside[i];
    return cell;
  }

  std::string_view text_;
  char separator_;
  std::string_view name_;
  std::size_t line_;
  std::size_t cells_ = 0;
};

// Leading apostrophes are skipped too, so that cell_text() can undo the one that csv_cell() adds.
bool opens_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\"'"), text.size()));
  return std::ranges::any_of(kFormulaSigns, [&](std::string_view sign) { return text.starts_with(sign); });
}

// Where the locale parts cells by semicolons, a spreadsheet overlooks our quotes, and starts a cell after
// each semicolon and line break. So each such piece is guarded.
std::string_view take_piece(std::string_view& text) {
  const std::size_t end = text.find_first_of(";\n");
  const std::string_view piece = end == std::string_view::npos ? text : text.substr(0, end + 1);
  text.remove_prefix(piece.size());
  return piece;
}

}  // namespace

DataTable sample_csv(std::string_view text, char separator) {
  return CsvScanner(text.substr(0, kSampleBytes), separator, "").parse();
}

// The line may be in quotes, or padded to the table's width.
std::optional<char> declared_separator(std::string_view text) {
  if (text.starts_with('"')) text.remove_prefix(1);
  if (text.size() < 5 || ascii_lowercase(text.substr(0, 4)) != "sep=") return std::nullopt;
  return std::string_view(",;\t|:~^ ").find(text[4]) == std::string_view::npos ? std::nullopt
                                                                               : std::optional(text[4]);
}

DataTable parse_csv(std::string_view text, char separator, std::string_view name) {
  DataTable table = CsvScanner(text, separator, name).parse();
  if (declared_separator(text) && !table.rows.empty()) table.rows.erase(table.rows.begin());
  return table;
}

DataTable::Row parse_csv_row(std::string_view& text, char separator, std::string_view name,
                             std::size_t line) {
  CsvScanner scanner(text, separator, name, line);
  DataTable::Row row = scanner.next_row();
  text = scanner.rest();
  return row;
}

std::string csv_cell(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::string_view piece = take_piece(text);
    if (opens_formula(piece)) quoted += '\'';
    for (const char c : piece) quoted.append(c == '"' ? 2 : 1, c);
  }
  return quoted + '"';
}

std::string exact_form(std::string_view text) {
  return std::string(kExactPrefix) + json_string(text);
}

bool is_exact_form(std::string_view cell) {
  return cell.starts_with(kExactPrefix) && cell.substr(kExactPrefix.size()).starts_with('"') &&
         cell.ends_with('"');
}

bool needs_exact_form(std::string_view text) {
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' ' && c != '\n'; };
  return text.empty() || trim_spaces(text) != text || std::ranges::any_of(text, is_control) ||
         is_exact_form(text) || !is_valid_utf8(text);
}

std::string cell_text(std::string_view cell) {
  std::string text;
  while (!cell.empty()) {
    const std::string_view piece = take_piece(cell);
    text += piece.substr(piece.starts_with('\'') && opens_formula(piece) ? 1 : 0);
  }
  if (!is_exact_form(text)) return text;
  try {
    return parse_json_value(std::string_view(text).substr(kExactPrefix.size()), "").text;
  } catch (const Error&) {
    return text;  // it only starts like one
  }
}

}  // namespace turnout::data
