#include <chrono>
#include <filesystem>
#include <system_error>

#include "base/fail.h"
#include "base/file.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace turnout::cli {
namespace {

void check_output(const TrainCommand& command) {
  if (command.output == "-") fail<UsageError>("-o: a router cannot go to standard output; name a file");
  for (const std::string& file : command.data) {
    std::error_code either_is_missing;
    if (std::filesystem::equivalent(command.output, file == "-" ? "/dev/stdin" : file, either_is_missing)) {
      fail<UsageError>("{}: is both data and the output; give -o another name", command.output);
    }
  }
  const AtomicFile never_committed(command.output);
}

std::string describe_method(const RouterInfo& info) {
  std::string settings;
  for (const auto& [key, value] : info.settings) {
    settings += fmt::format("{}{}={}", settings.empty() ? "" : ",", key, value);
  }
  return settings.empty() ? info.method : fmt::format("{} ({})", info.method, settings);
}

std::string describe(const RouterInfo& info) {
  std::string text = fmt::format("examples  {} of {}", info.examples, counted(info.routes.size(), "route"));
  if (info.negatives > 0) text += fmt::format(", and {} of no route", info.negatives);
  if (info.truncated > 0) text += fmt::format("; {} truncated", info.truncated);
  text +=
      fmt::format("\nmodel     {} ({}, {}, up to {})\n", printable(info.model), counted(info.layers, "layer"),
                  info.precision == Precision::kInt8 ? "int8" : "f32", counted(info.max_tokens, "token"));
  text += fmt::format("method    {}\n", printable(describe_method(info)));
  if (info.held_out == 0)
    return text + "accuracy  not measured: the routes have too few examples to hold any out\n";
  return text + fmt::format("accuracy  {} on {}\n", percent(info.held_out_accuracy),
                            counted(info.held_out, "held-out example"));
}

}  // namespace

void run(const TrainCommand& command, const Runtime& runtime) {
  const auto start = std::chrono::steady_clock::now();
  check_output(command);
  const std::vector<Example> examples = read_examples({command.data.begin(), command.data.end()});
  const Router router = Router::train(examples, command.training, runtime);
  router.save(command.output, command.saving);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  write_output(fmt::format(
      "{}saved     {} ({:.1f} MB) after {:.1f} s\n", describe(router.info()), printable(command.output),
      static_cast<double>(std::filesystem::file_size(command.output)) / 1e6, elapsed.count()));
}

}  // namespace turnout::cli
