// Each line is a checksum, a space, and a JSON array of router, number, time, key and change.
#include "serving/store/sqlite/spare_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "serving/store/encoding.h"
#include "serving/store/sqlite/sqlite_files.h"

namespace turnout::serving::sqlite {
namespace {

constexpr std::size_t kFileBytes = 64 << 10;
constexpr std::size_t kChecksumBytes = 17;

std::string line_of(std::string_view json) {
  return fmt::format("{:016x} {}\n", fast_hash(json), json);
}

}  // namespace

// A crash may have cut the last line, which was then never acknowledged.
SpareFile::SpareFile(std::string file) : file_(std::move(file)) {
  std::error_code error;
  if (!std::filesystem::exists(file_, error)) return;
  const std::string bytes = read_file(file_);
  is_reserved_ = bytes.size() >= kFileBytes;
  for (std::size_t end = 0; (end = bytes.find('\n', used_ + kChecksumBytes)) != std::string::npos;
       used_ = end + 1) {
    const std::string json = bytes.substr(used_ + kChecksumBytes, end - used_ - kChecksumBytes);
    if (bytes.compare(used_, end + 1 - used_, line_of(json)) != 0) break;
    const Json fields = Json::parse(json);
    lines_.push_back(
        {fields.at(0).get<std::string>(),
         {fields.at(1).get<std::int64_t>(), fields.at(2).get<std::int64_t>(), fields.at(3).get<std::string>(),
          false, decode_change(fields.at(4).get<std::string>())}});
  }
}

bool SpareFile::add(const std::string& router, const Entry& entry) {
  const std::string line =
      line_of(dump_json(Json::array({router, entry.number, entry.time, entry.key, encode(entry.change)})));
  if (used_ + line.size() > kFileBytes || !write(line, used_)) return false;
  used_ += line.size();
  lines_.push_back({router, entry});
  return true;
}

bool SpareFile::reset() {
  lines_.clear();
  if (used_ == 0 && is_reserved_) return true;
  if (!write(std::string(kFileBytes, '\0'), 0)) return false;
  used_ = 0;
  is_reserved_ = true;
  return true;
}

bool SpareFile::write(std::string_view bytes, std::size_t at) const {
  const FileDescriptor file = open_file(file_, O_WRONLY | O_CREAT);
  return file &&
         pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(at)) == std::ssize(bytes) &&
         fdatasync(file.get()) == 0;
}

}  // namespace turnout::serving::sqlite
