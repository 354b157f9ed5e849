// Checks the names of routes and the examples against the model's vocabulary.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "inference/model/model.h"
#include "routing/format/example_store.h"
#include "routing/text/spelling.h"
#include "routing/training/training_set.h"
#include "turnout/router.h"

namespace turnout::routing {

// Reads "resetPassword" or "reset_password" as "reset password". Returns nothing for a code like "r17".
std::optional<std::string> name_as_words(std::string_view name, const inference::Tokenizer& tokenizer,
                                         const Lexicon& lexicon);

// Returns advice if some routes have nothing but their names.
std::optional<std::string> bare_names_advice(const TrainingSet& set);

// Says how many of the examples, or else of the validation examples or the traffic, are not in English, if
// enough are to need a multilingual model. Rows of no route do not count, since any model can reject those.
std::optional<std::string> foreign_rows(const TrainingSet& set, const TrainOptions& options,
                                        const inference::Tokenizer& english);

// Returns advice if the examples are of a kind that an English sentence encoder reads badly.
std::optional<std::string> model_advice(const TrainingSet& set, const TrainOptions& options,
                                        const inference::Model& model);

// Whether a text is in another language than a model and most of a router's examples. All such texts look
// alike to that model, so one such example would draw the others to its route.
class StrayLanguage {
 public:
  StrayLanguage(const inference::Model& model, const ExampleStore& examples)
      : model_(model), examples_(examples) {}

  bool operator()(std::string_view text);

 private:
  const inference::Model& model_;
  const ExampleStore& examples_;
  std::optional<bool> is_english_router_;  // worked out at the first foreign text
};

// The texts of those examples that have a route.
std::vector<std::string_view> routed_texts(std::span<const Example> examples);

// Returns advice if the model of a trained router reads only English, and enough of these texts are in other
// languages. `noun` is what to call them.
std::optional<std::string> language_advice(std::span<const std::string_view> texts, std::string_view noun,
                                           const inference::Model& model);

}  // namespace turnout::routing
