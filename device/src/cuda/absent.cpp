#include "device/internal/cuda/cuda.h"
#include "mri/base/error.h"

namespace mri::cuda {
namespace {

[[noreturn]] void absent() { throw Error("This build lacks CUDA. Build with MRI_ENV=cuda13, or -DMRI_WITH_CUDA=ON."); }

}  // namespace

Survey survey() { return {}; }

Card card(at::Device) { absent(); }
void select(at::Device, bool) { absent(); }
int64_t free_bytes(at::Device) { absent(); }
int64_t held_bytes(at::Device) { absent(); }
void limit_memory(at::Device, int64_t) { absent(); }
void release_cached_memory() { absent(); }
void synchronize() { absent(); }
void forbid_synchronization(bool) { absent(); }
at::Tensor render(const at::Tensor&, const at::Tensor&, const at::Tensor&, at::ScalarType) { absent(); }
void run_layer(const LayerJob&) { absent(); }
at::Tensor convolve_and_rectify(const at::Tensor&, const at::Tensor&, const at::Tensor&, const at::Tensor&, int64_t,
                                int64_t) {
  absent();
}
at::Tensor upload(const at::Tensor&, at::Device) { absent(); }
std::function<void()> limit_lead(int) { absent(); }
std::function<void()> capture(const std::function<void()>&) { absent(); }
std::function<Sum()> join(int, int, const std::function<void(void*, int)>&) { absent(); }

}  // namespace mri::cuda
