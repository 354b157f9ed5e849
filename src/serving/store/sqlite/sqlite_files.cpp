#include "serving/store/sqlite/sqlite_files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "base/fail.h"
#include "serving/store/sqlite/sqlite_schema.h"
#include "serving/store/store.h"

namespace turnout::serving {

namespace fs = std::filesystem;

namespace sqlite {
namespace {

// Follows symbolic links, even if the last one leads to a file that is yet to be made.
fs::path followed(fs::path name) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMaxLinks && fs::is_symlink(name, error); ++links)
    name = name.parent_path() / fs::read_symlink(name, error);
  return name;
}

}  // namespace

FileDescriptor open_file(const std::string& path, int flags) {
  return FileDescriptor(open(path.c_str(), flags | O_CLOEXEC, 0600));
}

StoreFiles::StoreFiles(const fs::path& name)
    : changes(followed(name)),
      decisions(changes + "-decisions"),
      pins(changes + "-pins"),
      spare(changes + "-spare"),
      lock(changes + "-lock"),
      blob_prefix(changes + "-blob-") {
  // Earlier releases kept the decisions beside a link.
  std::error_code error;
  if (std::string beside = name.string() + "-decisions"; fs::exists(beside, error))
    decisions = std::move(beside);
}

void StoreFiles::refuse_foreign() const {
  refuse_foreign_file(changes, kChangesSchema);
  refuse_foreign_file(decisions, kDecisionsSchema);
  refuse_foreign_file(pins, kPinsSchema);
  // SQLite finds a file's write-ahead log by its name, and so would miss the last changes.
  std::error_code error;
  if (const auto names = fs::hard_link_count(changes, error);
      !error && names > 1 && !fs::exists(lock, error)) {
    fail<StoreError>("{}: is a hard link to another store; use that one's name, or make a copy with `cp`",
                     changes);
  }
}

// A lock on the database itself holds under every name that it has. Earlier releases know only the other one.
StoreLock::StoreLock(const StoreFiles& files, Use use) {
  for (const std::string& file : {files.changes, files.lock}) {
    const FileDescriptor& held =
        held_.emplace_back(open_file(file, use == Use::kWriting ? O_RDWR | O_CREAT : O_RDONLY));
    if (!held && use == Use::kReading && errno == ENOENT) continue;
    if (!held) {
      fail<StoreError>("{}: cannot be opened ({}); keep the store in a folder that can be written",
                       files.changes, system_error_text());
    }
    if (flock(held.get(), LOCK_EX | LOCK_NB) != 0) {
      fail<StoreError>("{}: is in use by another process; stop that one, or give this one a store of its own",
                       files.changes);
    }
  }
}

}  // namespace sqlite

// The changes go last, so that a move that is cut short is taken up again.
void move_sqlite_store(const fs::path& from, const fs::path& to) {
  const sqlite::StoreFiles files(from);
  files.refuse_foreign();
  const sqlite::StoreLock lock(files, sqlite::StoreLock::Use::kReading);
  std::error_code error;
  if (fs::exists(fs::symlink_status(to, error)))
    fail<StoreError>("{}: already exists; move it away, or name the store to use", to.string());
  const std::string name = from.filename();
  std::vector<std::string> ends;
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(from).parent_path(), error)) {
    if (const std::string other = entry.path().filename(); other.starts_with(name + "-blob-"))
      ends.push_back(other.substr(name.size()));
  }
  ends.insert(ends.end(), {"-decisions-shm", "-decisions-wal", "-decisions", "-pins-shm", "-pins-wal",
                           "-pins", "-spare", "-lock", "-shm", "-wal", ""});
  for (const std::string& end : ends) {
    fs::rename(from.string() + end, to.string() + end, error);
    if (error && (end.empty() || error != std::errc::no_such_file_or_directory)) {
      fail<StoreError>("{}{}: cannot be renamed ({}); check that its folder can be written", from.string(),
                       end, error.message());
    }
  }
}

}  // namespace turnout::serving
