#pragma once

// The one seam to CUDA. A build without it links absent.cpp, where only survey() may be called.

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>

namespace mri::cuda {

struct LayerJob;

/// What CUDA finds on this machine. Versions are CUDA's own numbers, such as 13000 for 13.0.
struct Survey {
  int cards = 0;
  int runtime = 0;         ///< that this build needs; 0 in a build without CUDA
  int driver = 0;          ///< the latest that the driver supports; 0 if its library was not found
  std::string error = {};  ///< CUDA's words for why it has no cards
};

Survey survey();

struct Card {
  std::string name;
  bool has_bf16 = false;
  bool has_fast_fp16 = false;
  std::string uuid = {};  ///< the same in every process that sees this card, under whatever number
};

Card card(at::Device device);
/// Makes `device` the current one. Without `tf32`, fp32 means fp32.
void select(at::Device device, bool tf32);
int64_t free_bytes(at::Device device);
/// What libtorch's allocator holds once it has given back all that it can: tensors, and the pools of graphs.
int64_t held_bytes(at::Device device);
/// Makes allocations past `bytes` fail as if the card were that small.
void limit_memory(at::Device device, int64_t bytes);
void release_cached_memory();
void synchronize();
/// While on, anything that makes the host wait for the device throws.
void forbid_synchronization(bool forbid);

/// As render_plain, but returns [n, size, size].
at::Tensor render(const at::Tensor& store, const at::Tensor& rows, const at::Tensor& transforms,
                  at::ScalarType precision);

/// On the current device and stream.
void run_layer(const LayerJob& job);

/// ReLU(conv2d + bias + residual) as one operation of cuDNN's. `residual` must be defined.
at::Tensor convolve_and_rectify(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                                const at::Tensor& residual, int64_t stride, int64_t padding);

/// Copies a pinned tensor on a side stream, so that it overlaps the steps before it. The current stream waits for it.
at::Tensor upload(const at::Tensor& pinned, at::Device device);

/// Returns a function to call once a step. It holds the host back when that is `steps` ahead of the device, which
/// bounds the buffers in flight and the wait for a stop, and still leaves the device work to do.
std::function<void()> limit_lead(int steps);

/// Runs `work` a few times to warm it up, captures it as a graph, and returns the function that replays it. If
/// `work` waits for the device or cannot be captured, it throws, and the device is fit for use.
std::function<void()> capture(const std::function<void()>& work);

/// Sums a float32 tensor over the processes' GPUs in place, on the current stream.
using Sum = std::function<void(const at::Tensor&)>;

/// Joins the processes' GPUs through NCCL, which takes its buffers now. `broadcast` must give every rank the bytes that
/// rank 0 passes. The result makes Sums. While one of those lives, a fault in the network ends the process, which may
/// by then be waiting for the device. At other times the other ranks are free to leave.
std::function<Sum()> join(int rank, int ranks, const std::function<void(void*, int)>& broadcast);

}  // namespace mri::cuda
