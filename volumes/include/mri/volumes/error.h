#pragma once

#include "mri/base/error.h"  // IWYU pragma: export
