// A text that the model cannot read in full is known by its hash, since its tokens may be another text's too.
#pragma once

#include <cstdint>
#include <optional>

#include "routing/router/state.h"

namespace turnout::routing {

// The answer of the rows that have this hash_of(). Nothing if there is none, or fitted ones disagree.
std::optional<Classification> classify_by_hash(const Router::State& state, std::int64_t hash,
                                               const Query& query);

// Puts a prompt out of scope if it owes its route to an opaque example, which holds for its own text alone.
void discount_opaque_examples(const ExampleStore& store, Classification& answer);

// Marks the examples that are opaque under the state's recipe.
void mark_opaque_examples(Router::State& state);

// Works out the recipe's legibility and those marks for a router file that has neither.
void restore_legibility(Router::State& state);

}  // namespace turnout::routing
