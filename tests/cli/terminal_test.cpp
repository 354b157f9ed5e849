#include <array>
#include <cstdlib>

#include "cli/program.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::HasSubstr;

class Terminal : public Program {
 protected:
  // What the program shows on a terminal.
  std::string shown(Strings arguments) {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0 || unlockpt(terminal) != 0) throw std::runtime_error("cannot open a terminal");
    const auto opened = [&] { return open(ptsname(terminal), O_RDWR | O_NOCTTY | O_CLOEXEC); };
    arguments.insert(arguments.begin(), {TURNOUT_PROGRAM, "--quiet"});
    const pid_t process = start(arguments, opened(), opened(), opened());
    std::string text;
    std::array<char, 4096> bytes{};
    for (ssize_t count = 0; (count = read(terminal, bytes.data(), bytes.size())) > 0;)
      text.append(bytes.data(), count);
    close(terminal);
    EXPECT_EQ(wait_for(process), 0) << text;
    return text;
  }
};

TEST_F(Terminal, GetsNoControlCharacterOfARoutesName) {
  std::string rows = training_rows();
  for (std::size_t at = 0; (at = rows.find("digits", at)) != std::string::npos; ++at)
    rows.insert(at + 1, R"(\u001b[2J\u009b\u007f\ré)");
  data_ = folder_.write("odd.jsonl", rows);
  train(bert_);
  for (const Strings& command : std::vector<Strings>{{"route", router_, kDigits},
                                                     {"route", router_, kDigits, "--json"},
                                                     {"inspect", router_, "--json"},
                                                     {"eval", router_, data_, "--json"},
                                                     {"export", router_}}) {
    const std::string text = shown(command);
    EXPECT_THAT(text, HasSubstr("éigits")) << command[0];
    for (const char* control : {"\x1b", "\u009b", "\x7f", "\ré"})
      EXPECT_THAT(text, Not(HasSubstr(control))) << command[0];
  }
  EXPECT_THAT(turnout({"export", router_}).out, HasSubstr("[2J\u009b\x7f"));
}

}  // namespace
}  // namespace turnout::cli
