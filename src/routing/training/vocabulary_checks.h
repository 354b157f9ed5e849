// Checks the names of routes and the examples against the model's vocabulary.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "inference/model/model.h"
#include "routing/text/spelling.h"
#include "routing/training/training_set.h"

namespace turnout::routing {

// Reads "resetPassword" or "reset_password" as "reset password". Returns nothing for a code like "r17".
std::optional<std::string> name_as_words(std::string_view name, const inference::Tokenizer& tokenizer,
                                         const Lexicon& lexicon);

// Returns advice if some routes have nothing but their names.
std::optional<std::string> bare_names_advice(const TrainingSet& set);

// Returns advice if the examples are of a kind that an English sentence encoder reads badly.
std::optional<std::string> model_advice(const TrainingSet& set, const inference::Model& model);

}  // namespace turnout::routing
