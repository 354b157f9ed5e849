#include <utf8proc.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>

#include "base/escapes.h"
#include "base/fail.h"
#include "base/number.h"
#include "base/utf8.h"
#include "data/syntax/encoding.h"
#include "data/syntax/limits.h"
#include "data/syntax/table.h"
#include "data/syntax/value.h"
#include "data/syntax/white_space.h"
#include "data/syntax/xml.h"

namespace turnout::data {
namespace {

// A workbook writes a character that XML cannot hold as _x000D_.
std::string cell_string(std::string_view written) {
  constexpr std::size_t kEscapeBytes = 7;
  std::string text;
  while (!written.empty()) {
    const auto code = static_cast<int>(hex_escape(written, "_x", 4).value_or(0));
    if (code == 0 || !written.substr(kEscapeBytes - 1).starts_with('_') || !utf8proc_codepoint_valid(code)) {
      text += written[0];
      written.remove_prefix(1);
      continue;
    }
    append_utf8(code, text);
    written.remove_prefix(kEscapeBytes);
  }
  return with_line_feeds(trim_spaces(text));
}

// The text of a string's runs, without the guide to their pronunciation.
struct StringParts {
  std::string text;
  bool is_wanted = false;
  bool is_phonetic = false;

  void note(std::string_view element, bool is_start) {
    if (element == "rPh") is_phonetic = is_start;
    is_wanted = is_start && !is_phonetic && (element == "t" || element == "v");
  }
  void add(std::string_view piece) { text += is_wanted ? piece : ""; }
};

struct CellPosition {
  std::size_t line = 0;  // from 1
  std::size_t column = 0;
};

class Workbook {
 public:
  // `bytes` are a zip archive, and must outlive this.
  Workbook(std::string_view bytes, const std::string& name)
      : name_(name), unpack_bytes_left_(std::min(kMaxFileBytes, kMaxZipRatio * bytes.size())) {
    zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
    if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (archive_) return;
    zip_source_free(source);
    fail("{}: is a damaged or incomplete zip archive; save it again", name_);
  }

  std::vector<DataTable> read() {
    std::string book = "xl/workbook.xml";
    for (const auto& [id, link] : relationships_of("")) {
      if (link.type.ends_with("/officeDocument")) book = link.part;
    }
    std::vector<std::pair<std::string, DataTable>> sheets;
    const std::optional<std::string> xml = book.ends_with(".xml") ? unpack(book) : std::nullopt;
    if (xml) {
      parse_xml(*xml, name_, {[&](const XmlElement& element) {
        if (element.name != "sheet") return;
        if (sheets.size() == kMaxSheets)
          fail("{}: has over {} sheets, the limit; split it", name_, kMaxSheets);
        const std::string_view title = element["name"];
        sheets.emplace_back(element["id"], DataTable{.sheet = std::string(title.empty() ? "?" : title),
                                                     .is_hidden = element["state"].ends_with("idden")});
      }});
    }
    if (sheets.empty())
      fail<NotData>("{}: is a zip archive, and no xlsx workbook; unpack it, or save it as xlsx or CSV",
                    name_);
    std::map<std::string, Relationship> links = relationships_of(book);
    for (const auto& [id, link] : links) {
      if (link.type.ends_with("/sharedStrings") && strings_.empty()) read_strings(part(link.part));
    }
    std::vector<DataTable> tables;
    for (auto& [id, table] : sheets) {
      read_sheet(part(links[id].part), table);
      tables.push_back(std::move(table));
    }
    return tables;
  }

 private:
  struct Relationship {
    std::string type;
    std::string part;
  };

  // Gives nothing if the archive has no such member.
  std::optional<std::string> unpack(const std::string& member) {
    zip_stat_t status{};
    if (zip_stat(archive_.get(), member.c_str(), ZIP_FL_NOCASE, &status) != 0) return std::nullopt;
    if (status.size > unpack_bytes_left_)
      fail("{}: unpacks to over {} MB or {} times its size, the limit; save the sheet as CSV", name_,
           kMaxFileBytes >> 20, kMaxZipRatio);
    unpack_bytes_left_ -= status.size;
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive_.get(), status.index, 0), zip_fclose);
    std::string contents(status.size, '\0');
    // Reading on to the end has the checksum tested, and shows a size that was understated.
    char beyond = 0;
    if (!file || zip_fread(file.get(), contents.data(), contents.size()) != std::ssize(contents) ||
        zip_fread(file.get(), &beyond, 1) != 0)
      fail("{}: its part '{}' is damaged or encrypted; save it again", name_, excerpt(member));
    return contents;
  }

  std::string part(const std::string& member) {
    std::optional<std::string> contents = unpack(member);
    if (!contents) fail("{}: lacks its part '{}'; save it again", name_, excerpt(member));
    return std::move(*contents);
  }

  std::map<std::string, Relationship> relationships_of(const std::filesystem::path& owner) {
    std::map<std::string, Relationship> links;
    const std::filesystem::path folder = owner.parent_path();
    const std::optional<std::string> xml = unpack(folder / "_rels" / (owner.filename().string() + ".rels"));
    if (!xml) return links;
    parse_xml(*xml, name_, {[&](const XmlElement& element) {
      count_kept(1, folder.native().size());
      links[std::string(element["Id"])] = {std::string(element["Type"]),
                                           (folder / element["Target"]).lexically_normal().relative_path()};
    }});
    return links;
  }

  // Shared strings and merged cells are copied, so what is kept may be far more than what was unpacked.
  void count_kept(std::size_t cells, std::size_t bytes) {
    cells_ += cells;
    bytes_ += bytes;
    if (cells_ > kMaxValues || bytes_ > kMaxFileBytes)
      fail("{}: spans over {} cells or {} MB of text, the limit; copy the table to a new workbook", name_,
           kMaxValues, kMaxFileBytes >> 20);
  }

  void read_strings(const std::string& xml) {
    StringParts parts;
    parse_xml(xml, name_,
              {[&](const XmlElement& element) { parts.note(element.name, true); },
               [&](std::string_view element) {
                 parts.note(element, false);
                 if (element != "si") return;
                 count_kept(1, 0);
                 strings_.push_back(cell_string(std::exchange(parts.text, {})));
               },
               [&](std::string_view piece) { parts.add(piece); }});
  }

  CellPosition checked(CellPosition position) const {
    if (position.line == 0 || position.line > kMaxSheetRows || position.column >= kMaxColumns)
      fail("{}: has a cell outside the {} rows and {} columns of a sheet; save it again", name_,
           kMaxSheetRows, kMaxColumns);
    return position;
  }

  // Reads a reference such as "B7".
  CellPosition position_of(std::string_view reference) const {
    std::size_t letters = 0;
    std::size_t column = 0;
    for (; letters < std::min<std::size_t>(reference.size(), 4) && is_ascii_letter(reference[letters]);
         ++letters)
      column = 26 * column + (reference[letters] & 0x1F);
    return checked({to_number<std::size_t>(reference.substr(letters)).value_or(0), column - 1});
  }

  std::string value_of(std::string_view type, const std::string& written) const {
    if (type == "s" && !written.empty()) {
      const std::size_t index = to_number<std::size_t>(written).value_or(strings_.size());
      if (index >= strings_.size()) fail("{}: a cell names a string that it lacks; save it again", name_);
      return strings_[index];
    }
    if (type == "e") return "";
    if (type == "b") return written == "1" ? "TRUE" : "FALSE";
    // A spreadsheet shows 15 digits, but stores 0.95 as 0.94999999999999996.
    const std::optional<double> number = type.empty() || type == "n" ? parse_number(written) : std::nullopt;
    return number ? fmt::format("{:.15g}", *number) : cell_string(written);
  }

  void put(DataTable::Row& row, std::size_t column, std::string value) {
    count_kept(column < row.cells.size() ? 1 : column + 1 - row.cells.size(), value.size());
    if (column >= row.cells.size()) row.cells.resize(column + 1);
    row.cells[column] = std::move(value);
  }

  // A merged cell fills the rows below it, but not the columns beside it: a title across the table is one
  // cell.
  void fill_merged(std::string_view range, std::map<std::size_t, DataTable::Row>& rows) {
    const CellPosition first = position_of(range.substr(0, range.find(':')));
    const CellPosition last = position_of(range.substr(range.find(':') + 1));
    auto row = rows.find(first.line);
    if (row == rows.end() || row->second[first.column].empty()) return;
    const std::string value(row->second[first.column]);
    count_kept(1, value.size());
    for (++row; row != rows.end() && row->first <= last.line; ++row) put(row->second, first.column, value);
  }

  void read_sheet(const std::string& xml, DataTable& table) {
    std::map<std::size_t, DataTable::Row> rows;
    StringParts parts;
    CellPosition position;  // rows and cells need not give theirs
    std::string type;
    bool has_formula = false;
    const auto start = [&](const XmlElement& element) {
      parts.note(element.name, true);
      if (element.name == "row") {
        position = {to_number<std::size_t>(element["r"]).value_or(position.line + 1), 0};
      } else if (element.name == "c") {
        if (!element["r"].empty()) position = position_of(element["r"]);
        type = element["t"];
        has_formula = false;
        parts.text.clear();
      } else if (element.name == "f") {
        has_formula = true;
      } else if (element.name == "mergeCell") {
        fill_merged(element["ref"], rows);
      }
    };
    const auto end = [&](std::string_view element) {
      parts.note(element, false);
      if (element != "c") return;
      if (type == "e" || (has_formula && type != "str" && parts.text.empty()))
        table.error_lines.push_back(position.line);
      if (std::string value = value_of(type, parts.text); !value.empty())
        put(rows.try_emplace(position.line, DataTable::Row{position.line}).first->second,
            checked(position).column, std::move(value));
      ++position.column;
    };
    parse_xml(xml, name_, {start, end, [&](std::string_view piece) { parts.add(piece); }});
    for (auto& [line, row] : rows) table.rows.push_back(std::move(row));
  }

  const std::string& name_;
  std::size_t unpack_bytes_left_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
  std::vector<std::string> strings_;
  std::size_t cells_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

std::vector<DataTable> parse_workbook(std::string_view bytes, const std::string& name) {
  return Workbook(bytes, name).read();
}

}  // namespace turnout::data
