// Reads the requests that `diff` replays, and other routers' logs.
#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "data/importers/files.h"
#include "data/logs/request_reader.h"
#include "data/syntax/line_reader.h"
#include "data/tables/labelled_rows.h"
#include "data/tables/names.h"
#include "data/tables/row.h"
#include "routing/outcomes/outcome_table.h"
#include "turnout/difference.h"

namespace turnout {
namespace {

using Keys = std::span<const std::string_view>;

// Of each list, the first key that a row has is used.
constexpr std::array<std::string_view, 6> kTextKeys{"text",  "input",  "utterance",
                                                    "query", "prompt", "sentence"};
constexpr std::array<std::string_view, 3> kLabelKeys{"label", "intent", "category"};
constexpr std::array<std::string_view, 6> kChoiceKeys{"route", "teacher", "name",
                                                      "label", "intent",  "category"};

// Returns an empty key if the row has none of them. `given` is the user's choice of key, if any.
std::string key_among(const Json& row, Keys keys, const std::string& given) {
  if (!given.empty()) return row.contains(given) ? given : "";
  const auto found = std::ranges::find_if(keys, [&row](std::string_view key) { return row.contains(key); });
  return found == keys.end() ? "" : std::string(*found);
}

bool starts_object(std::string_view line) {
  return line.starts_with('{') && trim(line.substr(1)).starts_with('"');
}

// Whether it is for read_dataset() rather than to be read line by line. JSON Lines are often named .json.
bool is_data_file(const std::filesystem::path& file) {
  if (data::is_folder(file) || data::has_extension(file, {".csv", ".tsv", ".xlsx", ".yaml", ".yml"}))
    return true;
  if (!data::has_extension(file, {".json"})) return false;
  if (std::error_code error; !std::filesystem::is_regular_file(file, error)) return true;
  data::LineReader lines(file);
  const std::optional<data::Line> first = lines.next();
  return !first || !starts_object(trim(first->text)) || !is_valid_json(first->text);
}

Json parse_object(std::string_view line, std::string_view where) {
  Json row = parse_json(line, where);
  if (!row.is_object())
    fail(R"({}: is not a JSON object; write one a line, such as {{"text": "..."}})", where);
  return row;
}

// These two rename a row's keys to ours, so that texts and labels are read by the same rules everywhere.
std::optional<Request> request_in(const Json& row, const ReadOptions& options, std::string_view where) {
  Json ours = Json::object();
  if (const std::string key = key_among(row, kTextKeys, options.text_column); !key.empty()) {
    ours[row[key].is_array() ? "messages" : "text"] = row[key];
  }
  if (options.text_column.empty() && row.contains("messages")) ours["messages"] = row["messages"];
  if (ours.empty()) return std::nullopt;
  if (row.contains("current_route")) ours["current_route"] = row["current_route"];
  return data::parse_request_row(dump_json(ours), where);
}

std::optional<std::string> route_in(const Json& value, std::string_view key, std::string_view where) {
  if (value.is_string() && trim(value.get_ref<const std::string&>()).empty()) return std::nullopt;
  if (value.is_structured() || value.is_boolean()) {
    fail(R"({}: "{}" is not a route; make it one name, or null for none)", where, excerpt(key));
  }
  return std::get<Example>(data::parse_labelled_row(dump_json(Json{{"text", "-"}, {"label", value}}), where))
      .route;
}

std::optional<Verdict> verdict_in(const Json& row) {
  const auto found = row.find("verdict");
  if (found == row.end() || !found->is_string()) return std::nullopt;
  for (const Verdict verdict : {Verdict::kRouted, Verdict::kAmbiguous, Verdict::kOutOfScope}) {
    if (found->get_ref<const std::string&>() == to_string(verdict)) return verdict;
  }
  return std::nullopt;
}

// Calls use(text, row, where) for each line that is not blank. The row has its file and line.
template <typename Use>
void for_each_line(data::LineReader& lines, const Use& use) {
  while (const std::optional<data::Line> line = lines.next()) {
    const std::string where = fmt::format("{}:{}", lines.name(), line->number);
    data::check_length(*line, where);
    if (!trim(line->text).empty()) use(line->text, Example{{}, {}, lines.name(), line->number}, where);
  }
}

void add_row(Replay& replay, Example example, const Json& row, const std::string& label_key,
             std::string_view where) {
  if (!label_key.empty()) example.route = route_in(row[label_key], label_key, where);
  replay.rows.push_back(std::move(example));
  replay.labelled.push_back(!label_key.empty());
}

void add_logged(DecisionLog& log, Example example, const Json& row, const ReadOptions& options,
                std::string_view where) {
  const std::string key = key_among(row, kChoiceKeys, options.label_column);
  if (key.empty() && (row.contains("error") || row.contains("skipped"))) {
    log.choices.emplace_back();
    return add_row(log.replay, std::move(example), row, "", where);
  }
  if (key.empty()) {
    fail(R"({}: has no "{}"; log each request's route, or null for none)", where,
         options.label_column.empty() ? "route" : excerpt(options.label_column));
  }
  std::optional<Request> request = request_in(row, options, where);
  if (std::ranges::none_of(log.choices, &std::optional<Choice>::has_value))
    log.has_texts = request.has_value();
  if (log.has_texts && !request) {
    fail(R"({}: has no "text" or "messages", though earlier rows have; give every row one)", where);
  }
  if (request) example.request = *std::move(request);
  log.choices.emplace_back(Choice{route_in(row[key], key, where), verdict_in(row)});
  const std::string label_key = key_among(row, kLabelKeys, "");
  add_row(log.replay, std::move(example), row, label_key == key ? "" : label_key, where);
}

// Gives null if the row has none. A decision's "route" is a choice, and no label.
const data::Value* label_in(const data::Value& record, const std::string& given) {
  for (const std::string_view name : given.empty() ? std::vector(kLabelKeys.begin(), kLabelKeys.end())
                                                   : std::vector<std::string_view>{given}) {
    const auto label = std::ranges::find(record.items, data::folded(name),
                                         [](const data::Value& entry) { return data::folded(entry.key); });
    if (label != record.items.end()) return label->is_text() && label->is_blank() ? nullptr : &*label;
  }
  return nullptr;
}

struct ReplayedLog {
  Replay replay;
  bool may_be_examples = false;  // it has a column of labels, and no row is an agent's
};

ReplayedLog replay_log(const std::filesystem::path& file, const ReadOptions& options) {
  data::RequestReader reader(file, {.names = options});
  Replay replay;
  bool has_label_column = !options.label_column.empty();
  bool has_skipped = false;
  for (std::size_t place = 1; std::optional<data::RequestRow> row = reader.next(); ++place) {
    if (!row->error.empty()) fail("{}", row->error);
    has_skipped |= !row->skipped.empty();
    const bool is_blank_line = !row->record.is_map() && row->request == Request("");
    if (!row->skipped.empty() || is_blank_line) continue;
    if (replay.rows.empty()) {
      for (const data::Value& entry : row->record.items)
        has_label_column |= data::heading_of(entry.key).role == data::Role::kLabel || entry.key == "name";
    }
    const data::Value* label = label_in(row->record, options.label_column);
    replay.rows.push_back({std::move(row->request),
                           label == nullptr ? std::nullopt : data::parse_route(*label, row->where),
                           row->where.substr(0, row->where.rfind(':')), row->line});
    replay.labelled.push_back(label != nullptr);
    replay.places.push_back(place);
  }
  const std::string name = reader.source().file;
  if (replay.rows.empty()) fail("{}: has no requests; write one a line", name);
  if (!options.label_column.empty() && std::ranges::count(replay.labelled, true) == 0)
    fail(R"({}: no row has "{}"; name another key of labels)", name, excerpt(options.label_column));
  return {std::move(replay), has_label_column && !has_skipped};
}

// Gives nothing if the file is not examples. Their layouts are more than a log's, such as a row for each
// route.
std::optional<Replay> replay_examples(const std::filesystem::path& file, const ReadOptions& options) {
  try {
    if (!is_data_file(file)) return std::nullopt;
    std::vector<Example> examples = read_examples({file}, options);
    if (!routing::has_outcomes(examples)) return Replay::of_labelled(std::move(examples));
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

Replay read_replay(const std::filesystem::path& file, const ReadOptions& options) {
  ReplayedLog log;
  try {
    log = replay_log(file, options);
  } catch (const Error&) {
    if (std::optional<Replay> examples = replay_examples(file, options)) return *std::move(examples);
    throw;
  }
  std::optional<Replay> examples =
      log.may_be_examples || data::is_folder(file) ? replay_examples(file, options) : std::nullopt;
  // As examples, a log that is only partly labelled would lose its other rows.
  if (!examples || (log.may_be_examples && examples->rows.size() < log.replay.rows.size()))
    return std::move(log.replay);
  if (examples->rows.size() == log.replay.rows.size()) examples->places = std::move(log.replay.places);
  return *std::move(examples);
}

DecisionLog read_decision_log(const std::filesystem::path& file, const ReadOptions& options) {
  DecisionLog log;
  if (is_data_file(file)) {
    log.file = printable(file.string());
    log.replay.rows = read_examples({file}, options);
    routing::require_labels(log.replay.rows);
    for (Example& row : log.replay.rows) log.choices.emplace_back(Choice{std::exchange(row.route, {})});
    return log;
  }
  data::LineReader lines(file);
  log.file = lines.name();
  for_each_line(lines, [&](std::string_view text, Example example, std::string_view where) {
    if (log.choices.empty() && !starts_object(trim(text))) {
      fail(
          R"({}: is neither a router nor a log; write a decision a line, such as {{"text": "...", "route": "..."}})",
          log.file);
    }
    add_logged(log, std::move(example), parse_object(text, where), options, where);
  });
  if (std::ranges::none_of(log.choices, &std::optional<Choice>::has_value)) {
    fail(R"({}: has no decisions; write one a line, such as {{"text": "...", "route": "..."}})", log.file);
  }
  return log;
}

// Safetensors starts with its header's length in eight bytes, of which the last four are zero in any router.
bool is_router_file(const std::filesystem::path& file) {
  std::error_code error;
  if (file.extension() == ".turnout") return true;
  if (!std::filesystem::is_regular_file(file, error)) return false;
  std::array<char, 9> start{};
  std::ifstream(file, std::ios::binary).read(start.data(), start.size());
  return std::string_view(start.data(), start.size()).ends_with(std::string_view("\0\0\0\0{", 5));
}

}  // namespace turnout
