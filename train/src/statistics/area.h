#pragma once

// The area under the ROC curve, and how sure it is. Rankings must have both classes.

#include "train/src/statistics/ranking.h"

namespace mri {

double area_of(const Ranking& ranking);

/// Sets `auc` and `auc_variance`.
void estimate_area(const Ranking& ranking, LabelScore& score);

/// Of two rankings of the same exams.
Difference test_areas(const Ranking& ours, const Ranking& other);

/// The interval whose ends lie `deviation` times 1.96 from a share, measured on the logit scale.
Estimate on_logit_scale(double share, double deviation);

}  // namespace mri
