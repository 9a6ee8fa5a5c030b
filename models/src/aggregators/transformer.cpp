// Each slice attends to all slices of its exam, and knows its series and its place in its stack.

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "models/internal/layers/layers.h"
#include "mri/models/aggregator.h"
#include "mri/models/pooling.h"

namespace mri {
namespace {

struct SliceMixer : torch::nn::Module {
  SliceMixer(int64_t width, int64_t head_count, at::Generator& generator)
      : heads(head_count),
        norm1(Builder::layer_norm(*this, "norm1", width)),
        norm2(Builder::layer_norm(*this, "norm2", width)),
        queries_keys_values(register_module("qkv", std::make_shared<Linear>(width, 3 * width, generator))),
        output(register_module("output", std::make_shared<Linear>(width, width, generator))),
        expand(register_module("expand", std::make_shared<Linear>(width, 2 * width, generator))),
        contract(register_module("contract", std::make_shared<Linear>(2 * width, width, generator))) {}

  at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& may_attend) const {
    const std::vector<at::Tensor> parts =
        (*queries_keys_values)((*norm1)(tokens)).view({1, tokens.size(0), 3 * heads, -1}).transpose(1, 2).chunk(3, 1);
    const at::Tensor attended = at::scaled_dot_product_attention(parts[0], parts[1], parts[2], may_attend);
    const at::Tensor mixed = tokens + (*output)(attended.transpose(1, 2).reshape(tokens.sizes()));
    return mixed + (*contract)(at::gelu((*expand)((*norm2)(mixed))));
  }

  int64_t heads;
  std::shared_ptr<LayerNorm> norm1, norm2;
  std::shared_ptr<Linear> queries_keys_values, output, expand, contract;
};

// Its sizes are the width of a token, the heads, the layers, and the cosines that tell a place.
struct SliceTransformer : Aggregator {
  SliceTransformer(const AggregatorShape& shape, at::Generator& generator)
      : Aggregator({shape.series, 2 * shape.sizes.at(0), shape.outputs, {}}, generator) {
    const int64_t width = shape.sizes.at(0);
    first_norm = Builder::layer_norm(*this, "norm", shape.width);
    content = register_module("content", std::make_shared<Linear>(shape.width, width, generator));
    place = register_module("place", std::make_shared<Linear>(shape.sizes.at(3), width, generator));
    of_series = register_parameter("series", at::empty({shape.series, width}).normal_(0, 0.2, generator));
    for (int64_t layer = 0; layer < shape.sizes.at(2); ++layer) {
      layers.push_back(register_module(fmt::format("layer{}", layer),
                                       std::make_shared<SliceMixer>(width, shape.sizes.at(1), generator)));
    }
  }

  [[nodiscard]] at::Tensor forward(const at::Tensor& features, const Batch& batch) const override {
    const int64_t series = of_series.size(0);
    at::Tensor tokens = (*content)((*first_norm)(features)) +
                        (*place)(cosines_along_stacks(place->weight.size(1), batch.owners, batch.depths)) +
                        of_series.index_select(0, batch.owners.remainder(series));
    const at::Tensor exams = batch.owners.div(series, "floor"), same_exam = exams.unsqueeze(1) == exams;
    for (const std::shared_ptr<SliceMixer>& layer : layers) tokens = (*layer)(tokens, same_exam);
    return project(at::cat(
        {mean_by_stack(tokens, batch.owners, batch.depths), max_by_stack(tokens, batch.owners, batch.depths)}, 1));
  }

  std::shared_ptr<LayerNorm> first_norm;
  std::shared_ptr<Linear> content, place;
  at::Tensor of_series;
  std::vector<std::shared_ptr<SliceMixer>> layers;
};

}  // namespace

std::vector<AggregatorSpec> transformer_aggregators() {
  return {{"transformer", make_aggregator<SliceTransformer>, {128, 4, 2, 8}}};
}

}  // namespace mri
