#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/syntax/csv.h"
#include "data/syntax/white_space.h"
#include "data/tables/labelled_rows.h"
#include "data/tables/row.h"
#include "data/tables/table_layout.h"

namespace turnout::data {
namespace {

using Row = DataTable::Row;

constexpr std::size_t kMaxInheritedBytes = 1000;

std::optional<std::string> route_in(std::string_view cell, FileReading& reading) {
  std::string label = cell_text(cell);
  if (is_exact_form(cell) ? label.empty() || means_no_route(label) : loosely_means_no_route(label))
    return std::nullopt;
  if (is_exact_form(cell)) reading.exact.insert(label);
  return label;
}

// Reads 0.95, also as a spreadsheet may show it: 0,95 or 95%.
double parse_confidence(std::string_view cell, std::string_view where) {
  const bool is_percent = cell.ends_with('%');
  std::string digits(trim_spaces(cell.substr(0, cell.size() - (is_percent ? 1 : 0))));
  std::ranges::replace(digits, ',', '.');
  const double confidence = parse_number(digits).value_or(-1) / (is_percent ? 100 : 1);
  if (confidence < 0 || confidence > 1)
    fail("{}: min_confidence is '{}'; make it a number from 0 to 1, such as 0.95", where, excerpt(cell));
  return confidence;
}

// The rows under the header, without comments and copies of the header.
std::vector<const Row*> body_of(const DataTable& table, const Layout& layout, FileReading& reading) {
  std::vector<const Row*> body;
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    const Row& row = table.rows[i];
    if (layout.header && i <= *layout.header) {
      if (i < *layout.header) reading.note("skipped a row above the header", row.line);
    } else if (layout.header && row.cells == table.rows[*layout.header].cells) {
      reading.note("skipped a copy of the header", row.line);
    } else if (is_comment(row)) {
      reading.note("skipped a comment", row.line);
    } else {
      body.push_back(&row);
    }
  }
  return body;
}

// In CSV, a cell beyond the header is most often the rest of a text that was cut at a comma.
void check_width(const DataTable& table, const Layout& layout, const Row& row, const FileReading& reading) {
  if (!table.sheet.empty()) return;
  const std::size_t width = table.rows[layout.header.value_or(0)].cells.size();
  for (std::size_t column = width; column < row.cells.size(); ++column) {
    if (!row[column].empty())
      fail("{}: has {} cells, and the {} has {}; put a text that has the separator in quotes",
           reading.where(row.line), row.cells.size(), layout.header ? "header" : "first row", width);
  }
}

void read_route_columns(const DataTable& table, const Layout& layout, FileReading& reading) {
  reading.source.layout = "a column for each route";
  const Row& header = table.rows[*layout.header];
  if (header.filled() == 2)
    reading.note(
        "took its two headers for routes; if one column has the other's labels, give --text-column and "
        "--label-column",
        header.line);
  const std::vector<const Row*> body = body_of(table, layout, reading);
  std::vector<std::optional<std::string>> routes;
  for (const std::string& cell : header.cells) {
    routes.push_back(cell.empty() ? std::nullopt : route_in(cell, reading));
    if (routes.back()) reading.add_route({*routes.back()}, header.line);
  }
  for (const Row* row : body) {
    check_width(table, layout, *row, reading);
    for (std::size_t column = 0; column < row->cells.size(); ++column) {
      if ((*row)[column].empty()) continue;
      if (header[column].empty()) {
        reading.note("skipped a cell that has no route above it", row->line);
      } else {
        reading.add_example({cell_text((*row)[column]), routes[column]}, row->line);
      }
    }
  }
}

class LabelledRows {
 public:
  LabelledRows(const DataTable& table, Layout layout, FileReading& reading)
      : table_(table),
        layout_(std::move(layout)),
        reading_(reading),
        header_(layout_.header ? table.rows[*layout_.header] : Row{}),
        body_(body_of(table, layout_, reading)),
        is_to_label_(std::ranges::any_of(header_.cells, marks_file_to_label)) {}

  void read() {
    for (const Row* row : body_) check_width(table_, layout_, *row, reading_);
    labels_ = column_of(layout_.label, !is_to_label_ && heads_groups(layout_.label));
    // Only an outline, with its parents to the left, leaves them blank for "the same".
    if (const auto parent = layout_.others.find(Role::kParent); parent != layout_.others.end())
      parents_ = column_of(parent->second, parent->second < layout_.label && heads_groups(parent->second));
    for (const Role role : {Role::kDescription, Role::kParent, Role::kTarget, Role::kTools, Role::kMetadata})
      drop_if_varying(role);
    find_fields();
    splits_cells_ = has_lines_in_cells();
    describe_layout();
    for (std::size_t i = 0; i < body_.size(); ++i) read_row(i);
  }

 private:
  std::string name_of(std::size_t column) const {
    return header_[column].empty() ? fmt::format("column {}", column + 1)
                                   : fmt::format("'{}'", excerpt(header_[column]));
  }

  std::string_view cell(const Row& row, Role role) const {
    const auto column = layout_.others.find(role);
    return column == layout_.others.end() ? "" : row[column->second];
  }

  bool has_texts() const { return !layout_.texts.empty() || layout_.others.contains(Role::kMessages); }

  // Whether the column has each value once, at the top of its group. Elsewhere a blank is a value left out.
  bool heads_groups(std::size_t column) const {
    std::set<std::string_view> distinct;
    std::size_t heads = 0;
    std::size_t above_blank = 0;
    const Row* first_blank = nullptr;
    for (std::size_t i = 0; i < body_.size(); ++i) {
      if ((*body_[i])[column].empty()) continue;
      ++heads;
      distinct.insert((*body_[i])[column]);
      if (i + 1 == body_.size() || !(*body_[i + 1])[column].empty()) continue;
      if (above_blank++ == 0) first_blank = body_[i + 1];
    }
    if (above_blank == 0 || (column == layout_.label && !has_texts())) return false;
    if (2 * above_blank >= heads && 4 * distinct.size() >= 3 * heads) return true;
    // One blank at the very end is more likely a footer.
    if (column == layout_.label && distinct.size() == heads && first_blank != body_.back())
      fail("{}: has no label, and may or may not belong to the route above; fill in {}",
           reading_.where(first_blank->line), name_of(column));
    return false;
  }

  std::vector<std::string_view> column_of(std::size_t column, bool fills_down) {
    std::vector<std::string_view> cells;
    for (const Row* row : body_) {
      const bool inherits = fills_down && (*row)[column].empty() && !cells.empty() && !cells.back().empty() &&
                            cells.back().size() <= kMaxInheritedBytes;
      cells.push_back(inherits ? cells.back() : (*row)[column]);
      if (inherits)
        reading_.note(fmt::format("took a blank in {} to mean the one above", name_of(column)), row->line);
    }
    return cells;
  }

  // A column that differs among a route's rows is about the examples, whatever it is called.
  void drop_if_varying(Role role) {
    std::map<std::string_view, std::string_view> by_label;
    for (std::size_t i = 0; i < body_.size(); ++i) {
      const std::string_view value = cell(*body_[i], role);
      if (value.empty() || labels_[i].empty() || by_label.emplace(labels_[i], value).first->second == value)
        continue;
      const std::string name = name_of(layout_.others.at(role));
      if (!has_texts())
        fail(
            "{}: an earlier row gives '{}' another {}; keep one, or if these are examples, name their column "
            "with --text-column",
            reading_.where(body_[i]->line), excerpt(labels_[i]), name);
      reading_.note(fmt::format("{} differs within a route, so it was kept as a field of the examples", name),
                    body_[i]->line);
      layout_.others.erase(role);
      if (role == Role::kParent) parents_.clear();
      return;
    }
  }

  void find_fields() {
    used_.insert(layout_.texts.begin(), layout_.texts.end());
    used_.insert(layout_.label);
    std::set<std::string> names;
    for (const auto& [role, column] : layout_.others) used_.insert(column);
    for (std::size_t column = 0; column < header_.cells.size(); ++column) {
      if (header_[column].empty() || !used_.insert(column).second) continue;
      std::string name = cell_text(header_[column]);
      if (name.starts_with(kFieldPrefix)) name.erase(0, kFieldPrefix.size());
      if (has_texts() && names.insert(name).second) {
        fields_[column] = std::move(name);
      } else {
        reading_.note("ignored the column " + name_of(column));
      }
    }
  }

  // A text may have line breaks of its own, so the header or the shape must say that the lines are a list.
  bool has_lines_in_cells() {
    if (layout_.texts.size() != 1 || is_to_label_) return false;
    const std::size_t column = layout_.texts[0];
    std::set<std::string_view> routes;
    std::size_t filled = 0;
    std::size_t with_lines = 0;
    for (std::size_t i = 0; i < body_.size(); ++i) {
      const std::string_view text = (*body_[i])[column];
      if (text.empty()) continue;
      ++filled;
      routes.insert(labels_[i]);
      with_lines += text.find('\n') != std::string_view::npos ? 1 : 0;
    }
    const bool has_row_for_each_route = routes.size() == filled;
    const bool mostly_has_lines = 2 * with_lines > filled;
    if (with_lines == 0) return false;
    if (heading_of(header_[column]).is_plural) return has_row_for_each_route || mostly_has_lines;
    if (!has_row_for_each_route || !mostly_has_lines) return false;
    if (header_[column] == "text")
      reading_.note(
          "took each cell of 'text' for one example; if each line is one, call the column 'examples'");
    return header_[column] != "text";
  }

  void describe_layout() {
    const std::vector<std::size_t>& texts = layout_.texts;
    std::string& words = reading_.source.layout;
    if (texts.size() > 1) {
      words = fmt::format("a row for each route; examples in {} to {}, ", name_of(texts[0]),
                          name_of(texts.back()));
    } else if (splits_cells_) {
      words = fmt::format("a row for each route; examples on the lines of {}, ", name_of(texts[0]));
    } else if (has_texts()) {
      words = fmt::format("a row for each example; text in {}, ",
                          name_of(texts.empty() ? layout_.others[Role::kMessages] : texts[0]));
    } else {
      words = "a row for each route; ";
    }
    words += "label in " + name_of(layout_.label);
    std::vector<std::string> others;
    others.reserve(layout_.others.size());
    for (const auto& [role, column] : layout_.others) others.emplace_back(header_[column]);
    if (!others.empty()) words += "; also " + quoted_list(others);

    const auto chose = [&](const std::string& given, std::size_t column) {
      return given == std::to_string(column + 1) || folded(given) == folded(header_[column]);
    };
    const ReadOptions& options = reading_.options;
    if (!texts.empty() && chose(options.text_column, texts[0]))
      reading_.used.text_column = options.text_column;
    if (chose(options.label_column, layout_.label)) reading_.used.label_column = options.label_column;
  }

  std::vector<Request> requests_in(const Row& row, std::string_view where) const {
    std::vector<Request> requests;
    if (const std::string messages = cell_text(cell(row, Role::kMessages)); !messages.empty()) {
      if (!messages.starts_with('[')) return {messages};
      return {Request(parse_messages(parse_json_value(messages, where), where))};
    }
    for (auto column = layout_.texts.begin(); column != layout_.texts.end() && *column < row.cells.size();
         ++column) {
      if (row[*column].empty()) continue;
      const std::string text = cell_text(row[*column]);
      if (!splits_cells_) {
        requests.emplace_back(text);
        continue;
      }
      for (const std::string_view line : listed_lines(text)) requests.emplace_back(std::string(line));
    }
    return requests;
  }

  RouteDetails details_in(std::size_t i, std::string_view where) const {
    const Row& row = *body_[i];
    RouteDetails details{.name = "",
                         .description = cell_text(cell(row, Role::kDescription)),
                         .parent = parents_.empty() ? "" : cell_text(parents_[i]),
                         .target = cell_text(cell(row, Role::kTarget))};
    if (const std::string_view confidence = cell(row, Role::kMinConfidence); !confidence.empty())
      details.min_confidence = parse_confidence(confidence, where);
    const std::string tools = cell_text(cell(row, Role::kTools));
    if (tools.starts_with('[')) {
      details.tools = parse_tools(parse_json_value(tools, where), where);
    } else {
      for (const std::string_view tool : listed_lines(tools)) details.tools.emplace_back(tool);
    }
    if (const std::string text = cell_text(cell(row, Role::kMetadata)); !text.empty()) {
      Value metadata = parse_json_value(text, fmt::format("{}: metadata", where));
      metadata.key = "metadata";
      take_detail(metadata, where, details);
    }
    return details;
  }

  void read_row(std::size_t i) {
    const Row& row = *body_[i];
    const std::string where = reading_.where(row.line);
    if (is_to_label_ && trim_spaces(labels_[i]).empty()) return reading_.note_unlabelled(row.line);
    if (labels_[i].empty()) {
      reading_.note("skipped a row that has no label; write out_of_scope where it has no route", row.line);
      return;
    }
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      if (!row[column].empty() && !used_.contains(column))
        reading_.note("ignored a cell that has no header", row.line);
    }
    Example example{{}, route_in(labels_[i], reading_)};
    std::vector<Request> requests = requests_in(row, where);
    RouteDetails details = details_in(i, where);
    const bool has_details = details != RouteDetails{};
    if (requests.empty() && !has_details && has_texts()) {
      const bool is_route = example.route && (looks_like_name(labels_[i]) || is_exact_form(labels_[i]));
      reading_.note(is_route ? "a row has a label and no text" : "skipped a row that has no text", row.line);
      if (!is_route) return;
    }
    if (example.route && (has_details || requests.empty())) {
      details.name = *example.route;
      reading_.add_route(std::move(details), row.line);
    } else if (has_details || (requests.empty() && !has_texts())) {
      reading_.note("ignored the details of a label that means no route", row.line);
    }
    if (requests.empty()) return;
    for (auto field = fields_.begin(); field != fields_.end() && field->first < row.cells.size(); ++field)
      add_field(field->second, cell_text(row[field->first]), example);
    std::ranges::sort(example.fields);
    const std::string_view current = cell(row, Role::kCurrentRoute);
    for (Request& request : requests) {
      example.request = std::move(request);
      if (!current.empty()) example.request.current_route = route_in(current, reading_);
      reading_.add_example(example, row.line);
    }
  }

  const DataTable& table_;
  Layout layout_;
  FileReading& reading_;
  Row header_;
  std::vector<const Row*> body_;
  bool is_to_label_;
  std::vector<std::string_view> labels_;   // for each row of the body
  std::vector<std::string_view> parents_;  // for each row of the body, or empty
  std::set<std::size_t> used_;
  std::map<std::size_t, std::string> fields_;  // by column
  bool splits_cells_ = false;
};

}  // namespace

bool is_comment(const DataTable::Row& row) {
  return row.filled() == 1 && (row[0].starts_with("# ") || row[0].starts_with("```"));
}

void read_table(const DataTable& table, const Layout& layout, FileReading& reading) {
  for (const std::size_t line : table.error_lines) reading.note(kCellErrorNote, line);
  if (layout.kind == Layout::Kind::kColumnForEachRoute) {
    read_route_columns(table, layout, reading);
  } else {
    LabelledRows(table, layout, reading).read();
  }
}

}  // namespace turnout::data
