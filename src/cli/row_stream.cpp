#include "cli/row_stream.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "cli/console.h"
#include "cli/data_flags.h"

namespace turnout::cli {
namespace {

constexpr std::size_t kBatchRows = 1024;
// Bounds memory, and the wait for output when prompts are long.
constexpr std::size_t kBatchBytes = std::size_t{256} << 10;

std::size_t bytes_of(const Request& request) {
  std::size_t bytes = 0;
  for (const Message& message : request.messages) bytes += sizeof(message) + message.content.size();
  if (!request.routes) return bytes;
  for (const RequestRoute& route : *request.routes) bytes += route.name.size() + route.description.size();
  return bytes;
}

}  // namespace

RowStream::RowStream(const Input& input, bool json_errors) : texts_(input.texts), json_errors_(json_errors) {
  if (!input.file.empty()) reader_.emplace(input.file, data::LogOptions{.names = input.reading});
}

void RowStream::answer_all(std::string_view task, const ProgressCallback& progress, const Answer& answer) {
  // A pipe has no known end, and results on a terminal are their own progress.
  const std::uint64_t total_bytes = progress && reader_ && isatty(STDOUT_FILENO) == 0 ? reader_->size() : 0;
  const auto report = [&] {
    if (total_bytes == 0) return;
    progress({task, std::min(reader_->position(), total_bytes), total_bytes, Progress::Unit::kBytes});
  };
  report();
  for (std::vector<data::RequestRow> rows = next_batch(); !rows.empty(); rows = next_batch()) {
    tell_layout();
    std::vector<data::RequestRow*> good;
    for (data::RequestRow& row : rows) {
      if (row.error.empty() && row.skipped.empty()) good.push_back(&row);
    }
    std::vector<std::string> answers = answer(good);
    std::vector<std::string> lines(rows.size());
    for (std::size_t i = 0; i < good.size(); ++i) lines[good[i] - rows.data()] = std::move(answers[i]);

    std::string output;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const bool failed = !rows[i].error.empty();
      if (failed && rows_failed_++ == 0) first_error_ = rows[i].error;
      output += failed ? error_line(rows[i]) : rows[i].skipped.empty() ? lines[i] : skipped_line(rows[i]);
      output += '\n';
    }
    write_output(output);
    rows_answered_ += rows.size();
    report();
  }
  if (reader_) write_notes(reader_->source());
}

// Before the answers, so that a wrong guess can be stopped.
void RowStream::tell_layout() {
  if (!reader_) return;
  const Source source = reader_->source();
  if (std::exchange(told_layout_, source.layout) != source.layout) write_layout(source);
}

void RowStream::fail_if_rows_failed() const {
  if (rows_failed_ == 0) return;
  fail("{} of {} failed, first at {}", rows_failed_, counted(rows_answered_, "row"), first_error_);
}

std::vector<data::RequestRow> RowStream::next_batch() {
  std::vector<data::RequestRow> rows;
  while (texts_taken_ < texts_.size() && rows.size() < kBatchRows) {
    const std::string& text = texts_[texts_taken_++];
    rows.push_back({text, fmt::format("text {}", texts_taken_), texts_taken_});
  }
  if (!rows.empty() || !reader_) return rows;

  // Only the first row is waited for: the writer may want its answer before it sends another.
  std::size_t bytes = 0;
  do {
    std::optional<data::RequestRow> row = reader_->next();
    if (!row) break;
    // Only a router of outcomes reads this, since in other logs it may mean anything.
    std::erase_if(row->record.items, [](const data::Value& entry) { return entry.key != "quality"; });
    row->record.items.shrink_to_fit();
    bytes += bytes_of(row->request);
    rows.push_back(std::move(*row));
  } while (rows.size() < kBatchRows && bytes < kBatchBytes && reader_->ready());
  return rows;
}

std::string RowStream::error_line(const data::RequestRow& row) const {
  if (!json_errors_) return "error: " + printable(row.error);
  return dump_json(OrderedJson{{"error", {{"message", printable(row.error)}, {"line", row.line}}}});
}

std::string RowStream::skipped_line(const data::RequestRow& row) const {
  if (!json_errors_) return fmt::format("skipped: {}", row.skipped);
  return dump_json(OrderedJson{{"skipped", {{"reason", row.skipped}, {"line", row.line}}}});
}

const Message* last_user_message(const Request& request) {
  const auto found = std::find_if(request.messages.rbegin(), request.messages.rend(),
                                  [](const Message& message) { return message.role == "user"; });
  return found == request.messages.rend() ? nullptr : &*found;
}

}  // namespace turnout::cli
