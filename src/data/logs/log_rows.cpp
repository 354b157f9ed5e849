#include "data/logs/log_rows.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/logs/transcripts.h"
#include "data/tables/names.h"
#include "data/tables/row.h"

namespace turnout::data {
namespace {

bool is_own(const TextPlace& place) {
  return place.keys.size() == 1 && (place.keys[0] == "text" || place.keys[0] == "messages");
}

// The names of the likeliest places. A text and the messages beside it are one.
std::vector<std::string> rivals_among(const std::vector<TextPlace>& places) {
  std::vector<std::string> names;
  const auto best = std::ranges::min_element(places, {}, &TextPlace::rank);
  for (const TextPlace& place : places) {
    if (place.rank == best->rank && (names.empty() || !is_own(place))) names.push_back(place.name());
  }
  return names;
}

std::string doubt_among(const std::vector<std::string>& rivals) {
  return fmt::format("{} could each be the text; choose one with --text-column", quoted_list(rivals));
}

// Messages are used in place of a text, unless there are none.
const Value* own_entry(const Value& row) {
  const Value* text = row.find("text");
  const Value* messages = row.get("messages");
  const bool has_messages = messages != nullptr && !messages->is_text() && !messages->is_blank();
  return has_messages || text == nullptr ? messages : text;
}

using Found = LogRows::Found;

Found find_at(const Value& row, const TextPlace& place) {
  Found found{nullptr, &row};
  for (const std::string& key : place.keys)
    found = {found.entry, found.entry == nullptr ? nullptr : found.entry->find(key)};
  return found;
}

// A gateway logs the bodies of several protocols, so the key inside a body may differ from row to row.
Found find_inside(const Value& body, std::string_view where) {
  const std::vector<TextPlace> places = text_places(body);
  if (places.empty()) return {};
  if (const std::vector<std::string> rivals = rivals_among(places); rivals.size() > 1)
    fail("{}: {}", where, doubt_among(rivals));
  return find_at(body, *std::ranges::min_element(places, {}, &TextPlace::rank));
}

Found find_request(const Value& row, const TextPlace& place, std::string_view where) {
  const Found found = find_at(row, place);
  if (found.entry != nullptr && found.entry->is_map() && !holds_turns(*found.entry)) {
    const Found inner = find_inside(*found.entry, where);
    return inner.entry != nullptr ? inner : found;
  }
  return found.entry == nullptr && found.holder != nullptr && found.holder != &row
             ? find_inside(*found.holder, where)
             : found;
}

}  // namespace

void LogRows::choose_place(const std::deque<Record>& sample) {
  const std::string& given = options_.names.text_column;
  std::set<std::string> all;
  std::vector<std::string> rivals;  // in one row
  TextPlace best;
  for (const Record& record : sample) {
    place_ = named_place(record.value, given);
    is_named_ = !place_.keys.empty();
    if (is_named_) return;
    const std::vector<TextPlace> places = text_places(record.value);
    for (const TextPlace& place : places) {
      all.insert(is_own(place) ? "text" : place.name());
      if (!best.keys.empty() && place.rank >= best.rank) continue;
      best = place;
      rivals = rivals_among(places);
    }
  }
  const bool may_guess = given.empty() || (options_.may_lack_names && all.size() == 1);
  if (best.keys.empty() || !may_guess) return;
  if (rivals.size() > 1) {
    doubt_ = doubt_among(rivals);
    return;
  }
  place_ = best;
  if (!given.empty())
    reading_.note(fmt::format("has no '{}', so '{}' was read", excerpt(given), excerpt(best.name())));
  all.erase(is_own(best) ? "text" : best.name());
  if (best.rank == 0 || all.empty()) return;
  reading_.note(fmt::format("took '{}' for the text; if it is '{}', give --text-column", excerpt(best.name()),
                            excerpt(*all.begin())));
}

void LogRows::settle(std::deque<Record>& sample, bool is_table) {
  const std::string& given = options_.names.text_column;
  for (Record& record : sample) unpack_bodies(record.value, given);
  choose_place(sample);
  const auto good = std::ranges::find_if(sample, [](const Record& record) { return record.error.empty(); });
  if (is_table && place_.keys.empty() && good != sample.end()) {
    const std::string& file = reading_.source.file;
    if (!doubt_.empty()) fail("{}: {}", file, doubt_);
    if (given.empty())
      fail("{}: cannot tell the texts among {}; name their column with --text-column", file,
           list_keys(good->value));
    fail<UsageError>("--text-column: {} has no column '{}' (it has {}); check its spelling", file,
                     excerpt(given), list_keys(good->value));
  }
  if (place_.keys.empty()) return;
  chat_ = ChatRows(sample);
  const std::string chat = chat_.describe_columns();
  if (is_table || !is_own(place_) || !chat.empty())
    reading_.source.layout = fmt::format("text in '{}'{}", excerpt(place_.name()), chat);
}

// A request's messages are one request. An export's turns were each one, in their time.
std::vector<Request> LogRows::conversation_in(const Value& turns, const Value& holder,
                                              std::string_view where) const {
  const bool is_export = turns.is_map() || has_log_role(turns.key, LogRole::kTranscript);
  std::vector<Message> messages;
  if (is_export) {
    messages = parse_transcript(turns, holder, where);
  } else {
    try {
      return {Request(parse_messages(turns, where))};
    } catch (const Error&) {
      // Our own shape has one account of its faults.
      const bool is_ours =
          std::ranges::any_of(turns.items, [](const Value& turn) { return turn.text_of("role") == "user"; });
      if (!holds_turns(turns) || (is_ours && turns.key == "messages")) throw;
      messages = parse_transcript(turns, holder, where);
      if (is_ours) return {Request(std::move(messages))};
    }
  }
  std::vector<Request> requests;
  for (std::size_t end = messages.size(); end > 0; --end) {
    if (messages[end - 1].role != "user") continue;
    if (!options_.takes_each_turn) {
      messages.resize(end);
      return {Request(std::move(messages))};
    }
    Request& request = requests.emplace_back();
    for (std::size_t i = end - std::min(end, kKeptMessages); i < end; ++i)
      request.messages.push_back(shortened(messages[i]));
  }
  std::ranges::reverse(requests);
  return requests;
}

LogRows::Found LogRows::find_text(const Value& record, std::string_view where) const {
  const std::string& given = options_.names.text_column;
  const bool has_place = !place_.keys.empty();
  const bool wants_own = has_place ? !is_named_ && is_own(place_) : given.empty();
  if (has_place && !wants_own) {
    if (const Found found = find_request(record, place_, where); found.entry != nullptr) return found;
  }
  // Our own keys are read on any row, unless the user has named another.
  if (wants_own || (has_place && !is_named_)) {
    if (const Value* own = own_entry(record)) return {&record, own};
  }
  if (!doubt_.empty()) fail("{}: {}", where, doubt_);
  fail(R"({}: no "{}" (the row has {}); {})", where,
       wants_own ? R"(text" or "messages)" : excerpt(has_place ? place_.name() : given), list_keys(record),
       has_place ? "add or rename a field" : "name its key with --text-column");
}

std::vector<Request> LogRows::requests_in(Value& record, RequestRow& row) {
  const std::string& where = row.where;
  if (record.is_text()) return {std::move(record.text)};
  if (record.is_list() && holds_turns(record)) return conversation_in(record, record, where);
  if (!record.is_map())
    fail(R"({}: {} is not a row; write a text, or {{"text": "..."}})", where, describe(record));

  unpack_bodies(record, options_.names.text_column);
  const Found found = find_text(record, where);
  const Value& entry = *found.entry;
  if (entry.is_null() && record.find("verdict") != nullptr) {
    row.skipped = "a decision whose text was not kept";
    return {};
  }
  std::vector<Request> requests;
  if (entry.is_list() || holds_turns(entry) || (entry.key == "messages" && !entry.is_text())) {
    if (entry.key != "messages" && !holds_turns(entry))
      fail(R"({}: "{}" is a list; make it a string)", where, excerpt(entry.key));
    requests = conversation_in(entry, *found.holder, where);
  } else if (!entry.is_text() || (entry.key == "messages" && reading_.source.layout.empty())) {
    if (entry.key == "messages") parse_messages(entry, where);  // which says what it should be
    fail(R"({}: "{}" is {}; make it a string)", where, excerpt(entry.key), describe(entry));
  } else if (Request request(entry.text); chat_.take(record, where, request)) {
    requests.push_back(std::move(request));
  }
  for (Request& request : requests) parse_request_keys(*found.holder, where, request);
  return requests;
}

void LogRows::read(Record record, std::deque<RequestRow>& rows) {
  RequestRow row{{}, reading_.where(record.line), record.line, std::move(record.error)};
  if (record.item > 0) row.where += fmt::format(", row {}", record.item);
  std::vector<Request> requests;
  try {
    if (row.error.empty()) requests = requests_in(record.value, row);
  } catch (const Error& error) {
    row.error = error.what();
  }
  if (row.error.empty() && requests.empty()) {
    if (row.skipped.empty()) row.skipped = "not the customer's";
    reading_.note(fmt::format("skipped a row that is {}", row.skipped), row.line);
  }
  for (std::size_t i = 0; i + 1 < requests.size(); ++i)
    rows.push_back({std::move(requests[i]), row.where, row.line});
  if (!requests.empty()) row.request = std::move(requests.back());
  if (record.value.is_map()) row.record = std::move(record.value);
  rows.push_back(std::move(row));
}

}  // namespace turnout::data
