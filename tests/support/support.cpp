#include "support/support.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "turnout/error.h"

namespace turnout::test {
namespace {

void set_variable(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    setenv(name.c_str(), value->c_str(), 1);
  } else {
    unsetenv(name.c_str());
  }
}

}  // namespace

std::filesystem::path fixture(std::string_view name) {
  return std::filesystem::path(TURNOUT_FIXTURES) / name;
}

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "turnout-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TempDir::write(std::string_view name, std::string_view contents) const {
  std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

ScopedEnv::ScopedEnv(std::string name, const std::optional<std::string>& value) : name_(std::move(name)) {
  if (const char* previous = std::getenv(name_.c_str())) previous_ = previous;
  set_variable(name_, value);
}

ScopedEnv::~ScopedEnv() {
  set_variable(name_, previous_);
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  ADD_FAILURE() << "expected a turnout::Error";
  return {};
}

}  // namespace turnout::test

// Every test program gets a cache of its own and no network, and property tests get a fixed seed.
int main(int argc, char** argv) try {
  testing::InitGoogleMock(&argc, argv);
  const turnout::test::TempDir home;
  setenv("TURNOUT_CACHE", (home / "turnout").c_str(), 1);
  setenv("HF_HOME", (home / "huggingface").c_str(), 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  for (const char* name :
       {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_ENDPOINT"}) {
    unsetenv(name);
  }
  setenv("RC_PARAMS", "seed=1", 0);
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
