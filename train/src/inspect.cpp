#include "mri/train/inspect.h"

#include <algorithm>

#include "batching/internal/plan_options.h"
#include "mri/train/target_kinds.h"
#include "train/src/report/card.h"
#include "volumes/internal/inspect/inspection.h"
#include "volumes/internal/layouts/roster.h"
#include "volumes/internal/options/data_options.h"

namespace mri {
namespace {

std::vector<PaddingCost> padding_costs(const Inspection& inspection, PlanOptions options) {
  std::vector<ExamDepth> depths;
  for (const std::vector<CachedStack>& stacks : inspection.training_stacks()) depths.push_back(depth_of(stacks));
  std::vector<PaddingCost> costs;
  if (depths.empty()) return costs;
  for (const auto& [batching, name] :
       {std::pair(Batching::packed, "packed"), {Batching::bucketed, "bucketed"}, {Batching::padded, "padded"}}) {
    options.batching = batching;
    const Planner planner(depths, options);
    const Plan plan = planner.plan(0, 0);
    costs.push_back({name, planner.padding_fraction(plan), plan.size()});
  }
  return costs;
}

}  // namespace

std::vector<OptionGroup> describe(InspectOptions& options) {
  const Options output{
      path_option("manifest", options.manifest, "FILE.csv", "For bare scans: write a manifest to fill in"),
      path_option("contact-sheet", options.contact_sheet, "FILE.png", "Draw stacks as the network will see them"),
  };
  const Options machine{
      path_option("cache", options.cache, "DIR", "Where prepared stacks are kept; default: ~/.cache/mri-train"),
      integer_option("threads", options.threads, {0, 4096}, "Threads that read scans; 0: every core"),
  };
  Option weights = text_option("weights", options.weights, "FILE", "First weights: name the held-out exams they saw");
  weights.kind = Option::Kind::path_or_name;
  weights.keywords = weights_keywords;
  const Options leaks{weights,
                      integer_option("folds", options.folds, {0, 1000}, "With --weights: count all exams as held out")};
  return {{"Output", output},
          {"Data", describe_targets(options.data) + describe_outcomes(options.data, target_choices()) +
                       describe_layout(options.data)},
          {"Leaks", leaks},
          {"Preparation", describe(options.prepare)},
          {"Batching", describe(options.plan)},
          {"Machine", machine}};
}

Inspected inspect(const std::filesystem::path& data, const InspectOptions& options, Log& log) {
  if (data.extension() == ".safetensors" || exists(data / "run.json")) {
    InspectOptions given = options, usual;
    const Options asked = all_of(describe(given)), defaults = all_of(describe(usual));
    for (size_t place = 0; place < asked.size(); ++place) {
      if (asked[place].get() != defaults[place].get())
        log.warn("--" + asked[place].name + " has no effect on a model's card.");
    }
    const Json card = card_of(data);
    return {{}, format_card(card), card.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"};
  }
  DatasetRequest request{
      options.data, options.prepare, Purpose::fit, {}, options.cache, options.threads, outcome_readers(options.data)};
  request = with_declared_masks(data, request);
  if (!std::exchange(request.prepare.crop_to, "").empty())
    log.warn("--crop-to has no effect on `inspect`, which shows the middle of each scan.");
  Inspection inspection = inspect(data, request, {options.manifest, options.contact_sheet}, log);
  if (std::ranges::count(weights_keywords, options.weights) == 0)
    inspect_weights(inspection, data, request, options.weights, options.folds > 0, log);
  inspection.padding = padding_costs(inspection, options.plan);
  Inspected found{{}, format_text(inspection), format_json(inspection)};
  for (const auto& [problem, exam, stops_fit] : inspection.findings)
    found.problems.push_back({std::string(name_of(problem.kind)), exam, problem.text, stops_fit});
  return found;
}

}  // namespace mri
