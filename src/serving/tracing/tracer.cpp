#include "serving/tracing/tracer.h"

#include <algorithm>
#include <bit>
#include <random>

#include "base/net/http_client.h"
#include "base/number.h"
#include "base/utf8.h"
#include "serving/tracing/exporter.h"

namespace turnout::serving::tracing {
namespace {

template <typename Id>
Id random_id() {
  thread_local std::mt19937_64 engine = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  std::array<std::uint64_t, sizeof(Id) / sizeof(std::uint64_t)> words{};
  // An id of zeros is not valid.
  while (words[0] == 0) std::ranges::generate(words, std::ref(engine));
  return std::bit_cast<Id>(words);
}

std::uint64_t nanoseconds_in(std::chrono::nanoseconds time) {
  return time.count();
}

}  // namespace

struct Span::Open {
  std::shared_ptr<Exporter> exporter;
  SpanRecord record;
  // The time of day may be set back meanwhile.
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
};

Span::Span() = default;
Span::Span(Span&& other) noexcept = default;

Span& Span::operator=(Span&& other) noexcept {
  end();
  context_ = std::move(other.context_);
  open_ = std::move(other.open_);
  return *this;
}

Span::~Span() {
  end();
}

void Span::set(std::string_view key, std::string_view text) {
  if (open_) put(key, std::string(utf8_prefix(text, kMaxTextBytes)));
}

void Span::set(std::string_view key, const std::vector<std::string>& texts) {
  constexpr std::size_t kMaxItems = 16;
  if (!open_ || texts.empty()) return;
  std::vector<std::string> kept;
  for (const std::string& text : std::span(texts).first(std::min(texts.size(), kMaxItems)))
    kept.emplace_back(utf8_prefix(text, kMaxTextBytes));
  put(key, std::move(kept));
}

void Span::put(std::string_view key, AttributeValue value) {
  if (!open_) return;
  auto& attributes = open_->record.attributes;
  std::erase_if(attributes, [&](const auto& one) { return one.first == key; });
  attributes.emplace_back(key, std::move(value));
}

void Span::fail(std::string_view error_type) {
  if (!open_) return;
  open_->record.has_failed = true;
  set("error.type", error_type);
}

// NOLINTNEXTLINE(bugprone-exception-escape): it throws only without memory for a few bytes
void Span::end() noexcept {
  const std::unique_ptr<Open> open = std::move(open_);
  if (!open) return;
  open->record.end = open->record.start + nanoseconds_in(std::chrono::steady_clock::now() - open->started);
  open->exporter->add(std::move(open->record));
}

void set_server(Span& span, const std::string& url) {
  const std::optional<std::string> origin = span.is_recording() ? origin_of(url) : std::nullopt;
  if (!origin) return;
  const std::string_view place = std::string_view(*origin).substr(origin->find("//") + 2);
  const std::size_t colon = place.ends_with(']') ? std::string_view::npos : place.rfind(':');
  const int usual_port = origin->starts_with("https") ? 443 : 80;
  span.set("server.address", trim(place.substr(0, colon), "[]"));
  span.set("server.port", colon == std::string_view::npos
                              ? usual_port
                              : to_number<int>(place.substr(colon + 1)).value_or(usual_port));
}

Tracer::Tracer(Settings settings, const std::function<void(const std::string&)>& log)
    : sample_(settings.sample.value_or(1)), is_parent_based_(settings.is_parent_based.value_or(true)) {
  for (const std::string& note : settings.notes) log("tracing: " + note);
  if (settings.url.empty()) return;
  log("tracing: spans go to " + origin_of(settings.url).value_or("the collector"));
  exporter_ = std::make_shared<Exporter>(std::move(settings), log);
}

// The last seven bytes of a trace's id are the random ones, so every replica makes the same choice.
bool Tracer::samples(const Context& parent, const TraceId& trace) const {
  if (parent.is_valid() && (is_parent_based_ || !parent.is_remote)) return parent.is_sampled();
  std::uint64_t drawn = 0;
  for (const std::uint8_t byte : std::span(trace).last<7>()) drawn = drawn << 8U | byte;
  return drawn >= static_cast<std::uint64_t>((1 - sample_) * 0x1p56);
}

Span Tracer::start(std::string name, Kind kind, const Context& parent) const {
  Span span;
  if (!exporter_) return span;
  Context& context = span.context_;
  context = parent.is_valid() ? parent
                              : Context{.trace_id = random_id<TraceId>(), .flags = Context::kRandomTraceId};
  context.span_id = random_id<SpanId>();
  context.is_remote = false;
  context.flags &= Context::kRandomTraceId;
  if (!samples(parent, context.trace_id)) return span;
  context.flags |= Context::kSampled;
  name.resize(utf8_prefix(name, kMaxTextBytes).size());
  span.open_ = std::make_unique<Span::Open>(
      Span::Open{exporter_,
                 {.name = std::move(name),
                  .kind = kind,
                  .context = context,
                  .parent_id = parent.is_valid() ? parent.span_id : SpanId{},
                  .has_remote_parent = parent.is_remote,
                  .start = nanoseconds_in(std::chrono::system_clock::now().time_since_epoch())}});
  return span;
}

void Tracer::stop() {
  if (exporter_) exporter_->stop();
}

std::uint64_t Tracer::exported() const {
  return exporter_ ? exporter_->exported() : 0;
}

std::uint64_t Tracer::dropped() const {
  return exporter_ ? exporter_->dropped() : 0;
}

}  // namespace turnout::serving::tracing
