// The files of a SQLite store, which docs/architecture.md describes, and the lock on them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/file.h"

namespace turnout::serving::sqlite {

// Takes the flags of open(). A file that it creates is for its owner alone. If it fails, errno says why.
FileDescriptor open_file(const std::string& path, int flags);

// They are named after the target of any symbolic link, so that every name of a store finds the same files.
struct StoreFiles {
  explicit StoreFiles(const std::filesystem::path& name);

  // Throws, having written nothing, if one of them is another program's.
  void refuse_foreign() const;

  std::string changes;
  std::string decisions;
  std::string pins;
  std::string spare;
  std::string lock;
  std::string blob_prefix;  // which a blob's version follows
};

// Keeps other processes out of a store. The system releases it when the process ends, however it ends.
class StoreLock {
 public:
  enum class Use { kWriting, kReading };  // reading creates no file

  StoreLock(const StoreFiles& files, Use use);

 private:
  std::vector<FileDescriptor> held_;
};

}  // namespace turnout::serving::sqlite
