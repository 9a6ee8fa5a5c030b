#include <torch/csrc/autograd/autograd.h>

#include "mri/models/classifier.h"

#include "models/internal/files/weights.h"
#include "models/internal/layers/dropping.h"
#include "mri/models/pooling.h"
#include "tests/support/noise_exams.h"
#include "tests/support/scratch.h"
#include "tests/support/stand_in.h"
#include "tests/support/tensors.h"
#include "train/src/targets/labels_task.h"

namespace mri::testing {
namespace {

ModelDescription unet_for(const ModelOptions& options) {
  return options.widths.empty() ? describe_unet(options, 1)
                                : with_residual_unet(describe_classifier(options, 1, {}), options, 1);
}

// Gives two numbers for each exam, which every pixel of its masks has a part in.
struct PooledUNet : Model {
  PooledUNet(const ModelOptions& options, uint64_t seed)
      : unet(register_module("unet", make_model(unet_for(options), build_options(options, seed)))) {}

  at::Tensor forward(const Batch& batch) override {
    at::Tensor means;
    for (const at::Tensor& logits : unet->outputs(batch).mask_logits)
      means = means.defined() ? means + logits.sin().mean({2, 3}) : logits.sin().mean({2, 3});
    return mean_by_stack(means, without_blanks(batch).owners, batch.depths).view({-1, 2, 2}).sum(1);
  }

  std::shared_ptr<Model> unet;
};

std::shared_ptr<Model> model_for(const ModelOptions& options, uint64_t seed) {
  if (options.encoder == "unet" || !options.widths.empty()) return std::make_shared<PooledUNet>(options, seed);
  return std::make_shared<Classifier>(options, 2, std::vector<Target>{{"x"}, {"y"}}, seed);
}

// What every model must pass.
struct Conformance : ::testing::TestWithParam<ModelOptions> {
  Conformance() {
    at::manual_seed(0);
    // Statistics and shifts under which a blank slice would have features.
    for (const auto& [name, tensor] : state_of(model)) {
      if (name.ends_with("running_mean") || name.ends_with("bias")) tensor.normal_(0, 0.1);
      if (name.ends_with("running_var")) tensor.uniform_(1, 3);
      // So that exams of noise differ by far more than the tolerance.
      if (name.ends_with("head.weight")) tensor.mul_(5);
      // Without live statistics, an EfficientNet's gates and activations would shrink its input to nothing.
      if (name.ends_with("conv_expand.bias")) tensor.fill_(2);
      if (name.ends_with("running_var") && GetParam().encoder.find("efficientnet") != std::string::npos)
        tensor.uniform_(0.7, 1.5);
      if (name.ends_with("running_var") && GetParam().encoder == "efficientnet_b0") tensor.mul_(0.55);
      // Frozen random blocks would add up to logits in the thousands.
      if (name.ends_with("bn3.weight") || (name.find("layer") != std::string::npos && name.ends_with("bn2.weight")))
        tensor.fill_(0.3);
    }
  }

  std::vector<Batch> batches(std::vector<int> exams, LoaderOptions options = {}) {
    options.training = false;
    options.adjacent = GetParam().adjacent;
    Loader loader(dataset, std::move(exams), options, log);
    return next_epoch(loader);
  }

  // One pack with empty slots and a missing series, and filler if asked.
  Batch pack_of_all(bool filler) {
    Batch batch = batches(all_exams(dataset), {.plan = {.slice_budget = 1000}}).front();
    batch.weights = at::cat({batch.weights, at::zeros({2})});
    batch.labels = at::cat({batch.labels, at::full({2, 2}, NAN)});
    batch.depths = at::cat({batch.depths, at::zeros({4}, at::kLong)});
    batch.slice_mm = at::cat({batch.slice_mm, at::zeros({4})});
    if (filler) {
      batch.slices = at::cat({batch.slices, batch.slices.slice(0, 0, 1)});
      batch.owners = at::cat({batch.owners, at::full({1}, batch.depths.size(0), at::kLong)});
    }
    return batch;
  }

  at::Tensor gradient(const Batch& batch) {
    return joined(torch::autograd::grad({Classification(dataset, {}, at::kCPU).loss(model.outputs(batch), batch)},
                                        model.parameters()));
  }

  Scratch scratch;
  Log log;
  Dataset dataset = noise_exams(
      scratch.path(),
      {.train = 4, .valid = 2, .size = GetParam().encoder == "alexnet" ? 72 : 42, .min_depth = 1, .max_depth = 4});
  std::shared_ptr<Model> held = model_for(GetParam(), 5);
  Model& model = *held;
};

TEST_P(Conformance, ALogitIgnoresBatchMatesAndPadding) {
  const at::NoGradGuard no_grad;
  model.eval();
  std::vector<at::Tensor> alone;
  for (const int exam : all_exams(dataset)) alone.push_back(model.forward(batches({exam}).front())[0]);
  ASSERT_GT(largest_gap(alone[0], alone[1]), 1e-3);

  std::vector<Batch> all = {pack_of_all(true)};
  for (const Batching batching : {Batching::packed, Batching::bucketed, Batching::padded}) {
    for (const Batch& batch : batches(all_exams(dataset), {.plan = {batching, 4}})) all.push_back(batch);
  }
  ASSERT_TRUE(std::ranges::any_of(all, [](const Batch& batch) { return batch.unpadded.defined(); }));
  double worst = 0;
  for (const Batch& batch : all) {
    const at::Tensor logits = model.forward(batch);
    EXPECT_TRUE(logits.isfinite().all().item<bool>());
    for (int64_t slot = 0; slot < std::ssize(batch.exams); ++slot)
      worst = std::max(worst, largest_gap(logits[slot], alone[batch.exams[slot]]));
  }
  EXPECT_LT(worst, 1e-4);
  RecordProperty("largest_gap", fmt::to_string(worst));
}

TEST_P(Conformance, APacksGradientIsTheSumOfItsExams) {
  at::Tensor sum = at::zeros({}, at::kDouble);
  for (const int exam : all_exams(dataset)) sum = sum + gradient(batches({exam}).front());
  const double gap = relative_gap(gradient(pack_of_all(true)), sum);
  EXPECT_LT(gap, 1e-4);
  RecordProperty("relative_gap", fmt::to_string(gap));
}

TEST_P(Conformance, BlankSlicesStayOutOfLiveStatistics) {
  ModelOptions options = GetParam();
  options.freeze_norm = false;
  const std::shared_ptr<Model> live = model_for(options, 5);
  const Batch padded = batches(all_exams(dataset), {.plan = {Batching::padded, 6}}).front();
  const Batch packed = pack_of_all(false);
  ASSERT_GT(padded.slices.size(0), packed.slices.size(0));
  EXPECT_LT(largest_gap(std::get<0>(live->forward(padded).sort(0)),
                        std::get<0>(live->forward(packed).slice(0, 0, 6).sort(0))),
            1e-4);
}

TEST_P(Conformance, RunsOnAnAcceleratorWithoutReadBacks) {
  const LoaderOptions options{.plan = {Batching::padded, 6}, .device = stand_in};
  const at::Tensor expected = model.forward(batches(all_exams(dataset), {.plan = options.plan}).front()).detach();
  model.to(stand_in);
  const int64_t before = read_backs();
  const at::Tensor logits = model.forward(batches(all_exams(dataset), options).front());
  logits.sum().backward();
  EXPECT_EQ(read_backs(), before);
  EXPECT_LT(largest_gap(logits, expected), 1e-4);
}

TEST_P(Conformance, SurvivesSavingAndLoading) {
  write_stored(scratch / "weights", {to_stored(state_of(model)), {{"key", "value"}}});
  const std::shared_ptr<Model> other = model_for(GetParam(), 6);
  const Batch batch = pack_of_all(false);
  ASSERT_FALSE(other->forward(batch).equal(model.forward(batch)));
  load_state(*other, to_torch(read_stored(scratch / "weights").tensors), "weights");
  EXPECT_TRUE(other->forward(batch).equal(model.forward(batch)));
}

INSTANTIATE_TEST_SUITE_P(
    Models, Conformance,
    ::testing::Values(
        ModelOptions{"small", "max", "max", true}, ModelOptions{"small", "mean", "mean", true},
        ModelOptions{"alexnet", "max", "mean", true}, ModelOptions{"small", "attention", "max", true, true},
        ModelOptions{"resnet18", "mean", "max", true}, ModelOptions{"resnet34", "attention", "mean", true, true},
        ModelOptions{"resnet50", "mean", "mean", true}, ModelOptions{"dinov2", "attention", "mean", true},
        ModelOptions{"resnet3d", "max", "mean", true}, ModelOptions{"unet", "max", "max", true, true},
        ModelOptions{.encoder = "small", .pooling = "sum", .freeze_norm = true},
        ModelOptions{.encoder = "small", .pooling = "mean-max", .freeze_norm = true},
        ModelOptions{.encoder = "small", .pooling = "transformer", .freeze_norm = true},
        ModelOptions{.encoder = "small", .pooling = "exam-attention", .freeze_norm = true},
        ModelOptions{.encoder = "convnext_atto", .pooling = "mean", .adjacent = true},
        ModelOptions{.encoder = "efficientnet_b0", .pooling = "mean", .spatial_pooling = "mean", .freeze_norm = true},
        ModelOptions{
            .encoder = "tf_efficientnetv2_s", .pooling = "mean", .spatial_pooling = "mean", .freeze_norm = true},
        ModelOptions{"small", "layout", "layout", true, true},
        ModelOptions{.encoder = "resunet", .freeze_norm = true, .widths = {16, 16, 32}, .reach = {1, 1, 2}},
        ModelOptions{.encoder = "resunet",
                     .freeze_norm = true,
                     .widths = {16, 16},
                     .reach = {0, 1},
                     .unet_norm = UNetNorm::batch}));

TEST(Dropping, ItsChanceIsKeptAndNoStackOrPlaceFollowsAnother) {
  Batch batch;
  batch.draws = at::arange(4000, at::kLong);
  batch.owners = at::arange(4000, at::kLong);
  const at::Tensor chances = at::tensor({0.0F, 0.1F, 0.5F, 0.5F});
  const at::Tensor gains = draw_gains(batch, chances, Dropped::blocks);
  EXPECT_LT(largest_gap((gains == 0).to(at::kFloat).mean(0), chances), 0.03);
  EXPECT_LT(largest_gap(gains.mean(0), at::ones({4})), 0.06);
  const at::Tensor own = gains.select(1, 2);
  const at::Tensor others =
      at::stack({own, gains.select(1, 3), own.roll(1), draw_gains(batch, chances, Dropped::features).select(1, 2)});
  EXPECT_LT(largest_gap(others.corrcoef(), at::eye(4)), 0.06);
}

TEST(Dropping, ItDependsOnTheExamAndTheEpochAndEndsWithTraining) {
  const Scratch scratch;
  Log log;
  const Dataset dataset =
      noise_exams(scratch.path(), {.train = 4, .valid = 2, .size = 42, .min_depth = 1, .max_depth = 3});
  const auto by_exam = [&](Model& model, int batch_size, int epoch) {
    Loader loader(dataset, all_exams(dataset),
                  {.plan = {Batching::padded, batch_size}, .augment = {.enabled = false}, .first_epoch = epoch}, log);
    at::Tensor logits = at::zeros({6, 2});
    for (const Batch& batch : next_epoch(loader))
      logits.index_copy_(0, batch.exam_indices.slice(0, 0, std::ssize(batch.exams)),
                         model.forward(batch).slice(0, 0, std::ssize(batch.exams)));
    return logits;
  };
  const at::NoGradGuard no_grad;
  for (const char* encoder : {"small", "resnet3d", "dinov2", "convnext_atto", "efficientnet_b0"}) {
    ModelOptions options{.encoder = encoder, .freeze_norm = true};
    const std::shared_ptr<Model> plain = model_for(options, 5);
    (options.encoder == "small" ? options.dropout : options.drop_path) = 0.5;
    const std::shared_ptr<Model> dropping = model_for(options, 5);
    const at::Tensor first = by_exam(*dropping, 1, 1);
    EXPECT_LT(relative_gap(by_exam(*dropping, 4, 1), first), 1e-4) << encoder;
    EXPECT_GT(relative_gap(by_exam(*dropping, 4, 2), first), 1e-3) << encoder;
    dropping->eval();
    EXPECT_LT(relative_gap(by_exam(*dropping, 4, 1), by_exam(*plain, 4, 1)), 1e-4) << encoder;
  }
}

TEST(Safetensors, ADamagedFileIsReadOrRefusedByName) {
  const Scratch scratch;
  const auto file = scratch / "weights.safetensors";
  write_stored(file, {to_stored({{"a", at::ones({2, 3})}, {"b", at::zeros({}, at::kLong)}}), {{"key", "value"}}});
  const std::string whole = read_file(file);
  const auto outcome = [&](const std::string& bytes) {
    write_file(file, {bytes});
    return error_of([&] { to_torch(read_stored(file).tensors); });
  };
  for (size_t length = 0; length < whole.size(); ++length)
    ASSERT_THAT(outcome(whole.substr(0, length)), ::testing::HasSubstr("weights.safetensors"));
  Random random{1};
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = whole;
    bytes[random.below(std::ssize(bytes))] = "0123456789-[]{}\",:.eF\xff"[random.below(22)];
    ASSERT_THAT(outcome(bytes), ::testing::AnyOf("no error", ::testing::HasSubstr("weights.safetensors")));
  }
}

}  // namespace
}  // namespace mri::testing
