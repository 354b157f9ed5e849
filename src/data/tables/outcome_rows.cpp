#include "data/tables/outcome_rows.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/syntax/csv.h"
#include "data/tables/labelled_rows.h"
#include "data/tables/names.h"
#include "data/tables/table_layout.h"

namespace turnout::data {
namespace {

using Words = std::span<const std::string_view>;
using namespace std::string_view_literals;

// As heading_key() writes them, the likeliest first. outcome_columns_advice() lists them.
constexpr std::array kModelKeys{"model"sv, "modelname"sv, "llm"sv};
constexpr std::array kScoreKeys{"score"sv,  "pass"sv,  "passed"sv,  "success"sv,  "correct"sv,
                                "thumbs"sv, "thumb"sv, "outcome"sv, "feedback"sv, "rating"sv};
constexpr std::array kCostKeys{"cost"sv, "costusd"sv, "totalcost"sv, "responsecost"sv, "spend"sv};
constexpr std::array kChanceKeys{"probability"sv, "propensity"sv};

constexpr std::array kGoodWords{"true"sv, "pass"sv, "passed"sv, "up"sv, "thumbsup"sv, "yes"sv, "good"sv};
constexpr std::array kBadWords{"false"sv, "fail"sv, "failed"sv, "down"sv, "thumbsdown"sv, "no"sv, "bad"sv};

const Value* entry_for(const Value& row, Words keys) {
  const Value* found = nullptr;
  for (const Value& entry : row.items) {
    const auto key = std::ranges::find(keys, heading_key(entry.key));
    if (key == keys.end()) continue;
    found = &entry;
    keys = keys.first(key - keys.begin());
  }
  return found;
}

const Value* filled_entry_for(const Value& row, Words keys) {
  const Value* entry = entry_for(row, keys);
  return entry == nullptr || entry->is_blank() ? nullptr : entry;
}

// Spreadsheets write "$0.02" and "0,02".
std::optional<double> number_in(const Value& entry) {
  if (!entry.is_scalar()) return std::nullopt;
  std::string text(trim(entry.text));
  if (text.starts_with('$')) text.erase(0, 1);
  const std::size_t comma = text.find(',');
  const bool may_part_thousands = text.size() - comma == 4 && !text.starts_with('0');
  if (comma != std::string::npos && !may_part_thousands) text[comma] = '.';
  return parse_number(text);
}

[[noreturn]] void refuse_entry(const Value& entry, std::string_view what, std::string_view where,
                               std::string_view wanted) {
  fail("{}: {} is {}; make it {}", where, what,
       entry.is_scalar() ? fmt::format("'{}'", excerpt(entry.text)) : describe(entry), wanted);
}

double score_in(const Value& entry, std::string_view model, std::string_view where) {
  if (const std::optional<double> number = number_in(entry)) {
    if (*number >= 0 && *number <= 1) return *number;
    if (*number == -1 && heading_key(entry.key).starts_with("thumb")) return 0;
  } else if (entry.is_scalar()) {
    const std::string word = heading_key(entry.text);
    if (std::ranges::count(kGoodWords, word) > 0 || word.starts_with("\U0001F44D")) return 1;
    if (std::ranges::count(kBadWords, word) > 0 || word.starts_with("\U0001F44E")) return 0;
  }
  refuse_entry(entry, fmt::format("the score of '{}'", excerpt(model)), where,
               "a number from 0 to 1, pass or fail, or up or down");
}

std::optional<double> cost_in(const Value* entry, std::string_view model, std::string_view where) {
  if (entry == nullptr) return std::nullopt;
  const std::optional<double> cost = number_in(*entry);
  if (cost.value_or(-1) < 0)
    refuse_entry(*entry, fmt::format("the cost of '{}'", excerpt(model)), where, "a number, 0 or more");
  return cost;
}

const Value* map_by_model(const Value& row, std::string_view key, std::string_view where) {
  const Value* map = row.filled(key);
  if (map != nullptr && !map->is_map())
    refuse_entry(*map, fmt::format(R"("{}")", key), where,
                 R"(a number for each model, as in {"a": 1, "b": 0})");
  return map;
}

std::vector<ModelOutcome> outcomes_of_all(const Value& row, std::string_view where) {
  const Value* scores = map_by_model(row, "scores", where);
  const Value* costs = map_by_model(row, "costs", where);
  std::vector<ModelOutcome> outcomes;
  if (scores == nullptr) return outcomes;
  for (const Value& entry : scores->items) {
    if (entry.is_blank()) continue;
    const std::string model(trim(entry.key));
    if (model.empty()) fail(R"({}: a model in "scores" has no name; give it one)", where);
    if (std::ranges::count(outcomes, model, &ModelOutcome::model) > 0)
      fail(R"({}: "scores" has '{}' twice; keep one)", where, excerpt(model));
    outcomes.push_back({model, score_in(entry, model, where),
                        cost_in(costs == nullptr ? nullptr : costs->filled(entry.key), model, where)});
  }
  return outcomes;
}

std::vector<ModelOutcome> outcome_of_call(const Value& row, std::string_view where) {
  const Value* score = filled_entry_for(row, kScoreKeys);
  if (score == nullptr) return {};
  const Value* name = filled_entry_for(row, kModelKeys);
  if (name == nullptr) fail("{}: has a score and no model; name the model, or remove the row", where);
  if (!name->is_scalar()) refuse_entry(*name, "the model", where, "its name");
  const std::string model(trim(scalar_text(*name)));
  ModelOutcome outcome{model, score_in(*score, model, where),
                       cost_in(filled_entry_for(row, kCostKeys), model, where)};
  if (const Value* chance = filled_entry_for(row, kChanceKeys)) {
    outcome.probability = number_in(*chance);
    if (outcome.probability.value_or(0) <= 0 || outcome.probability > 1.0)
      refuse_entry(*chance, "the probability", where, "the chance of that pick, above 0 and at most 1");
  }
  return {outcome};
}

// A cell may hold JSON, and a column such as "scores.gpt-4" is one entry of a map, as pandas writes it.
void add_outcome_cell(const std::string& name, std::string text, std::string_view where, Value& row) {
  const std::size_t dot = name.find('.');
  const std::string word = heading_key(name.substr(0, dot));
  const bool is_by_model = word == "scores" || word == "costs";
  Value cell{text.empty() ? Value::Kind::kNull : Value::Kind::kString, std::move(text)};
  if (is_by_model && dot != std::string::npos) {
    auto map = std::ranges::find(row.items, word, &Value::key);
    if (map == row.items.end()) map = row.items.insert(map, {.kind = Value::Kind::kMap, .key = word});
    map->items.emplace_back(std::move(cell)).key = name.substr(dot + 1);
    return;
  }
  const bool is_ours = is_by_model || word == "messages";
  if (is_ours && (cell.text.starts_with('{') || cell.text.starts_with('[')))
    cell = parse_json_value(cell.text, where);
  row.items.emplace_back(std::move(cell)).key = is_ours ? word : name;
}

Value row_as_map(const DataTable::Row& header, const DataTable::Row& row, std::string_view where) {
  Value map{Value::Kind::kMap, "", row.line};
  for (std::size_t column = 0; column < header.cells.size(); ++column)
    add_outcome_cell(cell_text(header[column]), cell_text(row[column]), where, map);
  return map;
}

}  // namespace

bool holds_outcomes(const Value& row, const ReadOptions& options) {
  if (!row.is_map() || !options.label_column.empty() || row.find("label") != nullptr) return false;
  const bool is_by_model = row.find("scores") != nullptr;
  if ((!is_by_model && entry_for(row, kModelKeys) == nullptr) || !has_text_key(row, options)) return false;
  const bool has_score = has_score_key(row);
  const bool has_cost = is_by_model ? row.find("costs") != nullptr : entry_for(row, kCostKeys) != nullptr;
  // A log may also have a route or a category, and labelled rows a model and its score.
  const auto is_label = [](const Value& entry) { return heading_of(entry.key).role == Role::kLabel; };
  return std::ranges::any_of(row.items, is_label) ? has_score && has_cost : has_score || has_cost;
}

std::vector<ModelOutcome> parse_outcomes(const Value& row, std::string_view where) {
  return row.get("scores") != nullptr ? outcomes_of_all(row, where) : outcome_of_call(row, where);
}

bool has_score_key(const Value& row) {
  return row.find("scores") != nullptr || entry_for(row, kScoreKeys) != nullptr;
}

bool may_name_a_model(std::string_view heading) {
  constexpr std::array kWords{"model"sv, "llm"sv, "deployment"sv, "engine"sv};
  const std::string key = heading_key(heading);
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return key.starts_with(word) || key.ends_with(word); });
}

std::string outcome_columns_advice() {
  return "in a log of LLM calls, name the model's column model, model_name or llm, the score's score, pass, "
         "passed, success, correct, thumb, thumbs, outcome, feedback or rating, and the cost's cost, "
         "cost_usd, total_cost, response_cost or spend";
}

std::optional<std::size_t> find_outcome_header(const DataTable& table, const ReadOptions& options) {
  for (std::size_t i = 0; i < std::min(table.rows.size(), kHeaderRows); ++i) {
    const DataTable::Row& row = table.rows[i];
    if (std::ranges::any_of(row.cells,
                            [](const std::string& cell) { return ascii_lowercase(cell) == "label"; }))
      break;
    if (holds_outcomes(row_as_map(row, {}, ""), options)) return i;
  }
  return std::nullopt;
}

void read_outcome_table(const DataTable& table, std::size_t header, FileReading& reading) {
  for (const std::size_t line : table.error_lines) reading.note(kCellErrorNote, line);
  const DataTable::Row& names = table.rows[header];
  RowReader rows(reading);
  for (const DataTable::Row& row : std::span(table.rows).subspan(header + 1)) {
    const std::string where = reading.where(row.line);
    const auto extra = std::span(row.cells).subspan(std::min(names.cells.size(), row.cells.size()));
    if (table.sheet.empty() && !std::ranges::all_of(extra, &std::string::empty)) {
      fail("{}: has {} cells, and the header has {}; put a text that has the separator in quotes", where,
           row.cells.size(), names.cells.size());
    }
    if (row.cells == names.cells) {
      reading.note("skipped a copy of the header", row.line);
    } else {
      rows.read(row_as_map(names, row, where));
    }
  }
}

}  // namespace turnout::data
