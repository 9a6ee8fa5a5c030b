#pragma once

// Which labels of a table are the classes of one target, and how many exams each has.

#include "mri/train/score.h"

namespace mri {

struct ClassLabels {
  Target target;
  std::vector<size_t> labels;  ///< by class, the place among the table's labels
};

/// For each of the table's targets that has classes, and all of them among the labels.
std::vector<ClassLabels> class_labels_of(const Predictions& table);

/// The places of one binary label, or of all the classes of one target.
using TargetLabels = std::vector<size_t>;

/// Each of the table's labels is in one.
std::vector<TargetLabels> labels_by_target(const Predictions& table);

/// Finds them in a table that was read: labels <name>_<class> of which each exam has exactly one. Their probabilities
/// must sum to 1, unless the name is among those `declared`.
std::vector<Target> infer_targets(const Predictions& table, const std::vector<std::string>& declared);

/// For a table that was read. Where classes have only logits, and those are no log-odds, they are what goes into a
/// softmax: this gives them its probabilities and log-odds. `with_probabilities` names the labels that have their own.
void apply_softmax_to_classes(Predictions& table, const std::vector<std::string>& with_probabilities);

struct ClassCounts {
  int negatives = 0;
  int positives = 0;
};

ClassCounts count_classes(const Manifest& manifest, const std::vector<int>& exams, size_t label);

/// The class with the highest of an exam's `values`, which are by label.
size_t highest_class(const ClassLabels& classes, const std::vector<double>& values);

}  // namespace mri
