#include "cli/flags.h"

#include "base/fail.h"
#include "base/number.h"
#include "base/utf8.h"

namespace turnout::cli {
namespace {

std::string filled(std::string_view name, const std::string& value) {
  if (value.empty()) fail<UsageError>("{}: is empty; give it a value", name);
  return value;
}

Flags::Take assign(const Spec& spec, std::string& target) {
  return [&target, name = spec.name](const std::string& text) { target = filled(name, text); };
}

}  // namespace

void Flags::string(const Spec& spec, std::string& target) {
  value(spec, assign(spec, target));
}

void Flags::required(const Spec& spec, std::string& target) {
  add(spec, Count::kRequired, assign(spec, target));
}

void Flags::repeatable(const Spec& spec, std::vector<std::string>& target) {
  each(spec, [&target, name = spec.name](const std::string& text) { target.push_back(filled(name, text)); });
}

void Flags::switch_on(const char* name, bool& target, const char* help) {
  add_switch(name, help, [&target] { target = true; });
}

void Flags::switch_off(const char* name, bool& target, const char* help) {
  add_switch(name, help, [&target] { target = false; });
}

void Flags::choice(const Spec& spec, const std::function<void()>& choose_second) {
  value(spec, [spec, choose_second](const std::string& text) {
    if (is_second(spec.name, text, spec.value)) choose_second();
  });
}

bool Flags::is_second(const std::string& name, const std::string& text, std::string_view choices) {
  const std::vector<std::string_view> both = split(choices, '|');
  if (text != both[0] && text != both[1])
    fail<UsageError>("{}: cannot be '{}'; give {} or {}", name, excerpt(text), both[0], both[1]);
  return text == both[1];
}

int Flags::whole_number(const std::string& name, const std::string& text, int min, int max) {
  const std::optional<int> number = to_number<int>(text);
  if (!number || *number < min || *number > max) {
    fail<UsageError>("{}: cannot be '{}'; give a whole number from {} {}", name, excerpt(text), min,
                     max == kNoLimit ? "up" : fmt::format("to {}", max));
  }
  return *number;
}

}  // namespace turnout::cli
