#pragma once

#include "mri/base/log.h"  // IWYU pragma: export
