#include "data/logs/request_reader.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/importers/files.h"

namespace turnout::data {
namespace {

// Adds what is new of one file to the account of its folder.
void add_source(const Source& file, Source& folder) {
  constexpr std::size_t kMaxAccountBytes = 300;
  constexpr std::size_t kMaxFolderNotes = 20;
  const auto add = [](const std::string& part, std::string& parts) {
    if (parts.size() < kMaxAccountBytes && parts.find(part) == std::string::npos)
      parts += (parts.empty() ? "" : " and ") + part;
  };
  add(file.format, folder.format);
  add(file.layout, folder.layout);
  for (const std::string& note : file.notes) {
    if (folder.notes.size() > kMaxFolderNotes) break;
    folder.notes.push_back(
        folder.notes.size() == kMaxFolderNotes
            ? "more was skipped than is listed here"
            : fmt::format("{}: {}", std::filesystem::path(file.file).filename().string(), note));
  }
}

}  // namespace

class RequestReader::File {
 public:
  File(const std::filesystem::path& path, const LogOptions& options, bool is_in_folder)
      : lines(path),
        options_(options),
        is_in_folder_(is_in_folder),
        reading_(lines.name(), options.names),
        parser_(options, reading_) {}

  // Appends rows, unless it would have to wait and may not. Returns false at the end.
  bool read(bool may_wait, std::deque<RequestRow>& rows) {
    if (!records_) {
      if (!may_wait && !lines.ready()) return true;
      records_ = open_records(lines, options_, is_in_folder_, reading_);
    }
    if (!records_) {
      // A blank line is answered at once, though it says nothing of the format.
      const std::optional<Line> blank = lines.next();
      if (blank) parser_.read({{Value::Kind::kString}, blank->number}, rows);
      return blank.has_value();
    }
    if (waiting_.empty()) {
      has_more_ = has_more_ && records_->read(may_wait, waiting_);
      if (!parser_.is_settled() && !waiting_.empty()) settle();
    }
    if (waiting_.empty()) return has_more_;
    parser_.read(std::move(waiting_.front()), rows);
    waiting_.pop_front();
    return true;
  }

  Source source() const {
    Source source = reading_.source;
    source.format = format_with(source.format, reading_.encoding, lines.is_gzip());
    source.notes = reading_.notes();
    return source;
  }

  LineReader lines;

 private:
  // Looks at the rows that have come, but waits for none.
  void settle() {
    constexpr std::size_t kSampleRows = 200;
    constexpr std::uint64_t kSampleBytes = std::uint64_t{4} << 20;
    const std::uint64_t start = lines.bytes_taken();
    for (std::size_t before = 0; has_more_ && before < waiting_.size() && waiting_.size() < kSampleRows &&
                                 lines.bytes_taken() - start < kSampleBytes;) {
      before = waiting_.size();
      has_more_ = records_->read(/*may_wait=*/false, waiting_);
    }
    parser_.settle(waiting_, records_->is_table());
  }

  const LogOptions& options_;
  bool is_in_folder_;
  FileReading reading_;
  LogRows parser_;
  std::unique_ptr<Records> records_;
  std::deque<Record> waiting_;
  bool has_more_ = true;
};

RequestReader::RequestReader(const std::filesystem::path& path, LogOptions options)
    : options_(std::move(options)), is_folder_(is_folder(path)), earlier_{printable(path.string())} {
  if (is_folder_) {
    const std::vector<std::filesystem::path> files = files_in(path);
    unread_.assign(files.begin(), files.end());
  } else {
    file_ = std::make_unique<File>(path, options_, false);
  }
}

RequestReader::~RequestReader() = default;

void RequestReader::open_next() {
  while (!file_ && !unread_.empty()) {
    const std::filesystem::path path = std::move(unread_.front());
    unread_.pop_front();
    if (const std::string_view why = why_passed_over(path); !why.empty()) {
      add_source({.file = printable(path.string()), .notes = {fmt::format("passed over: {}", why)}},
                 earlier_);
    } else {
      file_ = std::make_unique<File>(path, options_, true);
    }
  }
}

// Returns false if it would have to wait and may not.
bool RequestReader::fill(bool may_wait) {
  while (rows_.empty() && !has_ended_) {
    open_next();
    if (!is_folder_ || !file_) {
      has_ended_ = !file_ || !file_->read(may_wait, rows_);
      if (!may_wait) break;
      continue;
    }
    try {
      if (file_->read(/*may_wait=*/true, rows_)) continue;
      add_source(file_->source(), earlier_);
    } catch (const NotData& error) {
      const std::string& name = file_->lines.name();
      add_source({.file = name, .notes = {fmt::format("passed over: {}", cause_in(error.what(), name))}},
                 earlier_);
    }
    file_.reset();
  }
  return !rows_.empty() || has_ended_;
}

std::optional<RequestRow> RequestReader::next() {
  fill(/*may_wait=*/true);
  if (rows_.empty()) return std::nullopt;
  RequestRow row = std::move(rows_.front());
  rows_.pop_front();
  return row;
}

bool RequestReader::ready() {
  return fill(/*may_wait=*/false);
}

Source RequestReader::source() const {
  if (!is_folder_) return file_->source();
  Source folder = earlier_;
  if (file_) add_source(file_->source(), folder);
  return folder;
}

std::uint64_t RequestReader::size() const {
  return is_folder_ ? 0 : file_->lines.size();
}

std::uint64_t RequestReader::position() const {
  return is_folder_ ? 0 : file_->lines.position();
}

}  // namespace turnout::data
