#include "cli/mistakes_csv.h"

#include <fmt/core.h>

#include <fstream>

#include "base/utf8.h"
#include "cli/output_file.h"
#include "cli/row_stream.h"
#include "data/syntax/csv.h"

namespace turnout::cli {
namespace {

// Without the byte order mark, Excel reads the file in the system's code page.
constexpr std::string_view kFirstColumns = "\uFEFFfile,line,mistake,label,first_candidate,verdict,";
constexpr std::string_view kOtherColumns = "confidence,in_scope,text,certainty,declined\r\n";
// Excel breaks the row at a cell of over 32,767 characters, and escaping can make four of a byte.
constexpr std::size_t kCellBytes = 8000;

std::string cell(std::string_view whole) {
  std::string shown;
  const std::vector<std::string_view> lines = split(utf8_prefix(whole, kCellBytes), '\n');
  for (const std::string_view& line : lines) {
    const bool is_last = &line == &lines.back();
    shown += printable(!is_last && line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
    if (!is_last) shown += '\n';
  }
  return data::csv_cell(whole.size() > kCellBytes ? shown + "..." : shown);
}

std::string_view name_of(Mistake::Kind kind) {
  if (kind == Mistake::Kind::kRejected) return "rejected";
  if (kind == Mistake::Kind::kNotRouted) return "not_routed";
  return kind == Mistake::Kind::kWrongRoute ? "wrong_route" : "wrongly_routed";
}

std::string row(const Mistake& mistake, const Example& example) {
  const Decision& decision = mistake.decision;
  const Message* message = last_user_message(example.request);
  return fmt::format("{},{},{},{},{},{},{:.4f},{:.4f},{},{:.4f},{}\r\n", cell(example.file), example.line,
                     name_of(mistake.kind), cell(example.route.value_or("out_of_scope")),
                     has_answer(decision) ? cell(decision.candidates[0].route) : "",
                     to_string(decision.verdict), decision.confidence, decision.in_scope,
                     message != nullptr ? cell(message->content) : "", decision.certainty,
                     decision.declined ? cell(*decision.declined) : "");
}

}  // namespace

bool is_mistakes_csv(const std::filesystem::path& file) {
  std::string header;
  std::getline(std::ifstream(file), header);
  return header.starts_with(kFirstColumns);
}

void write_mistakes_csv(const std::filesystem::path& file, std::span<const Mistake> mistakes,
                        std::span<const Example> examples) {
  std::string table = fmt::format("{}{}", kFirstColumns, kOtherColumns);
  for (const Mistake& mistake : mistakes) table += row(mistake, examples[mistake.example]);
  replace_file(file, table);
}

}  // namespace turnout::cli
