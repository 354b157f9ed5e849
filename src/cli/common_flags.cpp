#include "cli/common_flags.h"

#include "base/fail.h"
#include "base/number.h"
#include "base/utf8.h"
#include "cli/console.h"
#include "turnout/activations.h"

namespace turnout::cli {

void add_router(Flags& flags, std::string& router, LoadOptions& loading) {
  flags.required({"ROUTER", "", "A file that `turnout train` wrote"}, router);
  flags.string({"--model", "DIR", "Where the router's model is, if it has moved"}, loading.model);
}

void add_data(Flags& flags, std::vector<std::string>& data) {
  flags.list({"DATA", "", "Files or folders of examples and routes; - is standard input"}, data,
             Flags::Count::kRequiredList);
}

void add_input(Flags& flags, Input& input) {
  flags.list({"TEXT", "", "Texts; put -- before any that look like options"}, input.texts);
  flags.string({"--input", "FILE|-", "A log: plain lines, JSON, CSV or xlsx, perhaps in gzip, or a folder"},
               input.file);
  add_log_options(flags, input.reading);
}

void add_log_options(Flags& flags, ReadOptions& options) {
  flags.string({"--text-column", "NAME", "The column or key of --input that has the texts"},
               options.text_column);
  flags.string({"--sheet", "NAME", "The sheet of a workbook to read"}, options.sheet);
}

void add_precision(Flags& flags, Precision& target) {
  flags.choice({"--precision", "int8|f32", "The model's arithmetic; f32 is the slower reference"},
               [&target] { target = Precision::kF32; });
}

void add_no_early_exit(Flags& flags, RouteOptions& routing) {
  flags.switch_off("--no-early-exit", routing.early_exit, "Run all the router's layers for every text");
}

void add_quality(Flags& flags, std::optional<double>& target) {
  flags.value({"--quality", "SHARE", "With outcomes: how much of the best model's quality to keep"},
              [&target](const std::string& text) { target = parse_quality(text, "--quality"); });
}

double parse_quality(std::string_view text, std::string_view where) {
  const double quality = parse_share(text).value_or(0);
  if (quality == 0) {
    fail<UsageError>("{}: '{}' is no quality; give a share above 0 and at most 1, such as 0.98 or 98%", where,
                     excerpt(text));
  }
  return quality;
}

Router load_router(const std::string& file, const LoadOptions& loading, const Runtime& runtime) {
  Router router = Router::load(file, loading, runtime);
  if (const auto warning = backbone_warning(router))
    write_message(fmt::format("{}: {}", printable(file), *warning));
  return router;
}

void parse_settings(std::string_view list, std::map<std::string, std::string>& settings) {
  for (const std::string_view pair : split(list, ',')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos || equals == 0 || equals + 1 == pair.size()) {
      fail<UsageError>("--set: '{}' is not KEY=VALUE; write it like --set layer=4,k=128", excerpt(pair));
    }
    const std::string_view key = pair.substr(0, equals);
    if (!settings.emplace(key, pair.substr(equals + 1)).second) {
      fail<UsageError>("--set: '{}' is set twice; keep one", excerpt(key));
    }
  }
}

std::optional<double> parse_share(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  if (is_percent) text.remove_suffix(1);
  const double share = to_number<double>(text).value_or(-1) / (is_percent ? 100 : 1);
  return share >= 0 && share <= 1 ? std::optional(share) : std::nullopt;
}

}  // namespace turnout::cli
