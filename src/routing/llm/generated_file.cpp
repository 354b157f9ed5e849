#include "routing/llm/generated_file.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/fail.h"
#include "base/file.h"
#include "base/json.h"
#include "base/utf8.h"

namespace turnout::routing {
namespace {

// The fields that every row starts with, so that even a torn one can be recognised.
OrderedJson provenance_fields(Purpose split) {
  return {{"source", "model-written"},
          {"generator", "turnout"},
          {"split", split == Purpose::kTest ? "test" : "train"}};
}

bool is_torn_row(std::string_view line, Purpose split) {
  std::string start = dump_json(provenance_fields(split));
  start.back() = ',';
  return line.starts_with(start) || start.starts_with(line);
}

std::FILE* open_to_append(const std::filesystem::path& path, const std::string& name) {
  // Opening a pipe would block, and neither it nor a device can be read back.
  std::error_code unreadable;
  if (const auto status = std::filesystem::status(path, unreadable);
      exists(status) && !is_regular_file(status))
    fail("{}: is not a regular file; name one", name);
  std::FILE* file = std::fopen(path.c_str(), "ae");
  if (file == nullptr) fail("{}: cannot write: {}; check the path", name, system_error_text());
  return file;
}

}  // namespace

GeneratedFile::GeneratedFile(const std::filesystem::path& path, Purpose split)
    : name_(printable(path.string())), split_(split), file_(open_to_append(path, name_), &std::fclose) {
  // Some file systems have no locks, which is no reason to refuse.
  if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail("{}: is already being written; wait for that run, or name another file", name_);
  read_rows(path);
}

void GeneratedFile::read_rows(const std::filesystem::path& path) {
  const std::string contents = read_file(path);
  for (std::size_t start = 0, number = 1; start < contents.size(); ++number) {
    const std::size_t end = std::min(contents.find('\n', start), contents.size());
    const std::string_view line = std::string_view(contents).substr(start, end - start);
    const bool is_unfinished = end == contents.size();
    if (trim(line).empty() || take_row(line)) {
      if (is_unfinished) write("\n");
    } else if (!is_unfinished || !is_torn_row(line, split_)) {
      fail(
          "{}:{}: is not a {} example that `turnout generate` wrote, so the file is left alone; name another",
          name_, number, split_ == Purpose::kTest ? "test" : "training");
    } else if (ftruncate(fileno(file_.get()), static_cast<off_t>(start)) != 0) {
      fail("{}: cannot drop its unfinished last row: {}; remove that row", name_, system_error_text());
    }
    start = end + 1;
  }
}

bool GeneratedFile::take_row(std::string_view line) {
  Json row;
  try {
    row = parse_json(line, name_);
  } catch (const Error&) {
    return false;
  }
  if (!row.is_object() || !row["label"].is_string() || !row["text"].is_string()) return false;
  const OrderedJson expected = provenance_fields(split_);
  for (const auto& item : expected.items()) {
    if (row[item.key()] != item.value().get<std::string>()) return false;
  }
  texts_[row["label"]].push_back(row["text"]);
  return true;
}

void GeneratedFile::append(const std::string& route, std::span<const std::string> texts,
                           const std::string& model) {
  OrderedJson row = provenance_fields(split_);
  row["model"] = model;
  row["label"] = route;
  std::string rows;
  for (const std::string& text : texts) {
    row["text"] = text;
    rows += dump_json(row) + '\n';
    texts_[route].push_back(text);
  }
  write(rows);
}

std::span<const std::string> GeneratedFile::texts_of(const std::string& route) const {
  const auto found = texts_.find(route);
  return found == texts_.end() ? std::span<const std::string>() : found->second;
}

void GeneratedFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() ||
      std::fflush(file_.get()) != 0)
    fail("{}: cannot write: {}; make room, and run again to go on", name_, system_error_text());
}

}  // namespace turnout::routing
