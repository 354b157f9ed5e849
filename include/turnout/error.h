#pragma once

#include <stdexcept>

namespace turnout {

// Bad input or a failed operation. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An option or setting that is wrong whatever the data: an unknown method, a negative limit.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace turnout
