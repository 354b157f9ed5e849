#include "cli/label_session.h"

#include <fmt/core.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "cli/console.h"
#include "cli/new_labels.h"

namespace turnout::cli {
namespace {

constexpr int kCandidatesOffered = 5;
constexpr std::size_t kMatchesOffered = 9;
constexpr std::size_t kRequestBytesShown = 1200;
constexpr std::size_t kContextBytesShown = 200;
constexpr const char* kKeys =
    "Enter accepts the suggestion, and a digit picks a route. Other keys:\n"
    "  n  no route    /  type a route's name    s  skip    u  undo    q  save and stop\n";
constexpr char kInterrupt = '\x03';
constexpr char kEndOfInput = '\x04';

// While it lasts, a key is read as it is pressed. Ctrl-C is a key too, so that the terminal is always
// restored.
class Keyboard {
 public:
  Keyboard() {
    tcgetattr(STDIN_FILENO, &usual_);
    listen();
  }
  ~Keyboard() { tcsetattr(STDIN_FILENO, TCSANOW, &usual_); }
  Keyboard(const Keyboard&) = delete;
  Keyboard& operator=(const Keyboard&) = delete;

  // An arrow sends an escape and then letters, which must not be taken for answers.
  static char key() {
    char pressed = byte();
    while (pressed == '\x1b') {
      pressed = byte();
      if (pressed != '[' && pressed != 'O') continue;
      for (char part = byte(); part >= ' ' && part < '@';) part = byte();
      pressed = byte();
    }
    return pressed;
  }

  // With the terminal's own echo and editing.
  std::string line() const {
    termios editing = usual_;
    editing.c_lflag &= ~ISIG;
    editing.c_cc[VEOL] = kInterrupt;
    tcsetattr(STDIN_FILENO, TCSANOW, &editing);
    std::string text;
    char next = byte();
    for (; next != '\n' && next != kInterrupt && next != kEndOfInput; next = byte()) text += next;
    listen();
    return next == '\n' ? repair_utf8(trim(text)) : "";
  }

 private:
  void listen() const {
    termios raw = usual_;
    raw.c_lflag &= ~(ICANON | ECHO | ISIG);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }

  static char byte() {
    char read_in = 0;
    ssize_t count = 0;
    do {
      count = read(STDIN_FILENO, &read_in, 1);
    } while (count < 0 && errno == EINTR);
    return count == 1 ? read_in : kEndOfInput;
  }

  termios usual_{};
};

std::optional<std::string> numbered(std::span<const std::string> names, char key) {
  const int place = key - '1';
  return place >= 0 && place < std::ssize(names) ? std::optional(names[place]) : std::nullopt;
}

std::string numbered_list(std::span<const std::string> names) {
  std::string text;
  for (std::size_t i = 0; i < names.size(); ++i)
    text += fmt::format("  {}  {}\n", i + 1, printable(names[i]));
  return text;
}

class Session {
 public:
  Session(const Router& router, std::span<RequestToLabel> requests, const std::function<void()>& save)
      : router_(router), requests_(requests), save_(save) {}

  void run() {
    write_output(kKeys);
    while (at_ < requests_.size()) {
      if (!requests_[at_].label.empty()) {
        ++at_;
      } else if (!ask()) {
        return;
      }
    }
  }

 private:
  // Returns false if the person stops.
  bool ask() {
    const RequestToLabel& row = requests_[at_];
    std::vector<std::string> offered;
    for (const Candidate& candidate : router_.route(row.request, {.top_k = kCandidatesOffered}).candidates)
      offered.push_back(candidate.route);
    show(row, offered);
    const char key = ascii_lowercase(std::string(1, Keyboard::key()))[0];
    if (key == 'q' || key == kInterrupt || key == kEndOfInput) return false;
    std::optional<std::string> label = numbered(offered, key);
    if ((key == '\n' || key == 'a') && !row.suggestion.empty()) label = row.suggestion;
    if (key == 'n') label = kNoRouteLabel;
    if (key == '/') label = typed_route();
    if (label) {
      give(*label);
    } else if (key == 's') {
      history_.push_back({at_++});
      write_output("skipped\n");
    } else if (key == 'u') {
      undo();
    } else if (key != '/') {
      write_output(fmt::format("\n\n{}", kKeys));
    }
    return true;
  }

  void show(const RequestToLabel& row, std::span<const std::string> offered) const {
    const auto done =
        std::ranges::count_if(requests_, [](const auto& other) { return !other.label.empty(); });
    std::string text = fmt::format("\n[{} of {} labelled]", done, requests_.size());
    if (!row.group.empty())
      text += fmt::format("  in the group '{}', which may be a missing route", excerpt(row.group));
    text += '\n';
    for (const Message& message : row.request.messages) {
      text += &message == &row.request.messages.back()
                  ? fmt::format("> {}\n", excerpt(message.content, kRequestBytesShown))
                  : fmt::format("  ({}: {})\n", message.role, excerpt(message.content, kContextBytesShown));
    }
    write_output(fmt::format("{}{}suggestion: {} ? ", text, numbered_list(offered), shown(row.suggestion)));
  }

  static std::string shown(const std::string& label) {
    return label == kNoRouteLabel ? "no route" : printable(label);
  }

  // Part of a name is enough. A name that nothing has is taken only when the person confirms it.
  std::optional<std::string> typed_route() const {
    write_output("\nroute: ");
    std::string typed = keyboard_.line();
    if (typed.empty()) return std::nullopt;
    if (looks_like_none(typed)) return std::string(kNoRouteLabel);
    std::set<std::string> routes(router_.info().routes.begin(), router_.info().routes.end());
    for (const RequestToLabel& row : requests_) {
      if (!row.label.empty() && row.label != kNoRouteLabel) routes.insert(row.label);
    }
    if (routes.contains(typed)) return typed;
    std::vector<std::string> matches;
    const std::string wanted = name_key(typed);
    for (const std::string& route : routes) {
      const std::string key = name_key(route);
      if (key == wanted) return route;
      if (matches.size() < kMatchesOffered &&
          (key.find(wanted) != std::string::npos || is_slip_of(wanted, key)))
        matches.push_back(route);
    }
    write_output(
        fmt::format("{}  +  a new route called '{}'\nEnter takes the first, and any other key goes back ? ",
                    numbered_list(matches), printable(typed)));
    const char key = Keyboard::key();
    return key == '+' ? std::optional(typed) : numbered(matches, key == '\n' ? '1' : key);
  }

  // A request that was drawn several times is asked once.
  void give(const std::string& label) {
    std::vector<std::size_t>& given = history_.emplace_back();
    for (std::size_t i = at_; i < requests_.size(); ++i) {
      if (!requests_[i].label.empty() || requests_[i].request != requests_[at_].request) continue;
      requests_[i].label = label;
      requests_[i].is_model_labelled = false;
      given.push_back(i);
    }
    save_();
    write_output(shown(label) + '\n');
  }

  void undo() {
    if (history_.empty()) return write_output("nothing to undo in this sitting\n");
    for (const std::size_t row : history_.back()) requests_[row].label.clear();
    at_ = history_.back()[0];
    history_.pop_back();
    save_();
    write_output("back\n");
  }

  const Router& router_;
  std::span<RequestToLabel> requests_;
  const std::function<void()>& save_;
  Keyboard keyboard_;
  std::size_t at_ = 0;
  std::vector<std::vector<std::size_t>> history_;  // the rows of each answer
};

}  // namespace

bool is_at_terminal() {
  return isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1;
}

void ask_for_labels(const Router& router, std::span<RequestToLabel> requests,
                    const std::function<void()>& save) {
  Session(router, requests, save).run();
  write_output("\n");
}

}  // namespace turnout::cli
