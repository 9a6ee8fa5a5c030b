#include "train/src/inference/mask_validation.h"

#include "base/internal/files.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/mask_figures.h"
#include "train/src/run/logs.h"
#include "train/src/statistics/caveats.h"
#include "train/src/targets/masks_task.h"

namespace mri {
namespace {

using EvidenceByExam = std::multimap<int, std::vector<PieceEvidence>>;  // for each of its stacks, by class

// The validation exams of a run, each measured by its own fold's model.
class HeldOutMasks {
 public:
  HeldOutMasks(const std::filesystem::path& run, const Dataset& dataset, const ModelPlan& plan,
               const Hardware& hardware, ExamNotes notes)
      : run_(run),
        dataset_(dataset),
        plan_(plan),
        notes_(std::move(notes)),
        evaluation_{hardware, plan.options.runtime, plan.options.plan, plan.options.model.adjacent} {
    for (auto& [id, note] : notes_) std::erase(note.caveats, caveat::fitted_calibration);
    evaluation_.hardware.group = {};
    evaluation_.runtime.storage = Storage::streamed;
  }

  // Those that are `wanted`. Their earlier rows are replaced.
  EvidenceByExam measure(const std::function<bool(int)>& wanted, const std::function<PieceRule(int)>& rule, Log& log) {
    EvidenceByExam evidence;
    for (const std::optional<int> fold : folds_to_train(dataset_.manifest)) {
      std::vector<int> exams = exams_in(with_fold_held_out(dataset_, fold).manifest, Split::valid);
      std::erase_if(exams, std::not_fn(wanted));
      if (exams.empty()) continue;
      const std::vector models =
          load_models(weights_of(fold), plan_.options.model.custom_encoder, evaluation_.hardware.device);
      models[0].model->slices_at_once = plan_.slices_at_once;
      const MaskJob job{models, dataset_, exams, evaluation_, false, rule};
      MaskMeter meter(job, notes_);
      for_each_mask(job, log, [&](int exam, int64_t series, const PredictedMask& mask) {
        const std::optional<LabelMap> truth = meter.add(exam, series, mask);
        std::vector<PieceEvidence>& own = evidence.emplace(exam, dataset_.mask_values.size())->second;
        for (size_t number = 0; truth && number < own.size(); ++number) {
          if (dataset_.stack_masks[exam][series].annotates(number))
            own[number] = weigh_pieces(mask.map, *truth, dataset_.mask_values[number]);
        }
      });
      Segmentations own = meter.finish(log);
      for (Exam& exam : own.exams) exam.fold = fold.value_or(0);
      for (size_t row = 0; row < exams.size(); ++row) rows_[exams[row]] = rows_of(own, {row});
    }
    return evidence;
  }

  [[nodiscard]] std::filesystem::path weights_of(std::optional<int> fold) const {
    return model_folder(run_, fold) / "best.safetensors";
  }

  // Of one fold, or of all.
  [[nodiscard]] std::string table(std::optional<int> fold) const {
    Segmentations all{.classes = mask_columns(dataset_), .groups = dataset_.manifest.groups};
    for (const auto& [exam, own] : rows_) {
      if (fold && own.exams[0].fold != fold) continue;
      all.exams.push_back(own.exams[0]);
      all.dice.push_back(own.dice[0]);
      all.figures.push_back(own.figures[0]);
      all.confidence.push_back(own.confidence[0]);
      all.notes.insert(own.notes.begin(), own.notes.end());
    }
    return format_table(all);
  }

 private:
  const std::filesystem::path& run_;
  const Dataset& dataset_;
  const ModelPlan& plan_;
  ExamNotes notes_;
  Evaluation evaluation_;
  std::map<int, Segmentations> rows_;
};

// By exam: its fold, or else one of five groups of patients.
std::map<int, int> blocks_of_exams(const Manifest& manifest, const EvidenceByExam& evidence) {
  std::map<std::string, int> patients;
  std::map<int, int> blocks;
  for (const auto& [exam, own] : evidence) {
    const int place = patients.try_emplace(manifest.exams[exam].patient, patients.size()).first->second;
    blocks[exam] = manifest.exams[exam].fold.value_or(place % 5);
  }
  return blocks;
}

PieceRule rule_from(const EvidenceByExam& evidence, const std::function<bool(int)>& counts) {
  PieceRule rule(evidence.empty() ? 0 : evidence.begin()->second.size());
  for (size_t number = 0; number < rule.size(); ++number) {
    std::vector<const PieceEvidence*> stacks;
    for (const auto& [exam, own] : evidence) {
      if (counts(exam)) stacks.push_back(&own[number]);
    }
    rule[number] = least_piece(stacks);
  }
  return rule;
}

void choose_piece_rule(HeldOutMasks& masks, const EvidenceByExam& evidence, const Dataset& dataset, Log& log) {
  const std::map<int, int> blocks = blocks_of_exams(dataset.manifest, evidence);
  std::map<int, PieceRule> by_block;
  std::set<int> changed;
  for (const auto& [exam, own] : evidence) {
    const int block = blocks.at(exam);
    if (!by_block.contains(block))
      by_block[block] = rule_from(evidence, [&](int other) { return blocks.at(other) != block; });
    for (size_t number = 0; number < own.size(); ++number) {
      // The last piece is the smallest. Of a mask that is not whole, none is known.
      const auto& pieces = own[number].pieces;
      if ((pieces.empty() ? 0 : pieces.back()[0]) < by_block[block][number]) changed.insert(exam);
    }
  }
  ProgressLog quiet(log);
  masks.measure([&](int exam) { return changed.contains(exam); },
                [&](int exam) { return by_block.at(blocks.at(exam)); }, quiet);
  const PieceRule rule = rule_from(evidence, [](int /*exam*/) { return true; });
  if (std::ranges::count(rule, 0) == std::ssize(rule)) return;
  for (const std::optional<int> fold : folds_to_train(dataset.manifest)) store_piece_rule(masks.weights_of(fold), rule);
  for (size_t number = 0; number < rule.size(); ++number) {
    if (rule[number] == 0) continue;
    log.note(
        fmt::format("Pieces of class {} under {:.3g} mm³ are removed: in held-out exams they were mostly false. "
                    "--min-component 0 keeps them.",
                    class_names(dataset)[number], rule[number]));
  }
}

}  // namespace

void measure_validation(const std::filesystem::path& run, const char* table, const Dataset& dataset,
                        const ModelPlan& plan, const Hardware& hardware, ExamNotes notes, Log& log) {
  HeldOutMasks masks(run, dataset, plan, hardware, std::move(notes));
  const EvidenceByExam evidence =
      masks.measure([](int /*exam*/) { return true; }, [](int /*exam*/) { return PieceRule(); }, log);
  if (!plan.options.min_component && plan.model.encoder != "unet") choose_piece_rule(masks, evidence, dataset, log);
  for (const std::optional<int> fold : folds_to_train(dataset.manifest)) {
    if (fold) write_file(model_folder(run, fold) / table, {masks.table(fold)});
  }
  write_file(run / table, {masks.table({})});
}

}  // namespace mri
