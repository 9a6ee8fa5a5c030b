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
#include "train/src/inference/centring.h"
#include "train/src/options/heads.h"
#include "train/src/report/cases.h"
#include "train/src/report/plot.h"
#include "train/src/run/exam_list.h"
#include "train/src/run/migrations.h"
#include "train/src/run/run_tables.h"
#include "train/src/run/stage_times.h"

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
      {"data", summarise_data(dataset)},
      {"baselines",
       options.data.labels.empty() ? Json::array() : score_baselines(dataset, read_results(run / "predictions.csv"))},
      {"cases", Json::array()},
      {"lacks_pictures", true},
      {"masks_as_scored", true},
      {"versions", fmt::format("mri-train {}, libtorch {}", MRI_VERSION, TORCH_VERSION)},
  };
  save_exhibits(run, exhibits);
  return exhibits;
}

// They run the models again, and no failure of that may cost the run or its report.
void add_pictures(const fs::path& run, const Dataset& dataset, const FitOptions& options, at::Device device,
                  Json& exhibits, Log& log) {
  try {
    Json cases = worst_cases(run, dataset, options, device, log);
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

Json compose(const fs::path& run, const RunRecord& record, const FitOptions& options) {
  Json page = read_exhibits(run);
  const std::vector<Json> epochs = read_epochs(run, options, record.result.value());

  FitResult result = record.result.value();
  const RunTables tables = score_run(run, options, result, /*with_groups=*/!record.of_first_release);
  Findings findings{.caveats = result.caveats};
  for (const Targets* targets : targets_of(options)) targets->report(tables, result.models, findings);
  Json plots = Json::array();
  for (const Plot& plot : findings.plots) plots.push_back(lay_out(plot));
  const bool blends = !read_description(record.model, run / "run.json").blended.empty();
  page.update({{"added_value", Json::array()}, {"verdicts", Json::array()}});
  if (!options.data.covariates.empty()) {
    const AddedValue added = what_scans_add(run);
    page.update({{"added_value", Json::array({added_value_table(added)})}, {"verdicts", added.verdicts}});
  }
  Cells kept;
  for (const ModelResult& model : result.models)
    kept.push_back(fmt::format("{} of {}", model.kept_epoch, model.epochs_run));
  page.update({{"name", fs::canonical(run).filename().string()},
               {"segments", findings.has_masks},
               {"classifies", findings.has_labels},
               {"exams", findings.exams},
               {"results", findings.tables},
               {"result_plots", plots},
               {"caveats", findings.caveats},
               {"methods", describe_methods(options, read_description(record.model, run / "run.json"), result,
                                            read_exam_list(run / "splits.csv"), tables, page.at("versions"))},
               {"candidates", candidate_tables(result)},
               {"folds", options.data.folds > 0 ? result.models.size() : 0},
               {"blends", blends},
               {"uses_grad_cam", !blends && !has_layout(options.model.spatial_pooling)},
               {"simple_models", simple_model_tables(run)},
               {"kept", kept},
               {"learning_plots", learning_plots(epochs, result)},
               {"time", time_spent(run, epochs)},
               {"source", record.data.string()},
               {"fingerprint", fmt::format("{:016x}", hash_of(read_file(run / "splits.csv")))},
               {"config", read_file(run / "config.toml")}});
  return page;
}

}  // namespace

fs::path write_report(const fs::path& run, const Dataset& dataset, const FitOptions& options, at::Device device,
                      Log& log, const std::function<void()>& before_pictures) {
  StageClock clock(stage::report, run);
  Json exhibits = write_exhibits(run, dataset, options);
  const RunRecord record = read_record(run).value();
  Json page = compose(run, record, options);
  write_page(run, page);
  if (before_pictures) before_pictures();
  add_pictures(run, dataset, options, device, exhibits, log);
  clock.stop();
  page["cases"] = exhibits["cases"];
  page["time"] = time_spent(run, read_epochs(run, options, record.result.value()));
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
