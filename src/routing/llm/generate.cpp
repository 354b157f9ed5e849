#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/llm/client.h"
#include "routing/llm/example_writing.h"
#include "routing/llm/generated_file.h"
#include "routing/llm/text.h"
#include "turnout/llm.h"

namespace turnout {

using namespace routing;

namespace {

constexpr LlmClient::Limits kLlmLimits{.timeout = 300, .retries = 5};
constexpr int kMaxExamples = 10000;
constexpr std::size_t kMinPerCall = 5;  // so that one repeat does not cost another call
constexpr std::size_t kMaxPerCall = 25;
constexpr std::size_t kSpareCalls = 4;  // for each route and file
constexpr std::size_t kSeedsShown = 5;
constexpr std::size_t kOtherRoutesShown = 8;
constexpr std::size_t kWrittenShown = 25;

struct Subject {
  RouteCard card;  // with all its seeds
  std::vector<std::string> tools;
};

std::vector<Subject> subjects_of(const Dataset& dataset) {
  std::map<std::string, Subject> by_name;
  for (const RouteDetails& route : dataset.routes)
    by_name[route.name] = {{{}, route.description}, route.tools};
  for (const Example& example : dataset.examples) {
    if (!example.route) continue;
    std::vector<std::string>& seeds = by_name[*example.route].card.examples;
    const std::vector<Message>& messages = example.request.messages;
    const auto last = std::ranges::find(messages.rbegin(), messages.rend(), "user", &Message::role);
    if (last != messages.rend()) seeds.push_back(last->content);
  }
  if (by_name.empty())
    fail(R"(there are no routes; describe each as {{"label": "...", "description": "..."}})");
  std::vector<Subject> subjects;
  for (auto& [name, subject] : by_name) {
    if (subject.card.description.empty() && subject.card.examples.empty() && subject.tools.empty())
      fail("the route '{}' has no description, tools or examples to go by; give it some", excerpt(name));
    subject.card.name = name;
    subjects.push_back(std::move(subject));
  }
  return subjects;
}

std::string summary_of(const RouteCard& card) {
  return card.description.empty() ? card.name : card.name + ": " + card.description;
}

void check(const GenerateOptions& options) {
  if (options.llm.model.empty())
    fail<UsageError>("the LLM's model is missing; name it, since each row records it");
  for (const int count : {options.examples, options.test_examples}) {
    if (count < 1 || count > kMaxExamples)
      fail<UsageError>("cannot write {} examples a route; ask for 1 to {}", count, kMaxExamples);
  }
  if (options.output.empty()) fail<UsageError>("the file for the examples is missing; name one");
}

class Generator {
 public:
  Generator(const Dataset& dataset, const GenerateOptions& options)
      : client_(options.llm, kLlmLimits), model_(options.llm.model), subjects_(subjects_of(dataset)) {
    report_.routes = subjects_.size();
    // Small models echo lines of the prompt.
    for (const auto& [card, tools] : subjects_) {
      taken_.insert({text_key(card.name), text_key(card.description), text_key(summary_of(card))});
      for (const std::string& tool : tools) taken_.insert(text_key(tool));
    }
    for (const Example& seed : dataset.examples) {
      for (const Message& message : seed.request.messages) taken_.insert(text_key(message.content));
    }
  }

  void note_contents(const GeneratedFile& file) {
    for (const auto& [route, texts] : file.texts()) {
      for (const std::string& text : texts) taken_.insert(text_key(text));
      report_on(file).found += texts.size();
    }
  }

  void fill(GeneratedFile& file, std::size_t wanted, const ProgressCallback& progress) {
    const char* task = file.split() == Purpose::kTest ? "writing test examples" : "writing examples";
    for (std::size_t route = 0; route < subjects_.size(); ++route) {
      if (progress) progress({task, route, subjects_.size()});
      const std::string& name = subjects_[route].card.name;
      const auto missing = [&] { return wanted - std::min(wanted, file.texts_of(name).size()); };
      const std::size_t max_calls = (missing() + kMaxPerCall - 1) / kMaxPerCall + kSpareCalls;
      for (std::size_t call = 0; call < max_calls && missing() > 0; ++call) ask(file, route, call, missing());
      if (missing() > 0) report_on(file).short_routes.push_back(name);
    }
    if (progress) progress({task, subjects_.size(), subjects_.size()});
  }

  const GenerateReport& report() const { return report_; }

 private:
  GenerateReport::File& report_on(const GeneratedFile& file) {
    return file.split() == Purpose::kTest ? report_.test : report_.training;
  }

  // Each call shows other seeds and other neighbours, where there are enough.
  Chat chat_for(const GeneratedFile& file, std::size_t route, std::size_t call, std::size_t missing) const {
    const auto& [all, tools] = subjects_[route];
    RouteCard card{all.name, all.description};
    for (std::size_t i = 0; i < std::min(kSeedsShown, all.examples.size()); ++i)
      card.examples.push_back(all.examples[(call * kSeedsShown + i) % all.examples.size()]);
    std::vector<std::string> others;
    for (std::size_t i = 0; i < std::min(kOtherRoutesShown, subjects_.size() - 1); ++i) {
      const std::size_t step = 1 + (call * kOtherRoutesShown + i) % (subjects_.size() - 1);
      others.push_back(summary_of(subjects_[(route + step) % subjects_.size()].card));
    }
    const std::span<const std::string> written = file.texts_of(card.name);
    return writing_chat({file.split(), card, tools, others,
                         written.last(std::min(written.size(), kWrittenShown)),
                         std::clamp(missing, kMinPerCall, kMaxPerCall)});
  }

  void ask(GeneratedFile& file, std::size_t route, std::size_t call, std::size_t missing) {
    const ChatReply reply = client_.ask(chat_for(file, route, call, missing));
    ++report_.calls;
    add_usage(reply.usage, report_.usage);
    std::vector<std::string> fresh;
    for (std::string& text : read_written(reply)) {
      if (fresh.size() == missing) break;
      if (taken_.insert(text_key(text)).second) {
        fresh.push_back(std::move(text));
      } else {
        ++report_.duplicates;
      }
    }
    file.append(subjects_[route].card.name, fresh, model_);
    report_on(file).added += fresh.size();
  }

  LlmClient client_;
  std::string model_;
  std::vector<Subject> subjects_;
  std::unordered_set<std::string> taken_;  // the keys of the seeds and of all that is written
  GenerateReport report_;
};

}  // namespace

GenerateReport generate_examples(const Dataset& routes, const GenerateOptions& options,
                                 const ProgressCallback& progress) {
  check(options);
  Generator generator(routes, options);
  GeneratedFile training(options.output, Purpose::kTraining);
  generator.note_contents(training);
  std::optional<GeneratedFile> test;
  if (!options.test_output.empty()) {
    if (std::error_code is_new; std::filesystem::equivalent(options.output, options.test_output, is_new)) {
      fail<UsageError>("{}: cannot hold both training and test examples; name two files",
                       printable(options.output.string()));
    }
    generator.note_contents(test.emplace(options.test_output, Purpose::kTest));
  }
  generator.fill(training, options.examples, progress);
  if (test) generator.fill(*test, options.test_examples, progress);
  return generator.report();
}

}  // namespace turnout
