#pragma once

#include "mri/base/console_log.h"  // IWYU pragma: export
