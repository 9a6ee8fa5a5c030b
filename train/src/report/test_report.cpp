// The report of a model on exams that it was not made with.

#include <fmt/format.h>

#include <algorithm>

#include "base/internal/files.h"
#include "device/internal/memory.h"
#include "mri/train/report.h"
#include "mri/train/target_kinds.h"
#include "train/internal/run/layout.h"
#include "train/src/inference/case_view.h"
#include "train/src/inference/predicting_pass.h"
#include "train/src/report/cases.h"
#include "train/src/report/cohort.h"
#include "train/src/report/export.h"
#include "train/src/report/outline.h"
#include "train/src/report/shift.h"

namespace mri {
namespace {

// What has no truth in the data is predicted, and not scored.
RunTables scorable(const Predicted& predicted) {
  RunTables tables;
  if (std::ranges::any_of(predicted.scores.exams, has_any_truth)) tables.exams = predicted.scores;
  if (std::ranges::any_of(score(predicted.mask_figures), &ClassScore::exams)) tables.masks = predicted.mask_figures;
  return tables;
}

Section against_training(const LoadedRun& run, const NewExams& exams) {
  const Metadata& metadata = run.models.front().metadata;
  if (!metadata.contains(training_cohort_key))
    return {"no-shift", "Against the training exams", {"These weights hold no description of their training exams."}};
  return shift_section(read_characteristics(metadata.at(training_cohort_key)), characterise(exams.dataset, exams.all));
}

Section methods_of_test(const LoadedRun& run, const RunTables& tables, const Findings& findings) {
  Section own{section::methods, "Methods"};
  if (const std::string methods = methods_of(run.path); !methods.empty()) own.paragraphs = {"Development. " + methods};
  own.paragraphs.push_back(fmt::format(
      "Test. We then tested {} on {}. Nothing was fitted or chosen on them{}. {}The software was mri-train {}.",
      run.models.size() > 1 ? fmt::format("the mean of the {} folds' models", run.models.size()) : "the model",
      count_exams(exams_of(tables)), findings.caveats.empty() ? "" : " in this test; see the caveats above",
      findings.statistics, MRI_VERSION));
  if (!run.options.thresholds.empty() && tables.exams)
    own.paragraphs.emplace_back(
        "For this test, other thresholds than the run's were asked for, as the table of calls gives them. Any that aim "
        "at a sensitivity or a specificity were chosen on the run's validation exams.");
  own.notes = {"A paper must add where the exams and labels came from, and how often they were looked at."};
  return own;
}

Json cases_of_test(const LoadedRun& run, const NewExams& exams, const RunTables& tables, Log& log) try {
  const Hardware& hardware = run.evaluation.hardware;
  return worst_cases(tables, exams.dataset,
                     {[&](const Exam&) -> const std::vector<SavedModel>& { return run.models; },
                      one_by_one(hardware.device, run.trained()), hardware.precision, run.options.memory_gb},
                     log);
} catch (const std::exception& failure) {
  const std::string_view cause = failure.what();
  log.warn(fmt::format("The report has no pictures ({}).", cause.substr(0, cause.find('\n'))));
  return Json::array();
}

}  // namespace

Predicted evaluate(const std::filesystem::path& run, const std::filesystem::path& data,
                   const std::filesystem::path& out, const PredictOptions& options, Log& log) {
  check_new_folder(out, "--out");
  const std::string lacks_truths =
      data.string() + " has no values for the run's labels or masks. Use `predict` for data without them.";
  return with_plain_errors([&] {
    const LoadedRun loaded(run, options, log);
    const TableNames names = table_names(loaded.trained());
    std::optional<Scorer> scorer;
    if (names.of_exams != nullptr) scorer.emplace(loaded, log);
    const NewExams exams = loaded.open(data, names.of_masks != nullptr, log);
    const Dataset& dataset = exams.dataset;
    const auto has_mask = [](const std::vector<StackMask>& masks) {
      return std::ranges::any_of(masks, [](const StackMask& mask) { return mask.stack.depth > 0; });
    };
    if (std::ranges::none_of(dataset.manifest.exams, has_any_truth) &&
        std::ranges::none_of(dataset.stack_masks, has_mask))
      throw Error(lacks_truths);

    Predicted predicted = predict_exams(loaded, exams, {.mask_folder = names.of_masks != nullptr ? out / "masks" : ""},
                                        scorer ? &*scorer : nullptr, log);
    make_folder(out);
    if (names.of_exams != nullptr) write_predictions(out / names.of_exams, predicted.scores);
    if (names.of_masks != nullptr) write_segmentations(out / names.of_masks, predicted.mask_figures);

    const RunTables tables = scorable(predicted);
    if (!tables.exams && !tables.masks) throw Error(lacks_truths);
    const Findings findings = findings_of(tables, {}, tables.masks ? tables.masks->caveats : tables.exams->caveats);
    const std::string name = name_of_model(run);
    Page page = start_page(fmt::format("{} on {}", name, weakly_canonical(absolute(data)).filename().string()),
                           fmt::format("The model {} was tested on {}.", name, count_exams(dataset.manifest.exams)),
                           tables, findings);
    page.sections.push_back(
        cases_section(cases_of_test(loaded, exams, tables, log), note_on_heat(loaded.models.front().description)));
    page.sections.push_back(exams_section({dataset.skipped, {{"in other splits", dataset.in_other_splits}}}, tables,
                                          summarise_data(dataset, /*by_split=*/false)));
    page.sections.push_back(against_training(loaded, exams));
    page.sections.push_back(methods_of_test(loaded, tables, findings));
    page.sections.push_back(checklist_section(page));
    write_page(out, page);
    return predicted;
  });
}

}  // namespace mri
