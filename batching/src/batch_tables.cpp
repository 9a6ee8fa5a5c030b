#include "batching/src/batch_tables.h"

#include <c10/util/accumulate.h>

#include "device/internal/cuda/warp_pixel.h"
#include "device/internal/memory.h"

namespace mri {

BatchTables::BatchTables(const BatchShape& shape, int64_t real_slices, at::Device destination) : shape_(shape) {
  batch.real_slices = real_slices;
  const auto allocate = [&](BatchField::Holds holds, at::ScalarType type) {
    int64_t count = 0;
    for (const Part& part : parts(holds)) count += c10::multiply_integers(part.sizes);
    return host_tensor({count}, type, destination);
  };
  indices_ = allocate(BatchField::Holds::indices, at::kLong);
  numbers_ = allocate(BatchField::Holds::numbers, at::kFloat);
  make_views();
}

BatchTables BatchTables::on(at::Device device) const {
  BatchTables moved = *this;
  moved.indices_ = upload(indices_, device);
  moved.numbers_ = upload(numbers_, device);
  moved.make_views();
  return moved;
}

std::vector<BatchTables::Part> BatchTables::parts(BatchField::Holds holds) {
  const int64_t pictures = shape_.slices * shape_.channels;
  std::vector<Part> found = {{&transforms, {pictures, slice_transform_floats}}};
  if (holds == BatchField::Holds::indices) found = {{&rows, {pictures}}, {&batch.unpadded, {batch.real_slices}}};
  for (const BatchField& field : batch_fields) {
    if (field.holds == holds) found.push_back({&(batch.*field.tensor), field.sizes(shape_)});
  }
  return found;
}

void BatchTables::make_views() {
  for (const auto& [holds, whole] :
       {std::pair(BatchField::Holds::indices, indices_), {BatchField::Holds::numbers, numbers_}}) {
    int64_t first = 0;
    for (const Part& part : parts(holds)) {
      *part.view = whole.narrow(0, first, c10::multiply_integers(part.sizes)).view(part.sizes);
      first += part.view->numel();
    }
  }
}

}  // namespace mri
