// What Sanitizers.cmake precompiles for the libraries.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

// Never called. The templates that it uses are instantiated here, and not in each unit.
inline std::string turnout_precompiled_templates() {
  return nlohmann::json::parse(std::string()).dump() + nlohmann::ordered_json::parse(std::string()).dump();
}
