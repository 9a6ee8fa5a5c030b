// Adds a candidate to the blend: a straight line through the depth of each series.

#include <ATen/ATen.h>
#include <mri/base/console_log.h>
#include <mri/models/model.h>
#include <mri/train/candidate.h>
#include <mri/train/predict.h>

#include <iostream>

namespace {

// [slots, series + 1], with a last column of ones.
at::Tensor depths_of(const mri::Batch& batch) {
  const at::Tensor depths = batch.depths.view({batch.weights.size(0), -1}).to(at::kFloat);
  return at::constant_pad_nd(depths, {0, 1}, 1);
}

class DepthModel : public mri::Model {
 public:
  explicit DepthModel(const mri::ModelDescription& model)
      : line_(register_buffer("line", at::zeros({model.series + 1, model.score_count()}))) {}

  at::Tensor forward(const mri::Batch& batch) override { return depths_of(batch).matmul(line_); }

 private:
  at::Tensor line_;
};

class DepthCandidate : public mri::Candidate {
 public:
  mri::Fitted fit(const mri::Fold& fold) override {
    const at::Tensor depths = fold.map_exams(fold.train, depths_of).to(at::kDouble);
    const at::Tensor targets = fold.targets().nan_to_num();
    const at::Tensor held_out = at::full_like(targets, NAN);
    for (const at::Tensor& withheld : fold.withheld) {
      // Least squares passes over rows of zeros.
      const at::Tensor line = depths.index_fill(0, withheld, 0).pinverse().matmul(targets);
      held_out.index_copy_(0, withheld, depths.index_select(0, withheld).matmul(line));
    }
    return {{{"line", depths.pinverse().matmul(targets).to(at::kFloat)}}, held_out};
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("Usage: sample_own_candidate DATA RUN PREDICTIONS.csv");
  mri::register_candidate({
      .name = "depth",
      .make = [](const mri::ModelDescription&) -> std::unique_ptr<mri::Candidate> {
        return std::make_unique<DepthCandidate>();
      },
      .make_model = [](const mri::ModelDescription& model) -> std::shared_ptr<mri::Model> {
        return std::make_shared<DepthModel>(model);
      },
  });

  mri::FitOptions options;
  options.learning.head = mri::Head::blend;
  options.model.encoder = options.learning.ridge_encoder = "small";
  options.prepare.size = 32;
  options.learning.epochs = 2;
  mri::ConsoleLog log;
  for (const mri::CandidateResult& candidate : mri::fit(argv[1], argv[2], options, log).candidates)
    std::cout << candidate.name << " weighs " << candidate.weight << '\n';
  mri::write_predictions(argv[3], mri::predict(argv[2], argv[1], {}, log));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
