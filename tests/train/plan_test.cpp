// The planner on invented machines and data sets. Nothing here reads a file or runs a model.

#include "train/src/planning/plan.h"

#include "mri/base/config.h"
#include "mri/train/config.h"
#include "tests/support/scratch.h"
#include "train/src/options/defaults.h"

namespace mri::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct InventedMachine {
  MachineFacts facts;
  double speed;                                      // against one laptop
  std::optional<std::set<std::string>> cached = {};  // without a network: the encoders whose weights it has
};

const InventedMachine laptop{{false, false, 1, 8e9, 8e9}, 1};
const InventedMachine card_of_12_gb{{true, true, 1, 12e9, 64e9}, 150};
const InventedMachine h100{{true, true, 1, 78e9, 128e9}, 1000};

InventedMachine node_with(std::set<std::string> encoders) { return {h100.facts, h100.speed, std::move(encoders)}; }

struct InventedData {
  int exams = 1000, depth = 40, pixels = 256;
  bool has_masks = false;
  Outline table = {};
};

NetworkCost cost_on_laptop(const FitOptions& options) {
  static const std::map<std::string, NetworkCost> costs = {
      {"small", {8e6, 60, 0.2e6}}, {"resnet18", {1e6, 450, 45e6}}, {"convnext_tiny", {0.3e6, 2500, 112e6}}};
  const auto found = costs.find(resolved_encoder(options));
  NetworkCost cost = found == costs.end() ? NetworkCost{1e6, 1500, 8e6} : found->second;
  if (options.model.freeze_encoder) cost = {3 * cost.pixels_a_second, 20, 1e4};
  return cost;
}

// Answers the planner as a machine would.
class Rehearsal {
 public:
  Rehearsal(const InventedMachine& machine, const InventedData& data)
      : machine_(machine), data_(data), facts_{machine.facts} {}

  RunPlan plan_for(FitOptions options) {
    options.data.segment = data_.has_masks;
    for (;;) {
      const Planned planned = plan({options}, facts_);
      said.clear();
      for (const PlanNote& note : planned.notes) said += note.text + "\n";
      if (!planned.question) return planned.plan;
      asked.push_back(planned.question->about);
      answer(*planned.question);
    }
  }

  [[nodiscard]] bool was_asked(Question::About about) const { return std::ranges::count(asked, about) > 0; }

  std::string said;
  std::vector<Question::About> asked;

 private:
  void invent_dataset(const FitOptions& options) {
    dataset_ = {{{"t2"}, {}, {}}, {}, {}};
    dataset_.prepare = options.prepare;
    if (options.data.has_masks()) {
      dataset_.mask_values = {1};
      dataset_.mask_names = {""};
    }
    if (!options.data.segment) {
      dataset_.manifest.labels = {"tear"};
      dataset_.manifest.targets = {{"tear"}};
    }
    for (int exam = 0; exam < data_.exams * 5 / 4; ++exam) {
      const std::string id = std::to_string(exam);
      dataset_.manifest.exams.push_back(
          {id, id, exam < data_.exams ? Split::train : Split::valid,
           std::vector<float>(dataset_.manifest.labels.size(), static_cast<float>(exam % 2))});
      const CachedStack stack{{}, data_.depth, options.prepare.size};
      dataset_.stacks.push_back({stack});
      if (options.data.has_masks()) dataset_.stack_masks.push_back({{stack}});
    }
    facts_.dataset = &dataset_;
  }

  void answer(const Question& question) {
    const FitOptions& options = question.subject.options;
    const NetworkCost cost = cost_on_laptop(options);
    const double slice = std::pow(options.prepare.size, 2), pixels = slice * data_.depth * data_.exams;
    const double field = data_.pixels;
    switch (question.about) {
      case Question::About::weights:
        facts_.weights[question.key] = !machine_.cached || machine_.cached->contains(resolved_encoder(options))
                                           ? ""
                                           : "Cannot download " + question.key + ".";
        break;
      case Question::About::table:
        facts_.table = data_.table;
        break;
      case Question::About::scans:
        facts_.scans[options.prepare.slice_plane] = {.field = field,
                                                     .field_of_body = field,
                                                     .widest = field,
                                                     .widest_body = field,
                                                     .depth = data_.depth,
                                                     .deepest = data_.depth,
                                                     .exams = data_.exams};
        break;
      case Question::About::cost:
        facts_.costs[question.key] = {cost.pixels_a_second * machine_.speed, cost.bytes_a_pixel, cost.weight_bytes};
        break;
      case Question::About::dataset:
        invent_dataset(options);
        break;
      case Question::About::model: {
        const double stacks = question.subject.candidates.front().resident ? 1.25 * pixels : 0;
        const double free = machine_.facts.device_bytes - stacks - 4 * cost.weight_bytes;
        facts_.models[question.key] = {
            std::min(question.slices, static_cast<int64_t>(free / slice / cost.bytes_a_pixel)), cost.weight_bytes, 4608,
            4608};
        break;
      }
      case Question::About::first_result:
        facts_.has_first_result = true;
        break;
      case Question::About::epoch: {
        const double training = pixels / cost.pixels_a_second / machine_.speed;
        facts_.epoch = {training, training / 12, 1, 20};
        break;
      }
      case Question::About::evaluation:
        facts_.slices_at_once = 1000;
        break;
      case Question::About::organ:
        throw Error("nothing is centred");
    }
  }

  InventedMachine machine_;
  InventedData data_;
  Facts facts_;
  Dataset dataset_;
};

FitOptions with_preset(const std::string& name) {
  FitOptions options;
  options.given = GivenOptions();
  apply_preset(name, options);
  return options;
}

std::string encoders_of(const RunPlan& plan) {
  std::string names;
  for (const CandidatePlan& own : plan.candidates)
    names += (names.empty() ? "" : ", ") + own.name + " " + own.model.encoder;
  return names;
}

TEST(Plan, AutoChoosesWhatTimeMemoryAndWeightsAllow) {
  const std::vector<std::tuple<InventedMachine, InventedData, std::string>> cases = {
      {laptop, {.exams = 20}, "ridge resnet18"},
      {laptop, {.exams = 100, .depth = 20}, "ridge resnet18, network small"},
      {card_of_12_gb, {.exams = 300}, "ridge resnet18, network resnet18"},
      {card_of_12_gb, {.exams = 300, .depth = 20}, "ridge resnet18, network convnext_tiny"},
      {h100, {}, "ridge resnet18, network convnext_tiny"},
      {h100, {.exams = 20'000, .depth = 10}, "network convnext_tiny"},
      {node_with({"resnet18"}), {}, "ridge resnet18, network resnet18"},
      {node_with({"convnext_tiny"}), {}, "ridge convnext_tiny, network convnext_tiny"},
      {node_with({}), {}, "ridge small, network small"},
  };
  for (const auto& [machine, data, expected] : cases) {
    Rehearsal rehearsal(machine, data);
    EXPECT_EQ(encoders_of(rehearsal.plan_for(with_preset("auto"))), expected) << rehearsal.said;
  }
}

TEST(Plan, AFirstResultComesOnlyBeforeSomethingLonger) {
  for (const auto& [exams, preset, expected] :
       {std::tuple(100, "auto", true), {20, "auto", false}, {100, "quick", false}}) {
    Rehearsal rehearsal(laptop, {.exams = exams, .depth = 4});
    rehearsal.plan_for(with_preset(preset));
    EXPECT_EQ(rehearsal.was_asked(Question::About::first_result), expected) << rehearsal.said;
  }
}

TEST(Plan, TheBareCommandGoesByTheTable) {
  const Outline small{.names_validation = false, .exams = 100, .patients = 100};
  const auto changed = [&](const std::function<void(Outline&)>& change) {
    Outline own = small;
    change(own);
    return own;
  };
  const Outline masked = changed([](Outline& own) { own.patients_with_masks = 20; });
  const std::vector<std::tuple<Outline, std::set<std::string>, std::string>> cases = {
      {small, {}, "ridge resnet18, network small, in 5 folds"},
      {changed([](Outline& own) { own.names_validation = true; }), {}, "ridge resnet18, network small, in 0 folds"},
      {changed([](Outline& own) { own.patients = 500; }), {}, "ridge resnet18, network small, in 0 folds"},
      {changed([](Outline& own) { own.folds = 3; }), {}, "ridge resnet18, network small, in 3 folds"},
      {small, {"folds"}, "ridge resnet18, network small, in 0 folds"},
      {small, {"epochs"}, "network resnet18, in 0 folds"},
      {masked, {}, "masks resnet18, in 5 folds"},
      {masked, {"with-masks"}, "ridge resnet18, network small, in 5 folds"},
      {masked, {"lr"}, "ridge resnet18, network small, in 5 folds"},
      {changed([](Outline& own) { own = {false, false, 100, 100, 100}; }), {}, "network resunet, in 0 folds"},
  };
  for (const auto& [table, named, expected] : cases) {
    FitOptions options;
    options.given = GivenOptions{named};
    Rehearsal rehearsal(laptop, {.exams = 100, .depth = 30, .pixels = 144, .table = table});
    const RunPlan plan = rehearsal.plan_for(options);
    EXPECT_EQ(fmt::format("{}, in {} folds", encoders_of(plan), plan.options.data.folds), expected) << rehearsal.said;
  }
}

TEST(Plan, EveryStepFitsBesideItsGraphAndKeepsItsBatch) {
  for (const InventedMachine& machine : {laptop, card_of_12_gb, h100}) {
    for (const InventedData& data :
         {InventedData{100, 20}, {300, 20}, {300, 40}, {200, 150}, {100, 60, 256, true}, {100, 300, 512, true}}) {
      Rehearsal rehearsal(machine, data);
      const CandidatePlan network = rehearsal.plan_for(with_preset("auto")).candidates.back();
      if (network.name != network_name) continue;
      const FitOptions& options = network.options;
      const double step =
          cost_on_laptop(options).bytes_a_pixel * std::pow(options.prepare.size, 2) * *options.plan.slice_budget;
      EXPECT_LT((network.graph ? 2 : 1) * step, machine.facts.device_bytes) << rehearsal.said;
      if (!data.has_masks) {
        EXPECT_GE(*options.plan.slice_budget * *options.learning.accumulate, 4 * data.depth) << rehearsal.said;
      }
    }
  }
}

TEST(Plan, FeaturesThatWouldFillTheCardAreNotKept) {
  FitOptions options;
  options.model.freeze_encoder = true;
  options.augment.enabled = false;
  const InventedData large{.exams = 10'000};  // 9.2 GB of features
  EXPECT_TRUE(Rehearsal(h100, large).plan_for(options).candidates.front().on_features);
  EXPECT_FALSE(Rehearsal(card_of_12_gb, large).plan_for(options).candidates.front().on_features);
}

TEST(Plan, MissingWeightsAreNamedBeforeTheDataIsPrepared) {
  Rehearsal automatic(node_with({"resnet18"}), {});
  automatic.plan_for(with_preset("auto"));
  EXPECT_THAT(automatic.said, HasSubstr("hf download timm/convnext_tiny"));
  EXPECT_THAT(std::vector(std::ranges::find(automatic.asked, Question::About::dataset), automatic.asked.end()),
              Not(::testing::Contains(Question::About::weights)));

  Rehearsal named(node_with({}), {});
  EXPECT_THAT(error_of([&] { named.plan_for(with_preset("quick")); }), HasSubstr("Cannot download"));
  EXPECT_FALSE(named.was_asked(Question::About::dataset));
}

TEST(Plan, AFastCardDoesNotSpendItsTimeSaving) {
  const CandidatePlan large = Rehearsal(h100, {.exams = 100}).plan_for(with_preset("auto")).candidates.back();
  ASSERT_EQ(large.model.encoder, "convnext_tiny");
  const double gigabytes_in_half_an_hour = 5 * 0.112 * 1800 / large.seconds_between_saves;
  EXPECT_LT(gigabytes_in_half_an_hour, 20);
  EXPECT_LE(large.seconds_between_saves, 600);
  EXPECT_EQ(Rehearsal(laptop, {100, 20}).plan_for(with_preset("auto")).candidates.back().seconds_between_saves, 0);
}

TEST(Plan, ARidgeIsRefusedOrReplacedPastItsLimitsWithNoFeatureComputed) {
  FitOptions ridge;
  ridge.learning.head = Head::ridge;
  ridge.model.freeze_encoder = true;
  ridge.augment.enabled = false;
  Rehearsal many(h100, {.exams = 15'001, .depth = 2});
  EXPECT_THAT(error_of([&] { many.plan_for(ridge); }), HasSubstr("up to 15000 training exams"));
  EXPECT_FALSE(many.was_asked(Question::About::model) || many.was_asked(Question::About::epoch));
  EXPECT_EQ(encoders_of(Rehearsal(h100, {.exams = 15'001, .depth = 2}).plan_for(with_preset("quick"))),
            "network resnet18");
  EXPECT_THAT(error_of([&] { Rehearsal(laptop, {.exams = 12'000}).plan_for(ridge); }),
              HasSubstr("GB of the host's memory"));
}

TEST(Plan, TheSameFactsGiveTheSamePlan) {
  Rehearsal rehearsal(laptop, {100, 20});
  const FitOptions options = with_preset("auto");
  const RunPlan first = rehearsal.plan_for(options);
  const std::string said = rehearsal.said;
  rehearsal.asked.clear();
  EXPECT_EQ(rehearsal.plan_for(options).options.learning.epochs, first.options.learning.epochs);
  EXPECT_EQ(rehearsal.said, said);
  EXPECT_TRUE(rehearsal.asked.empty());
}

}  // namespace
}  // namespace mri::testing
