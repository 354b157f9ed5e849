// How a command declares its flags. CLI11 is slow to compile, so it stays behind this header.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::cli {

struct Spec {
  std::string name;   // "-o,--output", or "DATA" for an argument that has no flag
  std::string value;  // what help calls it
  std::string help;
};

// Targets outlive the parse. A bad value throws a UsageError that names its flag.
class Flags {
 public:
  using Take = std::function<void(const std::string&)>;
  enum class Count {
    kOnce,
    kRequired,
    kRepeated,  // one value each time that it is given, so that it swallows no argument after it
    kList,
    kRequiredList,
  };
  static constexpr int kNoLimit = std::numeric_limits<int>::max();

  virtual ~Flags() = default;
  virtual void add(const Spec& spec, Count count, Take take) = 0;
  virtual void add_switch(const char* name, const char* help, std::function<void()> take) = 0;

  void value(const Spec& spec, Take take) { add(spec, Count::kOnce, std::move(take)); }
  void each(const Spec& spec, Take take) { add(spec, Count::kRepeated, std::move(take)); }
  // These refuse an empty value: it is most often an unset shell variable, not a wish for the default.
  void string(const Spec& spec, std::string& target);
  void required(const Spec& spec, std::string& target);
  void repeatable(const Spec& spec, std::vector<std::string>& target);
  // Takes all the remaining arguments that have no flag.
  void list(const Spec& spec, std::vector<std::string>& target, Count count = Count::kList) {
    add(spec, count, [&target](const std::string& text) { target.push_back(text); });
  }

  void switch_on(const char* name, bool& target, const char* help);
  void switch_off(const char* name, bool& target, const char* help);
  // The spec's value is "first|second", and `first` is the default.
  void choice(const Spec& spec, const std::function<void()>& choose_second);

  template <typename Target>
  void number(const Spec& spec, Target& target, int min, int max = kNoLimit) {
    value(spec, [&target, name = spec.name, min, max](const std::string& text) {
      target = whole_number(name, text, min, max);
    });
  }
  static bool is_second(const std::string& name, const std::string& text, std::string_view choices);
  static int whole_number(const std::string& name, const std::string& text, int min, int max = kNoLimit);
};

}  // namespace turnout::cli
