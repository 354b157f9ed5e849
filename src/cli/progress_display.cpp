#include "cli/progress_display.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/utf8.h"

namespace turnout::cli {
namespace {

constexpr std::chrono::milliseconds kDelay{500};
constexpr std::chrono::milliseconds kBarInterval{100};
constexpr std::chrono::milliseconds kLineInterval{10'000};
constexpr std::size_t kBarWidth = 20;
constexpr std::size_t kDefaultColumns = 80;
constexpr std::uint64_t kMinShownInMegabytes = 50'000'000;

std::size_t stderr_columns() {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb")) return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kDefaultColumns;
}

std::string duration_text(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  if (seconds < 100 * 60) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

struct Scale {
  std::uint64_t size = 1;
  std::string_view name{};
};

Scale scale_of(const Progress& progress) {
  if (progress.unit == Progress::Unit::kItems) return {};
  return progress.total < kMinShownInMegabytes ? Scale{1000, " kB"} : Scale{1'000'000, " MB"};
}

// "120/500, 40/s, 10 s left"
std::string figures(const Progress& progress, double rate) {
  const Scale scale = scale_of(progress);
  std::string text =
      fmt::format("{}/{}{}", progress.done / scale.size, progress.total / scale.size, scale.name);
  if (rate <= 0) return text;
  const double scaled_rate = rate / static_cast<double>(scale.size);
  text += fmt::format(", {:.{}f}{}/s", scaled_rate, scaled_rate < 10 ? 1 : 0, scale.name);
  if (progress.done >= progress.total) return text;
  return fmt::format("{}, {} left", text,
                     duration_text(static_cast<double>(progress.total - progress.done) / rate));
}

}  // namespace

ProgressDisplay::ProgressDisplay(std::size_t columns, std::function<void(const std::string&)> write)
    : columns_(columns), write_(std::move(write)) {}

ProgressDisplay ProgressDisplay::on_stderr() {
  return {stderr_columns(), [](const std::string& text) { std::fputs(text.c_str(), stderr); }};
}

void ProgressDisplay::update(const Progress& progress, Clock::time_point now) {
  if (progress.task != task_ || progress.done < done_at_start_) {
    end_task();
    task_ = progress.task;
    started_ = now;
    next_showing_ = now + kDelay;
    done_at_start_ = progress.done;
  }
  if (progress.done == progress.total) {
    if (shown_ && columns_ == 0) show(progress, now);
    end_task();
  } else if (now >= next_showing_) {
    show(progress, now);
    shown_ = true;
    next_showing_ = now + (columns_ > 0 ? kBarInterval : kLineInterval);
  }
}

void ProgressDisplay::end_task() {
  if (shown_ && columns_ > 0) write_("\r\x1B[K");
  shown_ = false;
  task_.clear();
}

void ProgressDisplay::show(const Progress& progress, Clock::time_point now) {
  const double seconds = std::chrono::duration<double>(now - started_).count();
  const std::string numbers =
      figures(progress, static_cast<double>(progress.done - done_at_start_) / seconds);
  if (columns_ == 0) {
    write_(fmt::format("{}: {}\n", printable(task_), numbers));
    return;
  }
  std::string bar(std::min(kBarWidth, kBarWidth * progress.done / std::max<std::uint64_t>(progress.total, 1)),
                  '#');
  bar.resize(kBarWidth, '-');
  // A line that wraps cannot be redrawn. The task's name gives way first.
  const std::string rest = fmt::format(" [{}] {}", bar, numbers);
  const std::size_t room = columns_ - 1;
  const std::string name = printable(task_);
  write_(fmt::format("\r{}{}\x1B[K", utf8_prefix(name, room - std::min(room, rest.size())),
                     rest.substr(0, room)));
}

}  // namespace turnout::cli
