#include "serving/api/refusal.h"

#include "serving/live/live_router.h"

namespace turnout::serving::api {

Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const StateConflict& error) {
    return {409, "conflict", "", error.what()};
  } catch (const StoreError& error) {
    return {503, "store_unavailable", "", error.what()};
  } catch (const Error& error) {
    return {400, "invalid_request", "", error.what()};
  } catch (const std::exception& error) {
    return {500, "internal_error", "", fmt::format("the server failed: {}", error.what())};
  } catch (...) {
    return {500, "internal_error", "", "the server failed"};
  }
}

}  // namespace turnout::serving::api
