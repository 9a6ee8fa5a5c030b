#pragma once

// What the parts of the module share.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "mri/base/log.h"
#include "mri/base/option.h"
#include "mri/train/options.h"

namespace mri {

namespace nb = nanobind;

/// Each option's value as it would be typed. Paths, since those keep bytes that are not UTF-8.
using TypedOptions = std::map<std::string, std::filesystem::path>;

/// By its name, or by another that it has.
bool is_called(const Option& option, const std::string& name);

/// Throws an Error for a name that `options` lacks, and says that `taker` does not take it.
void set_options(const Options& options, const TypedOptions& typed, std::string_view taker);

/// The options that decide what a network is given, which a model and its batches must agree on.
std::map<std::string, Option::Value> preparation_of(FitOptions options);

/// Text that may hold a file's name.
nb::str text_of(std::string_view bytes);

/// Hands `values` over to numpy. `strides` count elements; empty: C order.
template <class Value>
nb::object array_of(std::vector<Value> values, const std::array<size_t, 3>& shape, const int64_t* strides = nullptr) {
  auto* kept = new std::vector<Value>(std::move(values));
  const nb::capsule owner(kept, [](void* own) noexcept { delete static_cast<std::vector<Value>*>(own); });
  return nb::cast(nb::ndarray<nb::numpy, Value>(kept->data(), shape.size(), shape.data(), owner, strides));
}

void bind_channel(nb::module_& module);
void bind_scans(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_masks(nb::module_& module);
void bind_weights(nb::module_& module);

}  // namespace mri
