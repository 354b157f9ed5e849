#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>

namespace turnout::sqlite {

// An open file, or -1 with errno set. One that it creates is for its owner alone.
class Descriptor {
 public:
  Descriptor(const std::string& path, int flags) : number_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace turnout::sqlite
