#include "models/internal/files/safetensors.h"

#include <ATen/ATen.h>

#include <algorithm>

namespace mri {
namespace {

using TypeName = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<TypeName, 15> type_names = {{{"F64", at::kDouble},
                                                  {"F32", at::kFloat},
                                                  {"F16", at::kHalf},
                                                  {"BF16", at::kBFloat16},
                                                  {"I64", at::kLong},
                                                  {"I32", at::kInt},
                                                  {"I16", at::kShort},
                                                  {"I8", at::kChar},
                                                  {"U8", at::kByte},
                                                  {"BOOL", at::kBool},
                                                  {"U16", at::kUInt16},
                                                  {"U32", at::kUInt32},
                                                  {"U64", at::kUInt64},
                                                  {"F8_E4M3", at::kFloat8_e4m3fn},
                                                  {"F8_E5M2", at::kFloat8_e5m2}}};

}  // namespace

NamedTensors to_torch(const StoredTensors& tensors) {
  NamedTensors converted;
  for (const auto& [name, tensor] : tensors) {
    converted[name] = at::from_blob(
        const_cast<char*>(tensor.bytes.data()), tensor.shape, [owner = tensor.owner](void* /*bytes*/) {},
        at::TensorOptions(std::ranges::find(type_names, tensor.type, &TypeName::first)->second));
  }
  return converted;
}

StoredTensors to_stored(const NamedTensors& tensors) {
  StoredTensors converted;
  for (const auto& [name, tensor] : tensors) {
    const auto plain = std::make_shared<at::Tensor>(tensor.cpu().contiguous());
    converted[name] = {std::string(std::ranges::find(type_names, plain->scalar_type(), &TypeName::second)->first),
                       plain->sizes().vec(),
                       {static_cast<const char*>(plain->const_data_ptr()), plain->nbytes()},
                       plain};
  }
  return converted;
}

}  // namespace mri
