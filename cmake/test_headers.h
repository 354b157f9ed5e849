// What Sanitizers.cmake precompiles for the tests.
#pragma once

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "library_headers.h"
