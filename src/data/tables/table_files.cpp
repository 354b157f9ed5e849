#include "data/tables/table_files.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/tables/outcome_rows.h"
#include "data/tables/table_layout.h"

namespace turnout::data {
namespace {

// In a folder, a table that is plainly data must not be passed over for its headers alone.
Layout layout_of(const DataTable& table, const FileReading& reading) {
  try {
    return find_layout(table, reading);
  } catch (const NotData& error) {
    if (std::ranges::count_if(table.rows, [](const DataTable::Row& row) { return row.filled() > 1; }) < 2)
      throw;
    throw Error(error.what());
  }
}

std::vector<std::string> sheet_names(const std::vector<DataTable>& sheets) {
  std::vector<std::string> names;
  names.reserve(sheets.size());
  for (const DataTable& sheet : sheets) names.push_back(sheet.sheet);
  return names;
}

// Gives the sheet that was asked for, or else those with named columns, of which only one may have examples.
std::vector<const DataTable*> choose_sheets(const std::vector<DataTable>& sheets, FileReading& reading) {
  if (!reading.options.sheet.empty()) return {&sheets[find_sheet(sheets, reading)]};
  std::vector<const DataTable*> visible;
  std::vector<const DataTable*> named;
  std::vector<const DataTable*> guessed;
  std::size_t with_examples = 0;
  for (const DataTable& sheet : sheets) {
    if (sheet.is_hidden || sheet.rows.empty()) continue;
    visible.push_back(&sheet);
    if (find_outcome_header(sheet, reading.options)) {
      ++with_examples;
      named.push_back(&sheet);
      continue;
    }
    try {
      const Layout layout = find_layout(sheet, reading);
      const bool has_examples = !layout.texts.empty() || layout.others.contains(Role::kMessages) ||
                                layout.kind == Layout::Kind::kColumnForEachRoute;
      with_examples += has_examples ? 1 : 0;
      if (has_examples || !layout.is_guessed) (layout.is_guessed ? guessed : named).push_back(&sheet);
    } catch (const NotData&) {
      continue;  // notes or a summary
    }
  }
  if (visible.size() <= 1) return {visible.empty() ? sheets.data() : visible[0]};
  named.insert(named.end(), guessed.begin(), guessed.end());
  if (named.empty() || with_examples > 1) {
    fail("{}: {} of its sheets {} {} examples; choose one with --sheet", reading.source.file,
         named.empty() ? "none" : "more than one", quoted_list(sheet_names(sheets)),
         named.empty() ? "has the usual headers for" : "has");
  }
  return named;
}

}  // namespace

std::size_t find_sheet(const std::vector<DataTable>& sheets, FileReading& reading) {
  const std::string& given = reading.options.sheet;
  const std::vector<std::string> names = sheet_names(sheets);
  const std::vector<std::size_t> found = find_name(names, given);
  if (found.empty())
    fail("{}: has no sheet '{}'; give --sheet one of {}", reading.source.file, excerpt(given),
         quoted_list(names));
  reading.used.sheet = given;
  return found[0];
}

std::string csv_format(char separator) {
  return separator == '\t'  ? "TSV"
         : separator == ',' ? "CSV"
         : separator == ';' ? "CSV (semicolons)"
                            : fmt::format("CSV (with '{}')", separator);
}

char find_separator(std::string_view text, const std::function<bool(const DataTable&)>& has_header) {
  if (const std::optional<char> declared = declared_separator(text)) return *declared;
  char best = ',';
  std::tuple<bool, std::size_t> best_score{};
  // A tie goes to the separator that is rarer in sentences.
  for (const char separator : {'\t', ';', '|', ','}) {
    const DataTable sample = sample_csv(text, separator);
    std::map<std::size_t, std::size_t> rows_by_width;
    std::size_t even_rows = 0;
    for (const DataTable::Row& row : sample.rows) {
      if (row.cells.size() > 1) even_rows = std::max(even_rows, ++rows_by_width[row.cells.size()]);
    }
    const std::tuple score{has_header(sample), even_rows};
    if (score > best_score) std::tie(best, best_score) = std::tuple(separator, score);
  }
  return best;
}

void read_csv(std::string_view text, char separator, bool may_guess, FileReading& reading) {
  reading.source.format = csv_format(separator);
  const DataTable table = parse_csv(text, separator, reading.source.file);
  if (const auto header = find_outcome_header(table, reading.options))
    return read_outcome_table(table, *header, reading);
  const Layout layout = layout_of(table, reading);
  if (layout.is_guessed && !may_guess)
    fail<NotData>("{}: has no header; name the file itself to have it read", reading.source.file);
  if (layout.is_guessed && layout.kind == Layout::Kind::kLabelledRows && layout.texts.empty())
    reading.source.format = "a list of names";
  read_table(table, layout, reading);
}

void read_workbook(std::string_view bytes, FileReading& reading) {
  const std::vector<DataTable> sheets = parse_workbook(bytes, reading.source.file);
  const std::vector<const DataTable*> chosen = choose_sheets(sheets, reading);
  std::vector<std::string> read;
  std::vector<std::string> skipped;
  std::string layouts;
  for (const DataTable& sheet : sheets) {
    if (std::ranges::find(chosen, &sheet) == chosen.end()) {
      if (!sheet.rows.empty()) skipped.push_back(sheet.sheet);
      continue;
    }
    if (const auto header = find_outcome_header(sheet, reading.options)) {
      read_outcome_table(sheet, *header, reading);
    } else {
      read_table(sheet, layout_of(sheet, reading), reading);
    }
    read.push_back(sheet.sheet);
    layouts += (layouts.empty() ? "" : "; then ") + reading.source.layout;
  }
  reading.source.format = fmt::format("xlsx (sheet{} {})", read.size() > 1 ? "s" : "", quoted_list(read));
  reading.source.layout = layouts;
  if (!skipped.empty())
    reading.note(
        fmt::format("did not read the sheet{} {}", skipped.size() > 1 ? "s" : "", quoted_list(skipped)));
}

}  // namespace turnout::data
