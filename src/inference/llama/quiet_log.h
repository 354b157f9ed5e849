#pragma once

#include <string>

namespace turnout::inference::llama {

// While one lives, what llama.cpp logs on this thread is kept from its logger. A program that uses llama.cpp
// itself still gets the rest.
class QuietLog {
 public:
  QuietLog();
  ~QuietLog();
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;

  // The first error that was logged, fit for a message.
  std::string error() const;

 private:
  std::string first_error_;
  std::string* outer_;
};

}  // namespace turnout::inference::llama
