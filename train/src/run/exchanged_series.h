#pragma once

// How each two series of an exam differ. Each alone may lie within what training had, and still be in the other's
// place.

#include <nlohmann/json.hpp>

#include "mri/volumes/dataset.h"

namespace mri {

/// Of the exams in `train`, by series: a list with what tells it from each later one, where anything does.
std::vector<nlohmann::json> summarise_series_pairs(const Dataset& dataset);

/// The pairs of an exam's series that look exchanged. `pairs` is as above.
std::vector<std::array<size_t, 2>> find_exchanged_series(const std::vector<nlohmann::json>& pairs,
                                                         const Dataset& dataset, size_t exam);

}  // namespace mri
