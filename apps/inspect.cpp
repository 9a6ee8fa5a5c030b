#include <algorithm>
#include <memory>
#include <ostream>

#include "apps/command.h"
#include "batching/internal/plan_options.h"
#include "train/internal/options/options.h"
#include "train/internal/statistics/target_kinds.h"
#include "volumes/internal/inspect/inspection.h"
#include "volumes/internal/options/data_options.h"

namespace mri {
namespace {

struct InspectSettings {
  std::filesystem::path data;
  DatasetRequest request;
  PlanOptions plan;
  InspectOutputs outputs;
  std::string weights;
  int folds = 0;
  bool json = false;
};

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

Command inspect_command() {
  const auto settings = std::make_shared<InspectSettings>();
  DatasetRequest& request = settings->request;
  const Options output{
      flag_option("json", settings->json, "Print JSON, with every exam"),
      path_option("manifest", settings->outputs.manifest, "FILE.csv", "For bare scans: write a manifest to fill in"),
      path_option("contact-sheet", settings->outputs.contact_sheet, "FILE.png",
                  "Draw stacks as the network will see them"),
  };
  const Options machine{
      path_option("cache", request.cache, "DIR", "Where prepared stacks are kept; default: ~/.cache/mri-train"),
      integer_option("threads", request.threads, {0, 4096}, "Threads that read scans; 0: every core"),
  };
  Option weights = text_option("weights", settings->weights, "FILE", "First weights: name the held-out exams they saw");
  weights.kind = Option::Kind::path_or_name;
  weights.keywords = weights_keywords;
  const Options leaks{
      weights, integer_option("folds", settings->folds, {0, 1000}, "With --weights: count all exams as held out")};
  return {"inspect",
          "Show what a data set or a folder of scans holds, and every problem with it",
          {{"DATA", &settings->data, "A manifest, a folder in MRNet's layout, or any scan or folder of scans"}},
          {{"Output", output},
           {"Data", describe_targets(request.data) + describe_outcomes(request.data, target_choices()) +
                        describe_layout(request.data)},
           {"Leaks", leaks},
           {"Preparation", describe(request.prepare)},
           {"Batching", describe(settings->plan)},
           {"Machine", machine}},
          [settings](Log& log, std::ostream& out) {
            if (!std::exchange(settings->request.prepare.crop_to, "").empty())
              log.warn("--crop-to has no effect on `inspect`, which shows the middle of each scan.");
            settings->request.outcomes = outcome_readers(settings->request.data);
            Inspection inspection = inspect(settings->data, settings->request, settings->outputs, log);
            if (std::ranges::count(weights_keywords, settings->weights) == 0)
              inspect_weights(inspection, settings->data, settings->request, settings->weights, settings->folds > 0,
                              log);
            inspection.padding = padding_costs(inspection, settings->plan);
            out << (settings->json ? format_json(inspection) : format_text(inspection));
            return 0;
          },
          true};
}

const RegisterCommand inspect_registered(inspect_command);

}  // namespace
}  // namespace mri
