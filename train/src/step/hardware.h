#pragma once

// From the options for the hardware to what a step runs on.

#include "device/internal/hardware.h"
#include "device/internal/memory.h"
#include "mri/batching/loader.h"
#include "mri/train/options.h"

namespace mri {

/// The precision for a card, or for this CPU if there is none, and why.
std::pair<Precision, std::string> choose_precision(Precision wanted, const std::optional<cuda::Card>& card);

/// Resolves the device, precision and threads in `options`, sets them and this thread's fused layers up, connects the
/// group's devices, and says what it chose and why.
Hardware choose_hardware(RuntimeOptions& options, Log& log, const ProcessGroup& group = {});

/// Of a precision that is resolved.
at::ScalarType type_of(Precision precision);

/// For evaluation on this hardware.
LoaderOptions loader_options(const Hardware& hardware, const RuntimeOptions& runtime, const PlanOptions& plan,
                             bool resident);

}  // namespace mri
