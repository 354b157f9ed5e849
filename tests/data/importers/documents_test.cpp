#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/json_string.h"
#include "base/random.h"
#include "base/utf8.h"
#include "data/rows.h"
#include "data/syntax/limits.h"
#include "data/tables/row.h"

namespace turnout::data {
namespace {

using namespace test;

using namespace std::string_literals;

TEST(Documents, OurOwnFile) {
  const Dataset dataset = read(R"(# Routes
routes:
  - &base
    name: no
    description: Says no
    parent: chat
    target: gpt
    min_confidence: 0.9
    metadata: {tier: 2, code: 007, "on": true, id: "1"}
    tools: [stop, {name: halt, description: Halts}]
    examples:
      - 007
      - "caf\xE9\_noir"
      - {text: nope, origin: log, current_route: pay}
      - messages: [{role: assistant, content: "Sure?"}, {role: user, content: never}]
      -
  - name: pay
  - {<<: *base, name: stop, examples: [], metadata: , tools: , description: }
negatives: [tell a joke]
)");
  EXPECT_EQ(rows_of(dataset),
            (Strings{"no: 007", "no: café\u00A0noir", "no: nope", "no: never", "-: tell a joke"}));
  EXPECT_EQ(dataset.routes, (Routes{{"no",
                                     "Says no",
                                     0.9,
                                     {"stop", "halt: Halts"},
                                     "chat",
                                     "gpt",
                                     R"({"tier":2,"code":"007","on":true,"id":"1"})"},
                                    {"pay"},
                                    {"stop", "", 0.9, {}, "chat", "gpt"}}));
  EXPECT_EQ(dataset.examples[2].line, 14U);
  EXPECT_EQ(dataset.examples[2].request.current_route, "pay");
  EXPECT_THAT(dataset.examples[2].fields, testing::ElementsAre(testing::Pair("origin", "log")));
  EXPECT_EQ(dataset.sources[0].format, "turnout routes (YAML)");
  expect_notes(dataset, {"skipped an empty example", "only a name to go by for 'pay'"});
}

TEST(Documents, TheSampleIsReadWhole) {
  const Dataset dataset = read_dataset({fixture("../../examples/routes.yaml")});
  EXPECT_THAT(dataset.sources.at(0),
              testing::FieldsAre(testing::_, "turnout routes (YAML)", "", 19, 3, 4, Strings{}, 0));
}

TEST(Documents, AMistakeNamesItsLine) {
  EXPECT_EQ(read("routes:\n  - name: a __label__b c").routes, Routes{{"a __label__b c"}});
  expect_refusal(R"({"text": "a", "route": null, "verdict": "ambiguous", "candidates": []})",
                 "no true label");
  expect_refusal("routes:\n  - name: a\n    exmaples: [b]", "in:3: a route has no key 'exmaples'");
  expect_refusal("{\n\"routes\": [\n{\"name\": \"a\",\n\"min_confidence\": 9\n}]}",
                 R"(in:4: "min_confidence" is 9)");
  expect_refusal("routes: [a]\nnegative: [b]", "in:2: a file of routes has no key 'negative'");
  expect_refusal("routes:\n  - name: a\n    name: b", "in:3: 'name' is given twice");
  expect_refusal("routes:\n  - nmae: a", R"(in:2: the route has no "name")");
  expect_refusal("a:\n  - note: this", "in:2: the example is an object");
  expect_refusal("a:\n  - \"open\n  - b\n", "never closed");
  expect_refusal("a: [b\nc: d", "invalid YAML");
  expect_refusal("{\n\"a\": [1,]\n}", "invalid JSON at line 2");
  expect_refusal(R"([{"query": "a", "intent": "b", "category": "c"}])", "choose one with --label-column");
  expect_refusal("{\"query\": \"a\", \"intent\": \"b\"}\n{\"query\": \"a\", \"category\": \"c\"}",
                 R"(in:2: no "intent")");
  expect_refusal(R"({"name": "x", "version": "1.0", "description": "A package"})", "has no routes");
}

TEST(Documents, ExcessIsRefused) {
  std::string laughs = "a0: &a0 [x, x, x, x]\n";
  for (int i = 1; i < 30; ++i) laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  expect_refusal(laughs, "aliases expand past the limit");
  expect_refusal("a: &a [*a]", "inside its own anchor");
  expect_refusal("a: " + repeated("[", 100) + repeated("]", 100), "nested more than 64");
  expect_refusal(repeated("[", 100000), "nested more than 64");
  expect_refusal("a: " + std::string(kMaxYamlValueBytes + 20000, 'b'), "limit of 2 MB");
  EXPECT_THAT(error_of([] { read_bytes(",", "a.yaml"); }), testing::HasSubstr("invalid YAML"));
  const TempDir folder;
  std::filesystem::resize_file(folder.write("big.csv", repeated("text,label\n", 200)), kMaxFileBytes + 1);
  EXPECT_THAT(error_of([&] { read_dataset({folder / "big.csv"}); }), testing::HasSubstr("limit of 256 MB"));
}

TEST(Documents, TheShapesThatPeopleWrite) {
  for (const char* text :
       {R"([{"utterance": "pay it", "intent": "a"}, {"utterance": "fly me", "intent": "b"}])",
        "{\"Prompt\": \"pay it\", \"route\": \"a\"}\n{\"Prompt\": \"fly me\", \"route\": \"b\"}",
        "- text: pay it\n  label: a\n- text: fly me\n  label: b",
        R"({"data": [{"text": "pay it", "label": "a"}, {"text": "fly me", "label": "b"}]})",
        R"({"text": {"0": "pay it", "1": "fly me"}, "label": {"0": "a", "1": "b"}})",
        R"({"a": ["pay it"], "b": ["fly me"]})", "a:\r\n  examples: [pay it]\r\nb: |\r\n  - fly me",
        "a: [pay it]\n---\nb: [fly me]", "routes:\n  a: [pay it]\n  b: {examples: fly me}",
        R"({"intents": [{"name": "a", "examples": ["pay it"]}, {"name": "b", "utterances": ["fly me"]}]})",
        "{\"label\": \"a\", \"examples\": [\"pay it\"]}\n{\"label\": \"b\", \"examples\": [\"fly me\"]}",
        "\uFEFF__label__a pay  it\r\nfly __label__b me\r\n"}) {
    const Dataset dataset = read(text);
    EXPECT_EQ(rows_of(dataset), (Strings{"a: pay it", "b: fly me"})) << text;
    EXPECT_EQ(dataset.routes, Routes{}) << text;
  }
  EXPECT_EQ(read("a: Pays bills\nb: Books flights").routes,
            (Routes{{"a", "Pays bills"}, {"b", "Books flights"}}));
  for (const char* names : {R"(["a", "b"])", "- a\n- b", "Route\na\nb"})
    EXPECT_EQ(read(names).routes, (Routes{{"a"}, {"b"}}));
  EXPECT_EQ(rows_of(read(R"([{"q": "hi", "text": "no", "team": "a"}])", {"q", "team"})), Strings{"a: hi"});
  expect_notes(read("__label__a b\nc\n__label__a __label__b d\n__label__a"),
               {"no label (line 2)", "several labels (line 3)", "no text (line 4)"});
}

TEST(Imports, SemanticRouter) {
  const Dataset old =
      read(R"({"encoder_type": "openai", "routes": [{"name": "a", "utterances": ["hi \ud83d\ude00", {}],
    "description": null, "function_schema": {"name": "wave"}, "llm": {"module": "os"}, "score_threshold": 0.3, "metadata": {}}]})");
  EXPECT_EQ(rows_of(old), Strings{"a: hi 😀"});
  EXPECT_EQ(old.routes, (Routes{{.name = "a", .tools = {"wave"}}}));
  expect_notes(old, {"ignored score_threshold", "no text", "'llm'"});
  const Dataset chain = read(R"(router_type: chain
routers:
- routes: [{name: a, utterances: [hi], confidence_threshold: 0.2}]
- calibrator: {type: platt}
  routes: [{name: a, utterances: [hi, yo]}, {name: b, description: Bees, confidence_threshold: 0.8}])");
  EXPECT_EQ(rows_of(chain), (Strings{"a: hi", "a: yo"}));
  EXPECT_EQ(chain.routes, (Routes{{"b", "Bees", 0.8}}));
  expect_refusal(R"({"router_type": "indexed"})", "holds no routes");
}

TEST(Imports, LiteLlm) {
  const std::string router =
      R"json({"routes": [{"name": "gpt", "utterances": ["code in [language](x)"]}]})json";
  const std::string config =
      "model_list:\n- model_name: gpt\n- model_name: auto\n  litellm_params:\n    auto_router_config";
  const TempDir folder;
  for (const Dataset& dataset :
       {read(fmt::format("{}: '{}'", config, router)),
        read_dataset({folder.write("config.yaml", fmt::format("{}_path: r.json", config)),
                      folder.write("r.json", router)})}) {
    EXPECT_EQ(rows_of(dataset), Strings{"gpt: code in [language](x)"});
    EXPECT_EQ(dataset.routes, (Routes{{.name = "gpt", .target = "gpt"}}));
  }
  expect_refusal(config + "_path: r.json", "its routes are in 'r.json'");
}

constexpr const char* kRasa = R"yaml(version: "3.1"
nlu:
- intent: yes
  examples: |
    - to [Oslo](city:oslo) or [Rome]{"entity": "city"} [now], [Bern][{"entity": "a"}, {"entity": "b"}]
    stray
- synonym: oslo
  examples: |
    - Christiania
- intent: out_of_scope
  examples:
  - text: |
      a joke
)yaml";

TEST(Imports, Rasa) {
  const Dataset dataset = read(kRasa);
  EXPECT_EQ(rows_of(dataset), (Strings{"yes: to Oslo or Rome [now], Bern", "-: a joke"}));
  EXPECT_EQ(dataset.examples[0].line, 5U);
  expect_notes(dataset, {"start with '-' (line 6)", "no intent (line 7)"});
}

TEST(Imports, ToolsAndAgents) {
  const std::string schema = R"({"properties": {"city": {"description": "A city"}, "days": {}}})";
  const std::string tool = R"("name": "weather", "description": "Forecasts", )";
  for (const std::string& list :
       {fmt::format(R"({{"result": {{"tools": [{{{}"inputSchema": {}}}, {{"name": "ping"}}]}}}})", tool,
                    schema),
        fmt::format(
            R"([{{"function": {{{}"parameters": {}}}}}, {{"name": "ping"}}, {{"type": "web_search"}}])", tool,
            schema)})
    EXPECT_EQ(read(list).routes, (Routes{{"ping"}, {"weather", "Forecasts\nA city"}}));
  expect_notes(read(R"({"tools": [{"name": "a"}], "nextCursor": "2"})"), {"only one page"});

  for (const char* address : {R"("url": "http://a")", R"("supportedInterfaces": [{"url": "http://a"}])"}) {
    const Dataset card = read(fmt::format(R"({{"name": "Maps", {}, "skills": [
      {{"id": "plan", "name": "Plan", "description": "Plans trips", "tags": ["x"], "examples": ["to Rome"]}}]}})",
                                          address));
    EXPECT_EQ(rows_of(card), Strings{"Maps/plan: to Rome"});
    EXPECT_EQ(card.routes,
              (Routes{{"Maps/plan", "Plans trips", {}, {}, "Maps", "http://a", R"({"tags":["x"]})"}}));
  }
}

TEST(SeveralFiles, AFolderNamesWhatItPassesOver) {
  const TempDir folder;
  folder.write("data/nlu.yml", kRasa);
  folder.write("a.csv", "text,label\nfirst,a");
  folder.write("data/stories.yml", "stories:\n- story: s\n  steps: [{intent: yes}]");
  folder.write("domain.yml", "version: '3.1'\nintents: [yes]");
  folder.write("endpoints.yml", "action_endpoint:\n  url: http://a");
  folder.write("README.md", "text,label\nan example,b");
  folder.write("requirements.txt", "rasa\nspacy");
  folder.write("old.turnout", "\0\1"s);
  for (const char* hidden : {"~$a.xlsx", ".git/b.csv", "a.csv~"})
    folder.write(hidden, "text,label\nhidden,c");
  const Dataset dataset = read_dataset({folder.path()});
  EXPECT_EQ(rows_of(dataset), (Strings{"a: first", "yes: to Oslo or Rome [now], Bern", "-: a joke"}));
  EXPECT_EQ(dataset.routes, Routes{});
  ASSERT_EQ(dataset.sources.size(), 8U);
  for (const Source& source : dataset.sources)
    EXPECT_EQ(source.notes.empty(), source.file.ends_with("a.csv")) << source.file;

  folder.write("b.csv", "Frage,Team\na,b\nc,b");
  EXPECT_THAT(error_of([&] { read_dataset({folder.path()}); }), testing::HasSubstr("b.csv:1: cannot tell"));
}

TEST(SeveralFiles, SettleParentsSpellingsAndToolNames) {
  const TempDir folder;
  const auto rows = folder.write("rows.jsonl", R"({"text": "a", "label": "pay"}
{"text": "b", "label": "Fly"}
{"text": "c", "label": "fly"})");
  const Dataset dataset =
      read_dataset({folder.write("domains.json", R"({"bank": ["pay", "lend"], "air": ["fly", "Fly"]})"), rows,
                    folder.write("more.csv", "text,label\nd,PAY\ne,PAY")});
  EXPECT_EQ(rows_of(dataset), (Strings{"pay: a", "Fly: b", "fly: c", "pay: d", "pay: e"}));
  EXPECT_EQ(dataset.routes, (Routes{{.name = "Fly", .parent = "air"},
                                    {.name = "fly", .parent = "air"},
                                    {.name = "pay", .parent = "bank"}}));
  expect_notes(dataset, {"gives 3 of them parents, and no examples", "no route of the other files",
                         "'PAY' into 'pay'"});

  const auto server = [&](const std::string& name) {
    return folder.write(name + ".json", R"({"tools": [{"name": "find", "description": ")" + name + "\"}]}");
  };
  EXPECT_EQ(read_dataset({server("mail"), server("web")}).routes,
            (Routes{{"mail/find", "mail"}, {"web/find", "web"}}));
}

class RandomData {
 public:
  explicit RandomData(std::uint64_t seed) : random_(seed) {}

  Dataset dataset() {
    std::map<std::string, RouteDetails> routes;
    for (std::size_t i = random_.below(4); i > 0; --i) {
      const RouteDetails route = details();
      routes[route.name] = route;
    }
    Dataset made;
    for (std::size_t i = 1 + random_.below(5); i > 0; --i) {
      Example& added = made.examples.emplace_back(example());
      added.line = made.examples.size();
      const auto route = routes.find(added.route.value_or(""));
      if (route != routes.end() && route->second == RouteDetails{route->first}) routes.erase(route);
    }
    for (const auto& [name, route] : routes) made.routes.push_back(route);
    return made;
  }

 private:
  bool sometimes() { return random_.below(3) == 0; }

  std::string text() {
    static const Strings pieces = {
        "a",  "A",    "b c",    " ",      "\n",     "\r\n", "\t", ",",     ";",    "\"",     "'",
        "=1", "- ",   "@",      "#",      "# ",     ": ",   "[",  "{",     "\\",   "é",      "😀",
        "7",  "null", "OOS",    "text",   "label",  "no",   "|",  "json:", "\0"s,  "\x7F",   "\u0085",
        "<<", "1.",   "\u00A0", "\u2028", "\uFEFF", "---",  "~",  "sep=",  "name", "field:", " __label__x "};
    std::string text;
    for (std::size_t i = random_.below(4); i > 0; --i) text += pieces[random_.below(pieces.size())];
    return text;
  }

  std::string word() {
    std::string word = text();
    while (word.empty() || trim(word) != word) word = text();
    return word;
  }

  std::string name() { return sometimes() ? word() : Strings{"a", "A", "b"}[random_.below(3)]; }

  RouteDetails details() {
    RouteDetails route{name()};
    if (sometimes()) route.description = text() + word() + text();
    if (sometimes()) route.min_confidence = random_.share();
    if (sometimes()) route.tools = {word(), word()};
    if (sometimes()) route.parent = word();
    if (sometimes()) route.target = word();
    if (sometimes())
      route.metadata = fmt::format(R"({{{}:[1,2.0,null,true,"7",{{}}],"z":{}}})", json_string(word() + "k"),
                                   json_string(text()));
    return route;
  }

  Example example() {
    Example example{text(), sometimes() ? std::nullopt : std::optional(name())};
    if (sometimes()) example.request.messages.insert(example.request.messages.begin(), {"assistant", text()});
    if (sometimes()) example.request.current_route = name();
    std::map<std::string, std::string> fields;
    for (const std::string& field : {"origin"s, "description"s, "query"s, text() + "f"}) {
      if (sometimes()) fields[field] = word();
    }
    example.fields.assign(fields.begin(), fields.end());
    return example;
  }

  Random random_;
};

TEST(ToText, EveryFormatGivesBackWhatWasWritten) {
  const auto content = [](const Example& example) {
    return std::tie(example.request, example.route, example.fields);
  };
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    for (const DataFormat format : {DataFormat::kCsv, DataFormat::kJsonLines, DataFormat::kYaml}) {
      Dataset written = RandomData(seed).dataset();
      const std::string text = to_text(written, format);
      SCOPED_TRACE(text);
      if (format == DataFormat::kYaml)
        std::ranges::sort(written.examples, {}, [](const Example& example) {
          return std::tuple(!example.route, example.route, example.line);
        });
      const Dataset back = read(text);
      ASSERT_EQ(back.routes, written.routes);
      ASSERT_TRUE(std::ranges::equal(back.examples, written.examples, {}, content, content));
    }
  }
}

TEST(ToText, IsPlainWhereItCanBeAndNeverAFormula) {
  const Dataset dataset{{{"pay it", "a", "", 0, {{"origin", "log"}}}, {"=1+1;@x", {}}, {" no", "a"}},
                        {{"a", "Pays"}}};
  EXPECT_EQ(
      to_text(dataset, DataFormat::kCsv),
      "\uFEFFtext,label,origin,description\r\n\"pay it\",\"a\",\"log\",\r\n\"'=1+1;'@x\",out_of_scope,,\r\n"
      "\"json:\"\" no\"\"\",\"a\",,\r\n,\"a\",,\"Pays\"\r\n");
  EXPECT_EQ(to_text(dataset, DataFormat::kYaml), R"(routes:
  - name: a
    description: Pays
    examples:
      - text: pay it
        origin: log
      - " no"
negatives:
  - "=1+1;@x"
)");
  EXPECT_THAT(error_of([] { to_text({{{"hi", "oos"}}, {}}, DataFormat::kCsv); }),
              testing::HasSubstr("'oos'"));
}

}  // namespace
}  // namespace turnout::data
