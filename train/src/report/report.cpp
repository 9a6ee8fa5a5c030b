#include "train/src/report/report.h"

#include <fmt/format.h>
#include <torch/version.h>

#include <algorithm>
#include <sstream>

#include "base/internal/files.h"
#include "base/internal/hash.h"
#include "device/internal/memory.h"
#include "train/internal/run/layout.h"
#include "train/internal/run/model_metadata.h"
#include "train/internal/run/results.h"
#include "train/src/inference/case_view.h"
#include "train/src/inference/centring.h"
#include "train/src/options/heads.h"
#include "train/src/report/cases.h"
#include "train/src/report/cohort.h"
#include "train/src/report/outline.h"
#include "train/src/report/sections.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/migrations.h"
#include "train/src/run/run_tables.h"
#include "train/src/run/stage_times.h"
#include "volumes/internal/tables/table.h"

namespace mri {
namespace {

namespace fs = std::filesystem;

void save_exhibits(const fs::path& run, const Json& exhibits) {
  write_file(run / "report.json", {exhibits.dump(-1, ' ', false, Json::error_handler_t::replace)});
}

// What needs the scans is kept, so that the page can be made again without them. The pictures come later.
Json write_exhibits(const fs::path& run, const Dataset& dataset, const FitOptions& options) {
  Json exhibits = {
      {"format_version", run_version},
      {"names_patients",
       std::ranges::any_of(dataset.manifest.exams, [](const Exam& exam) { return exam.patient != exam.id; })},
      {"data", summarise_data(dataset, /*by_split=*/true)},
      {"baselines",
       options.data.labels.empty() ? Json::array() : score_baselines(dataset, read_results(run / "predictions.csv"))},
      {"cases", Json::array()},
      {"lacks_pictures", true},
      {"versions", fmt::format("mri-train {}, libtorch {}", MRI_VERSION, TORCH_VERSION)},
  };
  save_exhibits(run, exhibits);
  return exhibits;
}

Json worst_cases_of_run(const fs::path& run, const Dataset& dataset, const FitOptions& options, at::Device device,
                        Log& log) {
  const TableNames names = table_names(options);
  RunTables tables;
  if (names.of_exams != nullptr) tables.exams = read_results(run / names.of_exams);
  if (names.of_masks != nullptr) tables.masks = read_segmentations(run / names.of_masks);
  std::vector<SavedModel> models;
  fs::path loaded;
  // The model that validated the exam, and so never trained on it.
  const auto models_for = [&](const Exam& exam) -> const std::vector<SavedModel>& {
    if (const fs::path file = model_folder(run, exam.fold) / "best.safetensors"; file != loaded) {
      models.clear();
      models = load_models(file, options.model.custom_encoder, device);
      loaded = file;
    }
    return models;
  };
  return worst_cases(tables, dataset,
                     {models_for, one_by_one(device, options), type_of(options.runtime.precision), options.memory_gb},
                     log);
}

// They run the models again, and no failure of that may cost the run or its report.
void add_pictures(const fs::path& run, const Dataset& dataset, const FitOptions& options, at::Device device,
                  Json& exhibits, Log& log) {
  try {
    Json cases = worst_cases_of_run(run, dataset, options, device, log);
    exhibits.update({{"cases", std::move(cases)}, {"lacks_pictures", false}});
    save_exhibits(run, exhibits);
  } catch (const std::exception& failure) {
    const std::string_view cause = failure.what();
    log.warn(fmt::format("The report has no pictures ({}). `mri-train report {}` tries again, on the CPU.",
                         cause.substr(0, cause.find('\n')), run.string()));
  }
}

Json read_exhibits(const fs::path& run) {
  Json exhibits = Json::parse(read_file(run / "report.json"));
  migrate_exhibits(exhibits, run / "report.json");
  return exhibits;
}

void write_exhibits_from_data(const fs::path& run, const RunRecord& record, const FitOptions& options, Log& log) {
  if (!fs::exists(record.data))
    throw Error(fmt::format("That needs the run's data, which is not at \"{}\" any more.", record.data.string()));
  Dataset dataset = Centring(with_stored_patients(std::bind_front(open_dataset, record.data), run), record.data,
                             options.runtime, at::kCPU)
                        .open(request_for(options), log);
  match_exam_list(run / "splits.csv", dataset, log);
  Json exhibits = with_plain_errors([&] { return write_exhibits(run, dataset, options); });
  add_pictures(run, dataset, options, at::kCPU, exhibits, log);
}

// Of the run's own network, or those of its blend.
std::vector<Json> read_epochs(const fs::path& run, const FitOptions& options, const FitResult& result) {
  std::string text = is_lone_network(options.learning) ? read_file(run / "metrics.jsonl") : "";
  for (int member = 0; fs::exists(network_folder(run, member)); ++member) {
    for (const ModelResult& model : result.models) {
      const std::optional<int> fold = options.data.folds > 0 ? std::optional(model.fold) : std::nullopt;
      // A fold whose first network added nothing has no further ones.
      const fs::path folder = model_folder(network_folder(run, member), fold);
      if (fs::exists(folder)) text += read_file(folder / "metrics.jsonl");
    }
  }
  std::vector<Json> epochs;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) epochs.push_back(Json::parse(line));
  return epochs;
}

Flow flow_of(const fs::path& run, const std::vector<Exam>& listed, size_t scored) {
  Flow flow;
  if (fs::exists(run / "skipped.csv")) {
    const Table table(run / "skipped.csv", "id");
    for (const CsvRow& row : table.rows())
      flow.excluded.push_back(
          {std::string(cell_at(row, table.find("id"))), std::string(cell_at(row, table.find("reason")))});
  }
  const size_t tests = std::ranges::count(listed, Split::test, &Exam::split);
  flow.set_aside = {{"set aside as a test set", tests},
                    {"used for training only", listed.size() - std::min(listed.size(), tests + scored)}};
  return flow;
}

std::string design_of(const RunTables& tables, size_t folds, bool names_patients) {
  const size_t exams = exams_of(tables).size();
  const bool classifies = tables.exams && !tables.exams->labels.empty();
  return fmt::format(
      "{} MRI exams. {} {}",
      tables.masks && classifies ? "Classification and segmentation of"
      : tables.masks             ? "Segmentation of"
      : classifies               ? "Classification of"
                                 : "Prediction from",
      folds > 0 ? fmt::format(
                      "Cross-validated over {} folds: each of {} exams was scored by a model that never trained on it.",
                      folds, exams)
                : fmt::format("Validated on {} exams that the model never trained on.", exams),
      names_patients ? "No patient is on both sides."
                     : "No patients were named, so each exam counts as its own patient.");
}

Page compose(const fs::path& run, const RunRecord& record, const FitOptions& options) {
  const Json exhibits = read_exhibits(run);
  const std::vector<Json> epochs = read_epochs(run, options, record.result.value());
  const std::vector<Exam> listed = read_exam_list(run / "splits.csv");
  const ModelDescription model = read_description(record.model, run / "run.json");
  const std::string versions = exhibits.at("versions");

  FitResult result = record.result.value();
  const RunTables tables = score_run(run, options, result, /*with_groups=*/!record.of_first_release);
  const Findings findings = findings_of(tables, result.models, result.caveats);
  Page page =
      start_page(name_of_model(run),
                 design_of(tables, options.data.folds > 0 ? result.models.size() : 0, exhibits.at("names_patients")),
                 tables, findings);
  page.sections.push_back(comparisons_section(run, options, result, exhibits.at("baselines")));
  page.sections.push_back(cases_section(exhibits.at("cases"), note_on_heat(model)));
  page.sections.push_back(exams_section(flow_of(run, listed, exams_of(tables).size()), tables, exhibits.at("data")));
  page.sections.push_back(
      {.id = section::methods,
       .title = "Methods",
       .paragraphs = {describe_methods(options, model, result, listed, tables),
                      fmt::format("{}The software was {}.", findings.statistics, versions)},
       .notes = {
           "Written from this run's settings. A paper must add where the exams and labels came from, and how many "
           "other settings were tried."}});
  page.sections.push_back(learning_section(epochs, result, !model.blended.empty()));
  page.sections.push_back(time_section(run, epochs));
  page.sections.push_back(
      {.id = section::settings,
       .title = "To repeat this run",
       .paragraphs = {fmt::format("{}The fingerprint over every exam's voxels, labels and split is {:016x}.",
                                  record.data.empty() ? "" : fmt::format("Data: {}. ", record.data.string()),
                                  hash_of(read_file(run / "splits.csv")))},
       .code = read_file(run / "config.toml"),
       .folded = true});
  page.sections.push_back(checklist_section(page));
  return page;
}

}  // namespace

fs::path write_report(const fs::path& run, const Dataset& dataset, const FitOptions& options, at::Device device,
                      Log& log, const std::function<void()>& before_pictures) {
  StageClock clock(stage::report, run);
  Json exhibits = write_exhibits(run, dataset, options);
  const RunRecord record = read_record(run).value();
  Page page = compose(run, record, options);
  write_page(run, page);
  if (before_pictures) before_pictures();
  add_pictures(run, dataset, options, device, exhibits, log);
  clock.stop();
  for (Section& own : page.sections) {
    if (own.id == section::cases)
      own = cases_section(exhibits["cases"], note_on_heat(read_description(record.model, run / "run.json")));
    if (own.id == "time") own = time_section(run, read_epochs(run, options, record.result.value()));
  }
  page.sections.back() = checklist_section(page);
  write_page(run, page);
  return run / "report.html";
}

fs::path write_report(const fs::path& run, Log& log) {
  const std::optional<RunRecord> record = read_record(run);
  if (!record || !record->result)
    throw Error(fmt::format("{} is not a finished run.{}", run.string(), record ? " Go on with `fit --resume`." : ""));
  const FitOptions options = read_run_options(run);
  try {
    const bool first = !fs::exists(run / "report.json");
    const bool lacks_pictures = !first && read_exhibits(run)["lacks_pictures"].get<bool>();
    if (first || lacks_pictures || (!options.data.labels.empty() && read_exhibits(run)["baselines"].empty())) {
      try {
        write_exhibits_from_data(run, *record, options, log);
      } catch (const Error& error) {
        if (first) throw Error(fmt::format("Cannot make the first report. {}", error.what()));
        log.warn(fmt::format("The report leaves out {}. {}",
                             lacks_pictures ? "its pictures" : "what depth, size and scanner alone score",
                             error.what()));
      }
    }
    write_page(run, compose(run, *record, options));
    return run / "report.html";
  } catch (const Json::exception& error) {
    throw Error(fmt::format("metrics.jsonl or report.json in {} is damaged: {}", run.string(), error.what()));
  }
}

}  // namespace mri
