#include "cli/mistakes_csv.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/utf8.h"
#include "cli/output_file.h"
#include "cli/row_stream.h"

namespace turnout::cli {
namespace {

// Without the byte order mark, Excel reads the file in the system's code page.
constexpr std::string_view kHeader =
    "\uFEFFfile,line,mistake,label,first_candidate,verdict,confidence,in_scope,text\r\n";
// Excel breaks the row at a cell of over 32,767 characters, and escaping can make four of a byte.
constexpr std::size_t kCellBytes = 8000;
// The full-width signs count in East Asian locales.
constexpr std::array<std::string_view, 8> kFormulaSigns = {"=",      "+",      "-",      "@",
                                                           "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};

bool opens_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \""), text.size()));
  return std::ranges::any_of(kFormulaSigns, [&](std::string_view sign) { return text.starts_with(sign); });
}

// Where the locale parts cells by semicolons, a spreadsheet overlooks our quotes, and starts a cell after
// each semicolon and line break. So those pieces too get the apostrophe that keeps them from being formulas.
std::string cell(std::string_view whole) {
  std::string quoted = "\"";
  for (std::string_view rest = utf8_prefix(whole, kCellBytes); !rest.empty();) {
    std::string_view piece = rest.substr(0, rest.find_first_of(";\n"));
    const std::string_view ending = rest.substr(piece.size(), 1);
    rest.remove_prefix(piece.size() + ending.size());
    if (ending == "\n" && piece.ends_with('\r')) piece.remove_suffix(1);
    if (opens_formula(piece)) quoted += '\'';
    for (const char c : printable(piece)) quoted.append(c == '"' ? 2 : 1, c);
    quoted += ending;
  }
  return quoted + (whole.size() > kCellBytes ? "...\"" : "\"");
}

std::string_view name_of(Mistake::Kind kind) {
  if (kind == Mistake::Kind::kRejected) return "rejected";
  return kind == Mistake::Kind::kWrongRoute ? "wrong_route" : "wrongly_routed";
}

std::string row(const Mistake& mistake, const Example& example) {
  const Decision& decision = mistake.decision;
  const Message* message = last_user_message(example.request);
  return fmt::format("{},{},{},{},{},{},{:.4f},{:.4f},{}\r\n", cell(example.file), example.line,
                     name_of(mistake.kind), cell(example.route.value_or("out_of_scope")),
                     has_answer(decision) ? cell(decision.candidates[0].route) : "",
                     to_string(decision.verdict), decision.confidence, decision.in_scope,
                     message != nullptr ? cell(message->content) : "");
}

}  // namespace

void write_mistakes_csv(const std::filesystem::path& file, std::span<const Mistake> mistakes,
                        std::span<const Example> examples) {
  std::string table(kHeader);
  for (const Mistake& mistake : mistakes) table += row(mistake, examples[mistake.example]);
  replace_file(file, table);
}

}  // namespace turnout::cli
