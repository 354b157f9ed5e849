#pragma once

#include <span>

#include "serving/store/records.h"

namespace turnout::serving::sqlite {

// Entries that met a full disk. The file is filled with zeros while there is room, and then only written
// over, which takes no more. Not thread-safe.
class SpareFile {
 public:
  struct Line {
    std::string router;
    Entry entry;
  };

  // Reads what it has, and writes nothing.
  explicit SpareFile(std::string file);

  std::span<const Line> lines() const { return lines_; }
  // Durable if it returns true.
  bool add(const std::string& router, const Entry& entry);
  // Empties it, and sets its room aside if that is not done yet. False if it cannot.
  bool reset();

 private:
  bool write(std::string_view bytes, std::size_t at) const;

  std::string file_;
  std::vector<Line> lines_;
  std::size_t used_ = 0;  // bytes
  bool is_reserved_ = false;
};

}  // namespace turnout::serving::sqlite
