#include "tests/support/stand_in.h"

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <c10/core/impl/alloc_cpu.h>
#include <torch/library.h>

#include <atomic>
#include <set>

namespace mri::testing {
namespace {

constexpr auto device_type = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);

std::atomic<int64_t> read_back_count = 0;
std::atomic<int64_t> copied_back_count = 0;
// The fallback computes on host copies, which a real device would not make.
thread_local bool in_fallback = false;

struct Allocator : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* data = c10::alloc_cpu(bytes);
    return {data, data, c10::free_cpu, stand_in};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

struct Guard : c10::impl::NoOpDeviceGuardImpl<device_type> {
  [[nodiscard]] c10::Device exchangeDevice(c10::Device /*device*/) const override { return stand_in; }
  [[nodiscard]] c10::Device getDevice() const override { return stand_in; }
  [[nodiscard]] c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, stand_in);
  }
  [[nodiscard]] c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
};

struct Hooks : at::PrivateUse1HooksInterface {
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
};

Allocator allocator;

// Before any test, since autograd counts the devices once.
const bool registered = [] {
  static Guard guard;
  static Hooks hooks;
  c10::register_privateuse1_backend("standin");
  c10::SetAllocator(device_type, &allocator);
  const c10::impl::DeviceGuardImplRegistrar registrar(device_type, &guard);
  at::RegisterPrivateUse1HooksInterface(&hooks);
  return true;
}();

at::Tensor host_view(const at::Tensor& tensor) {
  return tensor.is_cpu() ? tensor
                         : at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.scalar_type());
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                 std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/,
                 std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator, keys, c10::dtype_or_default(type), format);
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> type,
                         std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                         std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(sizes, strides, &allocator, keys, c10::dtype_or_default(type));
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): libtorch fixes this signature.
const at::Tensor& resize_in_place(const at::Tensor& tensor, at::IntArrayRef sizes,
                                  std::optional<at::MemoryFormat> format) {
  if (tensor.sizes() == sizes) return tensor;
  const at::Tensor fresh = empty(sizes, tensor.scalar_type(), {}, {}, {}, format);
  tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(fresh.storage());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(fresh.sizes(), fresh.strides(), 0);
  return tensor;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

at::Tensor copy_from(const at::Tensor& from, const at::Tensor& to, bool /*non_blocking*/) {
  if (to.is_cpu() && !in_fallback) {
    ++read_back_count;
    copied_back_count += to.numel();
  }
  if (to.numel() > 0) host_view(to).copy_(host_view(from));
  return to;
}

at::Tensor copy_from_and_resize(const at::Tensor& from, const at::Tensor& to) {
  return copy_from(from, resize_in_place(to, from.sizes(), {}), false);
}

void check_placement(const std::string& operation, const at::Tensor& tensor) {
  // A single number may come from the host, as on a GPU.
  TORCH_CHECK(!tensor.defined() || !tensor.is_cpu() || tensor.dim() == 0, "a host tensor was passed to ", operation);
}

using OptionalTensor = std::optional<at::Tensor>;

at::Tensor on_host(const OptionalTensor& given) {
  const at::Tensor tensor = given.value_or(at::Tensor());
  check_placement("a layer", tensor);
  return tensor.defined() ? host_view(tensor) : tensor;
}

at::Tensor on_device(const at::Tensor& tensor) { return tensor.defined() ? tensor.to(stand_in) : tensor; }

at::Tensor convolution(const at::Tensor& input, const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                       at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed,
                       at::IntArrayRef output_padding, int64_t groups) {
  return on_device(at::convolution(on_host(input), on_host(weight), on_host(bias), stride, padding, dilation,
                                   transposed, output_padding, groups));
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> convolution_backward(const at::Tensor& gradient, const at::Tensor& input,
                                                                    const at::Tensor& weight, at::IntArrayRef stride,
                                                                    at::IntArrayRef padding, at::IntArrayRef dilation,
                                                                    bool transposed, at::IntArrayRef output_padding,
                                                                    int64_t groups, std::array<bool, 3> wanted) {
  const auto [of_input, of_weight, of_bias] = at::convolution_backward(
      on_host(gradient), on_host(input), on_host(weight), at::IntArrayRef(weight.sizes().data(), 1), stride, padding,
      dilation, transposed, output_padding, groups, wanted);
  return {on_device(of_input), on_device(of_weight), on_device(of_bias)};
}

// Its schema does not say that it changes the running statistics, so the fallback would drop the change.
std::tuple<at::Tensor, at::Tensor, at::Tensor> batch_norm_in_place(
    const at::Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias, const OptionalTensor& mean,
    const OptionalTensor& variance, bool training, double momentum, double epsilon) {
  const auto [out, used_mean, used_deviation] = at::native_batch_norm(
      on_host(input), on_host(weight), on_host(bias), on_host(mean), on_host(variance), training, momentum, epsilon);
  return {on_device(out), on_device(used_mean), on_device(used_deviation)};
}

bool shares_type(const at::Tensor& /*self*/, const at::Tensor& /*from*/) { return true; }

void fallback(const c10::OperatorHandle& operation, torch::jit::Stack* stack) {
  // These give the host a value, or a shape that depends on values.
  static const std::set<std::string> waiting = {"aten::_local_scalar_dense",
                                                "aten::nonzero",
                                                "aten::masked_select",
                                                "aten::_unique2",
                                                "aten::equal",
                                                "aten::bincount",
                                                "aten::repeat_interleave"};
  const std::string& name = operation.schema().name();
  if (waiting.contains(name)) ++read_back_count;
  for (const c10::IValue& argument : torch::jit::last(*stack, operation.schema().arguments().size())) {
    if (argument.isTensor()) check_placement(name, argument.toTensor());
    if (!argument.isList()) continue;
    for (const c10::IValue& item : argument.toListRef()) {
      if (!item.isTensor()) continue;
      check_placement(name, item.toTensor());
      if (name.starts_with("aten::index") && item.toTensor().scalar_type() == at::kBool) ++read_back_count;
    }
  }
  const bool outer = std::exchange(in_fallback, true);
  at::native::cpu_fallback(operation, stack);
  in_fallback = outer;
}

}  // namespace

int64_t read_backs() { return read_back_count; }

int64_t values_copied_back() { return copied_back_count; }

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize_in_place);
  library.impl("_copy_from", copy_from);
  library.impl("_copy_from_and_resize", copy_from_and_resize);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("_has_compatible_shallow_copy_type", shares_type);
  library.impl("native_batch_norm", batch_norm_in_place);
  library.impl("convolution_overrideable", convolution);
  library.impl("convolution_backward_overrideable", convolution_backward);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&fallback>());
}

}  // namespace mri::testing
