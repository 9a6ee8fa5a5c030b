#pragma once

// The one seam to CUDA. A build without it links absent.cpp, where only built() and device_count() may be called.

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>

namespace mri::cuda {

bool built();
int device_count();

struct Card {
  std::string name;
  bool has_bf16 = false;
  bool has_fast_fp16 = false;
};

Card card(at::Device device);
/// Makes `device` the current one, and turns TF32 off so that fp32 means fp32.
void select(at::Device device);
int64_t free_bytes(at::Device device);
/// Makes allocations past `bytes` fail as if the card were that small.
void limit_memory(at::Device device, int64_t bytes);
void release_cached_memory();
void synchronize();
/// While on, anything that makes the host wait for the device throws.
void forbid_synchronization(bool forbid);

/// As render_plain, but returns [n, size, size].
at::Tensor render(const at::Tensor& bank, const at::Tensor& rows, const at::Tensor& transforms,
                  at::ScalarType precision);

/// Copies a pinned tensor on a side stream, so that it overlaps the steps before it. The current stream waits for it.
at::Tensor upload(const at::Tensor& pinned, at::Device device);

/// Returns a function to call once a step. It holds the host back when that is `steps` ahead of the device, which
/// bounds the buffers in flight and still leaves the device work to do.
std::function<void()> limit_lead(int steps);

/// Runs `work` a few times to warm it up, captures it as a graph, and returns the function that replays it.
std::function<void()> capture(const std::function<void()>& work);

/// Joins the processes' GPUs through NCCL, and returns a function that sums a float32 tensor over them in place, on the
/// current stream. `broadcast` must give every rank the bytes that rank 0 passes.
std::function<void(const at::Tensor&)> connect(int rank, int ranks, const std::function<void(void*, int)>& broadcast);

}  // namespace mri::cuda
