#pragma once

#include <string>
#include <string_view>

namespace turnout::inline base {

// A shared library that is loaded when it is needed, and then stays. Linking libcurl and libpq, with the
// thirty libraries behind them, would cost every process more time than loading a router does.
class LazyLibrary {
 public:
  // Looks where the system does, and then in `folder`. `purpose` ends the sentence "it is needed for".
  LazyLibrary(std::string_view name, int version, std::string_view folder, std::string_view purpose);

  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  std::string file_;
  void* handle_;
};

// A function of the library, with the type that its header declares.
#define TURNOUT_FIND(library, function) (library).find<decltype(function)>(#function)

}  // namespace turnout::inline base
