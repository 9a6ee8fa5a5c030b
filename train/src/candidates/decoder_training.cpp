#include "train/src/candidates/decoder_training.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

#include <future>
#include <semaphore>

#include "base/internal/random.h"
#include "train/src/step/optimizer.h"
#include "train/src/targets/mask_classes.h"

namespace mri {
namespace {

struct SliceOfExam {
  const EncodedExam* exam;
  int64_t index;
};

struct DecoderBatch {
  FrozenMaps maps;
  at::Tensor masks, owners, undrawn;
};

// Half of the slabs lie around a class, and each class gets as many. Large slices are cut to a window, so that little
// time goes on what is far from any mask.
class SlabSampler {
 public:
  SlabSampler(const std::vector<const EncodedExam*>& exams, uint64_t seed) : random_{seed} {
    for (const EncodedExam* exam : exams) {
      const auto holds = exam->classes.accessor<bool, 2>();
      for (int64_t slice = 0; slice < holds.size(0); ++slice) {
        if (holds[slice][0]) all_.push_back({exam, slice});
        for (int64_t number = 1; number < holds.size(1); ++number) {
          if (holds[slice][number]) by_class_[number].push_back({exam, slice});
        }
      }
    }
    const FrozenMaps& maps = exams.front()->encoded.maps;
    size_ = exams.front()->batch.masks.size(1);
    side_ = maps.front().size(1);
    unit_ = side_ / maps.back().size(1);
    constexpr int64_t window = 24;
    const auto tiles = [&](const at::Tensor& own) {
      return side_ % own.size(1) == 0 && unit_ % (side_ / own.size(1)) == 0;
    };
    window_ = side_ > window && size_ % side_ == 0 && window % unit_ == 0 && std::ranges::all_of(maps, tiles) ? window
                                                                                                              : side_;
  }

  DecoderBatch draw(int64_t slices, int64_t depth, bool anywhere = false) {
    std::vector<std::vector<at::Tensor>> maps(all_.front().exam->encoded.maps.size());
    std::vector<at::Tensor> masks, owners, undrawn;
    for (int64_t slab = 0; slices > 0; ++slab) {
      const auto [slice, row, column] =
          anywhere || by_class_.empty() || random_.below(2) == 0 ? draw_anywhere() : draw_on_class();
      const int64_t* own = slice.exam->batch.owners.const_data_ptr<int64_t>();
      const auto [begin, end] = std::equal_range(own, own + slice.exam->batch.owners.size(0), own[slice.index]);
      const int64_t count = std::min({depth, end - begin, slices});
      slices -= count;
      const int64_t first = std::clamp(slice.index - random_.below(count), begin - own, end - own - count);
      const int64_t top = window_around(row), left = window_around(column);
      const auto cut = [&](const at::Tensor& whole) {
        const auto scaled = [&](int64_t cells) { return cells * whole.size(1) / side_; };
        return whole.narrow(0, first, count)
            .narrow(1, scaled(top), scaled(window_))
            .narrow(2, scaled(left), scaled(window_));
      };
      for (size_t level = 0; level < maps.size(); ++level) maps[level].push_back(cut(slice.exam->encoded.maps[level]));
      masks.push_back(cut(slice.exam->batch.masks));
      undrawn.push_back(slice.exam->undrawn.narrow(0, first, count));
      owners.push_back(at::full({count}, slab, at::kLong));
    }
    DecoderBatch batch{{}, at::cat(masks), at::cat(owners), at::cat(undrawn).unsqueeze(2).unsqueeze(3)};
    for (const std::vector<at::Tensor>& level : maps) batch.maps.push_back(at::cat(level));
    return batch;
  }

 private:
  using Pixel = std::tuple<SliceOfExam, int64_t, int64_t>;

  Pixel draw_anywhere() { return {all_[random_.below(std::ssize(all_))], random_.below(size_), random_.below(size_)}; }

  Pixel draw_on_class() {
    const auto& [number, slices] = *std::next(by_class_.begin(), random_.below(std::ssize(by_class_)));
    const SliceOfExam slice = slices[random_.below(std::ssize(slices))];
    const at::Tensor pixels = (slice.exam->batch.masks[slice.index] == number).nonzero();
    const at::Tensor pixel = pixels[random_.below(pixels.size(0))];
    return {slice, pixel[0].item<int64_t>(), pixel[1].item<int64_t>()};
  }

  // Its first cell, on the grid of the coarsest map.
  int64_t window_around(int64_t pixel) {
    if (window_ == side_) return 0;
    return std::clamp<int64_t>((pixel * side_ / size_ - window_ / 2 + random_.below(unit_)) / unit_ * unit_, 0,
                               side_ - window_);
  }

  Random random_;
  std::vector<SliceOfExam> all_;
  std::map<int64_t, std::vector<SliceOfExam>> by_class_;
  int64_t size_, side_, unit_, window_;
};

// Cross-entropy plus Dice loss, against each class's share of a cell.
at::Tensor decoder_loss(const at::Tensor& logits, const at::Tensor& masks) {
  const at::Tensor classes = at::arange(logits.size(1), masks.options()).view({1, -1, 1, 1});
  const at::Tensor truth =
      at::adaptive_avg_pool2d((masks.unsqueeze(1) == classes).to(at::kFloat), {logits.size(2), logits.size(3)});
  const at::Tensor known = truth.sum(1, /*keepdim=*/true);
  const at::Tensor logs = logits.log_softmax(1), found = logs.slice(1, 1).exp() * known, wanted = truth.slice(1, 1);
  const at::Tensor dice =
      (2 * (found * wanted).sum({0, 2, 3}) + 1) / ((found.square() + wanted.square()).sum({0, 2, 3}) + 1);
  return 1 - dice.mean() - (logs * truth).sum() / known.sum().clamp_min(1);
}

void train_decoder(MaskDecoder& decoder, const std::vector<const EncodedExam*>& exams, int64_t steps, uint64_t seed,
                   const std::function<void(const std::function<void()>&)>& take_turn) {
  constexpr double rate = 6e-3, warm_up = 0.1, dropout = 0.15;
  constexpr int64_t slices_to_scale_on = 128, slab_depth = 4;
  const at::AutoGradMode with_gradients(true);
  const at::Device device = decoder.parameters().front().device();
  SlabSampler sampler(exams, seed);
  decoder.set_scaling(sampler.draw(slices_to_scale_on, 1, /*anywhere=*/true).maps);
  NamedTensors parameters;
  for (const auto& named : decoder.named_parameters()) parameters[named.key()] = named.value();
  AdamW optimizer({{parameters, rate}}, {.weight_decay = 0.1, .muon = true});
  at::Generator generator = at::detail::createCPUGenerator(seed);
  const auto update = [&](int64_t step) {
    const DecoderBatch batch = sampler.draw(decoder_slices_a_step, slab_depth);
    int64_t channels = 0;
    for (const at::Tensor& own : batch.maps) channels += own.size(3);
    const at::Tensor gains =
        at::empty({batch.owners.size(0), channels}).bernoulli_(1 - dropout, generator) / (1 - dropout);
    const at::Tensor logits = decoder.forward(on_device(batch.maps, device), batch.owners.to(device), gains.to(device));
    const double done = (static_cast<double>(step) + 0.5) / static_cast<double>(steps);
    optimizer.set_rate(std::min(done / warm_up, (1 - done) / (1 - warm_up)));
    optimizer.add_gradient(decoder_loss(logits + batch.undrawn.to(device), batch.masks.to(device)));
    optimizer.update();
  };
  for (int64_t step = 0; step < steps; ++step) take_turn([&] { update(step); });
  if (optimizer.fault().isnan().item<bool>()) throw Error("A decoder's loss is not finite. Try --precision fp32.");
}

}  // namespace

FrozenMaps on_device(FrozenMaps maps, at::Device device) {
  for (at::Tensor& own : maps) own = own.to(device);
  return maps;
}

EncodedExam encode_exam(const SegmentAndMeasure& model, const Batch& batch, const Dataset& dataset) {
  const at::NoGradGuard no_grad;
  const auto kept = [](const at::Tensor& own) { return own.to(at::kCPU, own.scalar_type(), false, /*copy=*/true); };
  const SegmentAndMeasure::Encoded encoded = model.encode(batch);
  EncodedExam exam{{}, {on_device(encoded.maps, at::kCPU), encoded.layout.cpu()}};
  for (at::Tensor Batch::* field : {&Batch::owners, &Batch::depths, &Batch::masks, &Batch::slice_mm, &Batch::pixel_mm2})
    exam.batch.*field = kept(batch.*field);
  const int own = batch.exams.front();
  exam.undrawn = offsets_for_undrawn(dataset, own).index_select(0, exam.batch.owners);
  exam.classes = at::zeros_like(exam.undrawn, at::kBool);
  auto holds = exam.classes.accessor<bool, 2>();
  for (int64_t series = 0, first = 0; series < exam.batch.depths.size(0);
       first += dataset.stacks[own][series++].depth) {
    const StackMask& mask = dataset.stack_masks[own][series];
    for (const int slice : mask.known_slices) holds[first + slice][0] = true;
    for (int64_t number = 0; number < std::ssize(mask.classes); ++number) {
      for (const int slice : mask.classes[number].slices) holds[first + slice][1 + number] = true;
    }
  }
  return exam;
}

void train_decoders(const std::vector<DecoderJob>& jobs, int64_t steps,
                    const std::function<void(int64_t)>& tell_progress) {
  std::atomic<int64_t> done = 0;
  if (!jobs.front().decoder.parameters().front().is_cpu()) {
    for (const auto& [decoder, exams, seed] : jobs) {
      train_decoder(decoder, exams, steps, seed, [&](const std::function<void()>& step) {
        step();
        tell_progress(++done);
      });
    }
    return;
  }
  // The steps are too small to share out over threads, so each decoder gets its own.
  const int threads = at::get_num_threads(), each = std::max(1, threads / static_cast<int>(jobs.size()));
  at::set_num_threads(each);
  const auto restore = c10::make_scope_exit([&] { at::set_num_threads(threads); });
  std::counting_semaphore<> turns(threads / each);
  std::atomic<bool> is_wanted = true;
  const auto take_turn = [&](const std::function<void()>& step) {
    turns.acquire();
    const auto release = c10::make_scope_exit([&] { turns.release(); });
    if (is_wanted) step();
    ++done;
  };
  std::vector<std::future<void>> workers;
  workers.reserve(jobs.size());
  const auto call_off = c10::make_scope_exit([&] { is_wanted = false; });
  for (const DecoderJob& job : jobs) {
    workers.push_back(std::async(std::launch::async, [&] {
      at::init_num_threads();
      train_decoder(job.decoder, job.exams, steps, job.seed, take_turn);
    }));
  }
  for (std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) tell_progress(done);
    worker.get();
  }
  tell_progress(done);
}

}  // namespace mri
