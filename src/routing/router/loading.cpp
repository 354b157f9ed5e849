#include "routing/router/loading.h"

#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/engine/config.h"
#include "routing/format/manifest.h"
#include "routing/format/router_file.h"
#include "routing/heads/methods.h"
#include "routing/router/llm_method.h"
#include "routing/router/outcome_method.h"
#include "routing/router/state.h"
#include "routing/router/unreadable.h"
#include "routing/router/view.h"

namespace turnout::routing {
namespace {

std::string stage_prefix(std::size_t stage) {
  return fmt::format("stage.{}.", stage);
}

Safetensors essentials(const Router::State& state) {
  Manifest manifest{state.info,
                    state.classifier.loaded->identity,
                    state.recipe,
                    state.classifier.thresholds,
                    {},
                    state.trained_with,
                    state.made_outside};
  if (state.made_outside) manifest.model = {state.made_outside->info.model, "", {}};
  Safetensors file;
  if (state.recipe.spelling) add_with_prefix(file.tensors, "lexicon.", state.recipe.spelling->tensors());
  for (const Stage& stage : state.classifier.stages) {
    add_with_prefix(file.tensors, stage_prefix(manifest.stages.size()), stage.head->tensors());
    manifest.stages.push_back({std::string(stage.head->kind()), stage.head->taps(), stage});
  }
  file.metadata = to_metadata(manifest);
  return file;
}

inference::ModelFiles bundled_model(const std::filesystem::path& path, const Safetensors& file,
                                    const Manifest& manifest) {
  // The hashes in the manifest are only a claim about these tensors, so they must not key the shared cache.
  return {.identity = {manifest.model.id,
                       "",
                       {{"bundle", content_checksum({{}, under_prefix(file.tensors, "bundle.")})}}},
          .folder = path.string(),
          .config_json = std::string(tensor_named(file.tensors, "bundle.config").bytes),
          .tokenizer_json = std::string(tensor_named(file.tensors, "bundle.tokenizer").bytes),
          .tensors = under_prefix(file.tensors, "bundle.weights.")};
}

// Finds a peer's model that the router can share. `files` are those that it would load otherwise, which for a
// bundle are not those that the manifest names.
std::shared_ptr<const inference::LoadedModel> model_among(std::span<const Router> peers,
                                                          const Manifest& manifest,
                                                          const inference::ModelIdentity& files) {
  const RouterInfo& info = manifest.info;
  for (const Router& peer : peers) {
    const auto& loaded = classifier_of(peer).loaded;
    if (!loaded || static_cast<bool>(loaded->model.backend->external()) != manifest.made_outside.has_value())
      continue;
    const inference::Backend& backend = *loaded->model.backend;
    if (manifest.made_outside
            ? backend.record(info.precision) == manifest.made_outside
            : backend.files().identity.sha256 == files.sha256 &&
                  loaded->identity.sha256 == manifest.model.sha256 &&
                  peer.info().precision == info.precision && peer.info().layers >= info.layers &&
                  peer.info().max_tokens >= info.max_tokens)
      return loaded;
  }
  return nullptr;
}

// Our engine stands in for any that is not built in.
inference::Model open_by_name(const std::filesystem::path& path, const Manifest& manifest,
                              const LoadOptions& options, const Runtime& runtime) {
  if (!options.model.empty()) return inference::Model::open(options.model, runtime.progress, runtime.threads);
  try {
    return inference::Model::open(manifest.model.id, runtime.progress, runtime.threads);
  } catch (const Error& error) {
    if (!manifest.made_outside || inference::opens_externally(manifest.model.id)) throw;
    fail(
        "{}: was made on {}, and our engine cannot stand in ({}); load it on that backbone, or say with "
        "--model where the model is",
        path.string(), excerpt(manifest.made_outside->info.engine), error.what());
  }
}

// Our own routers do not record their model's shape, so it is compared only if the config is at hand.
inference::BackboneRecord maker_of(const Safetensors& file, const Manifest& manifest) {
  if (manifest.made_outside) return *manifest.made_outside;
  const std::optional<std::string> config =
      file.tensors.contains("bundle.config") ? std::string(tensor_named(file.tensors, "bundle.config").bytes)
                                             : inference::config_at_hand(manifest.model);
  const inference::ModelShape shape =
      config ? inference::engine::parse_config(*config, inference::kConfigFile).shape
             : inference::ModelShape();
  return own_record(manifest.model.id, shape, manifest.info.precision);
}

void load_stages(const Safetensors& file, Manifest& manifest, Router::State& state) {
  const inference::ModelShape& shape = state.classifier.loaded->model.shape;
  if (manifest.info.max_tokens > shape.max_tokens) fail("it reads more tokens than its model can");
  for (Manifest::StageEntry& entry : manifest.stages) {
    const SavedHead saved{entry.head, entry.taps,
                          under_prefix(file.tensors, stage_prefix(state.classifier.stages.size())), shape,
                          manifest.info.routes.size()};
    entry.stage.head = manifest.info.outcomes ? std::make_shared<const OutcomeHead>(saved) : load_head(saved);
    state.classifier.stages.push_back(entry.stage);
  }
}

// Makes a router of the file on a given model. It moves from the manifest.
Router assemble(const std::filesystem::path& path, const Safetensors& file, Manifest& manifest,
                std::shared_ptr<const inference::LoadedModel> loaded, bool bundled = false) {
  Router::State state;
  state.classifier.loaded = std::move(loaded);
  const auto read_parts = [&] {
    load_stages(file, manifest, state);
    state.examples = ExampleStore(under_prefix(file.tensors, "examples."), manifest.info.routes.size());
    if (file.tensors.contains("lexicon.hashes"))
      manifest.recipe.spelling = std::make_shared<Lexicon>(under_prefix(file.tensors, "lexicon."));
  };
  if (const inference::Model& model = state.classifier.loaded->model; model.backend->external()) {
    try {
      model.check_ids(manifest.recipe.prefix);
      model.check_ids(manifest.recipe.suffix);
      read_parts();
    } catch (const Error& error) {
      fail(
          "{}: does not fit the backbone's model ({}); use the model that it was made with, or train it "
          "again",
          path.string(), error.what());
    }
  } else {
    naming_file(path, read_parts);
  }
  state.info = std::move(manifest.info);
  if (state.info.outcomes) state.method = outcome_method();
  state.info.bundled = bundled || file.tensors.contains("bundle.config");
  state.recipe = std::move(manifest.recipe);
  if (state.recipe.legibility == Legibility::kAny) restore_legibility(state);
  state.classifier.thresholds = std::move(manifest.thresholds);
  state.trained_with = manifest.trained_with;
  state.made_outside = std::move(manifest.made_outside);
  count_changes(state.examples, state.info);
  state.lineage->add(state.info.version);
  return Router::State::to_router(std::move(state));
}

// Loads the model only once the rest of the file has been found whole.
Router assemble_and_load(const std::filesystem::path& path, const Safetensors& file, Manifest& manifest,
                         inference::Model model, const Runtime& runtime) {
  const auto own = std::make_shared<inference::LoadedModel>(std::move(model), runtime.threads);
  if (!manifest.made_outside) own->identity = manifest.model;
  Router router = assemble(path, file, manifest, own);
  own->load(Router::State::of(router).extent(router.info().layers), runtime.progress);
  return router;
}

// Checks a model that cannot be told from the router's by the hashes of its files.
inference::Model checked_model(const std::filesystem::path& path, const Safetensors& file,
                               const Manifest& manifest, inference::Model model) try {
  inference::check_same_model(maker_of(file, manifest), model.backend->record(manifest.info.precision));
  return model;
} catch (const Error& error) {
  fail("{}: {}", path.string(), error.what());
}

bool asks_an_llm(const Safetensors& file) {
  const auto method = file.metadata.find("method");
  return method != file.metadata.end() && method->second == kLlmMethod;
}

Router read_llm_router(const std::filesystem::path& path, const Safetensors& file,
                       const LoadOptions& options) {
  // What is wrong with the file is reported as such, before the options are applied.
  LlmManifest manifest;
  const Router::State stored = naming_file(path, [&] {
    manifest = llm_from_metadata(file.metadata);
    return llm_state(manifest, ExampleStore(under_prefix(file.tensors, "examples."), manifest.cards.size()));
  });
  return Router::State::to_router(llm_state(with_endpoint(manifest, options), stored.examples, options.llm));
}

}  // namespace

std::string ClassifierMethod::version(const Router::State& state) const {
  Safetensors file = essentials(state);
  file.metadata.erase("version");
  // The model's hashes identify it wherever it lies.
  file.metadata["model"].clear();
  for (const auto& [name, hash] : state.classifier.loaded->identity.sha256) file.metadata["model"] += hash;
  // What the model cannot read is routed by these.
  if (state.recipe.legibility != Legibility::kAny)
    file.tensors["examples.hash"] = state.examples.tensors(false).at("hash");
  return content_checksum(file);
}

Safetensors ClassifierMethod::contents(const Router::State& state, const SaveOptions& options) const {
  Safetensors file = essentials(state);
  if (options.bundle) {
    const inference::LoadedModel& loaded = *state.classifier.loaded;
    file.tensors["bundle.config"] = Tensor::of_text(loaded.model.backend->files().config_json);
    file.tensors["bundle.tokenizer"] = Tensor::of_text(loaded.model.backend->files().tokenizer_json);
    add_with_prefix(file.tensors, "bundle.weights.", loaded.backbone->tensors_in_use());
  }
  return file;
}

Router::State ClassifierMethod::with_examples(Router::State state, ExampleStore examples) const {
  state.examples = std::move(examples);
  return state;
}

Safetensors router_contents(const Router& router, const SaveOptions& options, const TensorMap& bundle) {
  const Router::State& state = Router::State::of(router);
  Safetensors file = state.method->contents(state, options);
  add_with_prefix(file.tensors, "examples.", state.examples.tensors(options.examples));
  add_with_prefix(file.tensors, "bundle.", bundle);
  seal_router_file(file);
  return file;
}

Router load_router(const std::filesystem::path& path, const LoadOptions& options, const Runtime& runtime,
                   std::span<const Router> peers) {
  return router_from(read_router_file(path, runtime.threads), path, options, runtime, peers);
}

Router router_from(const Safetensors& file, const std::string& name, const Router& origin) {
  check_router_file(file, name);
  Manifest manifest = naming_file(name, [&] { return from_metadata(file.metadata); });
  return assemble(name, file, manifest, Router::State::of(origin).classifier.loaded, origin.info().bundled);
}

Router router_from(const Safetensors& file, const std::string& name, const LoadOptions& options,
                   const Runtime& runtime, std::span<const Router> peers) {
  const std::filesystem::path path = name;
  check_router_file(file, path);
  if (asks_an_llm(file)) return read_llm_router(path, file, options);
  if (options.llm != LlmEndpoint()) {
    fail<UsageError>("{}: does not use the method llm; leave out the LLM's options, or give them to a judge",
                     path.string());
  }
  Manifest manifest = naming_file(path, [&] { return from_metadata(file.metadata); });
  std::optional<inference::ModelFiles> files;
  if (options.model.empty() && file.tensors.contains("bundle.config"))
    files = naming_file(path, [&] { return bundled_model(path, file, manifest); });

  const bool has_outside_engine = manifest.made_outside || inference::opens_externally(options.model);
  if (!has_outside_engine || options.model.empty()) {
    if (auto shared = model_among(peers, manifest, files ? files->identity : manifest.model))
      return assemble(path, file, manifest, std::move(shared));
  }
  if (!files && !has_outside_engine)
    files = inference::reopen_model(manifest.model, options.model, runtime.progress);
  inference::Model model = files ? inference::Model::from_files(*std::move(files))
                                 : open_by_name(path, manifest, options, runtime);
  return assemble_and_load(
      path, file, manifest,
      has_outside_engine ? checked_model(path, file, manifest, std::move(model)) : std::move(model), runtime);
}

Router load_router(const std::filesystem::path& path, inference::Model model, const Runtime& runtime) {
  const Safetensors file = read_router_file(path, runtime.threads);
  check_router_file(file, path);
  if (asks_an_llm(file))
    fail<UsageError>("{}: uses the method llm, which runs on no backbone; load it without one",
                     path.string());
  Manifest manifest = naming_file(path, [&] { return from_metadata(file.metadata); });
  return assemble_and_load(path, file, manifest, checked_model(path, file, manifest, std::move(model)),
                           runtime);
}

}  // namespace turnout::routing
