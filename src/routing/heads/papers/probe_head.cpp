#include "routing/heads/papers/probe_head.h"

#include "base/fail.h"
#include "routing/heads/fitter.h"

namespace turnout::routing {

class ProbeHead::WarmStart final : public Updater {
 public:
  WarmStart(const ProbeHead& head, const Rows& rows, const HeadUpdate& update, ThreadPool& pool)
      : head_(head),
        pool_(pool),
        start_{Matrix(rows.values.columns(), update.old_route.size()),
               std::vector<float>(update.old_route.size())} {
    const Probe& present = head.network_.output;
    const std::vector<std::size_t>& old_route = update.old_route;
    const std::vector<std::size_t>& new_route = update.new_route;
    for (std::size_t route = 0; route < old_route.size(); ++route) {
      if (old_route[route] == kNoRoute) continue;
      start_.bias[route] = present.bias[old_route[route]];
      for (std::size_t i = 0; i < present.weights.rows(); ++i)
        start_.weights[i][route] = present.weights[i][old_route[route]];
    }
    std::vector<std::size_t> kept;
    for (std::size_t row = 0; row < rows.labels.size(); ++row) {
      if (new_route[rows.labels[row]] == kNoRoute) continue;
      kept.push_back(row);
      rows_.labels.push_back(new_route[rows.labels[row]]);
    }
    rows_.values = rows.values.select_rows(kept);
    rows_.c = rows.c;
  }

  void add(const inference::Features& features, std::size_t route) override {
    rows_.values.append_row(head_.placed(features));
    rows_.labels.push_back(route);
  }

  std::shared_ptr<const Head> finish() override {
    Probe probe =
        fit_probe(rows_.values, rows_.labels, start_.bias.size(), {.c = rows_.c, .start = &start_}, pool_);
    return std::make_shared<ProbeHead>(head_.taps_, head_.transform_, Network{{}, std::move(probe)},
                                       std::move(rows_));
  }

 private:
  const ProbeHead& head_;
  ThreadPool& pool_;
  Probe start_;
  Rows rows_;
};

ProbeHead::ProbeHead(const SavedHead& saved)
    : taps_(saved.taps),
      transform_(Whitening::load(under_prefix(saved.tensors, "whitening."),
                                 inference::feature_size(saved.shape, saved.taps))),
      network_(Network::load(saved.tensors, transform_.size(), saved.routes)) {
  const TensorMap refit = under_prefix(saved.tensors, kRefitPrefix);
  if (refit.empty()) return;
  const std::size_t count = last_extent(refit, "labels");
  rows_ = {Matrix::load(refit, "rows", count, transform_.size()),
           load_labels(refit, "labels", count, saved.routes), load_vector(refit, "c", 1)[0]};
  if (network_.hidden || rows_->c <= 0) fail("its rows for a refit do not suit its probe");
}

Scores ProbeHead::score(const inference::Features& features) const {
  return scores_of(network_.logits(placed(features)));
}

TensorMap ProbeHead::tensors() const {
  TensorMap tensors = network_.tensors();
  add_with_prefix(tensors, "whitening.", transform_.tensors());
  if (!rows_) return tensors;
  add_with_prefix(tensors, kRefitPrefix,
                  {{"rows", rows_->values.tensor()},
                   {"labels", labels_tensor(rows_->labels)},
                   {"c", vector_tensor({static_cast<float>(rows_->c)})}});
  return tensors;
}

std::unique_ptr<Updater> ProbeHead::updater(const HeadUpdate& update, ThreadPool& pool) const {
  if (!rows_) return nullptr;
  return std::make_unique<WarmStart>(*this, *rows_, update, pool);
}

}  // namespace turnout::routing
