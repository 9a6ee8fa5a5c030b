#include "train/src/run/history.h"

#include <nlohmann/json.hpp>

#include "base/internal/files.h"
#include "train/src/run/events.h"
#include "train/src/run/migrations.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr std::string_view events_name = "events.out.tfevents.0.mri-train";

std::string event_of(const std::string& line) {
  OrderedJson fields = OrderedJson::parse(line);
  const double time = fields["time"];
  const int epoch = fields["epoch"];
  for (const char* name : {"epoch", "fold", "time", "format_version"}) fields.erase(name);
  std::vector<std::pair<std::string, float>> scalars;
  for (const auto& [name, value] : fields.items()) {
    for (const auto& [label, number] : value.items()) {
      if (number.is_number()) scalars.emplace_back(value.is_object() ? (name + '/').append(label) : name, number);
    }
  }
  return scalar_event(time, epoch, scalars);
}

}  // namespace

std::string metrics_line(const EpochFigures& figures, int fold, const ScoreNames& names) {
  const PassFigures& train = figures.train;
  const PassFigures& valid = figures.valid;
  OrderedJson line = {
      {"epoch", figures.epoch},   {"fold", fold}, {"lr", figures.rate}, {"train_loss", train.loss},
      {"valid_loss", valid.loss},
  };
  for (size_t i = 0; i < names.labels.size(); ++i) {
    line["train_" + name_key(names.metrics[i])][names.labels[i]] = train.scores[i];
    line["valid_" + name_key(names.metrics[i])][names.labels[i]] = valid.scores[i];
  }
  line.update({
      {"train_seconds", train.seconds},
      {"valid_seconds", valid.seconds},
      {"epoch_seconds", figures.seconds},
      {"data_wait_seconds", train.seconds_waited + valid.seconds_waited},
      {"padding_fraction", 1 - train.real_slices / train.batch_slices},
      {"train_slices_per_second", train.real_slices / train.seconds},
      {"time", std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count()},
      {"format_version", run_version},
  });
  for (const auto& [name, value] : train.custom) line.emplace("train_" + name, value);
  for (const auto& [name, value] : valid.custom) line.emplace("valid_" + name, value);
  return line.dump() + "\n";
}

double seconds_of_epochs(const std::vector<std::string>& lines) {
  double seconds = 0;
  for (const std::string& line : lines) seconds += OrderedJson::parse(line).at("epoch_seconds").get<double>();
  return seconds;
}

void write_history(const std::filesystem::path& folder, const std::vector<std::string>& lines) {
  write_file(folder / "metrics.jsonl", {lines.begin(), lines.end()});
  std::string events = first_event();
  if (events.empty()) return;
  for (const std::string& line : lines) events += event_of(line);
  write_file(folder / events_name, {events});
}

void append_history(const std::filesystem::path& folder, const std::string& line) {
  append_file(folder / "metrics.jsonl", line);
  if (const std::string event = event_of(line); !event.empty()) append_file(folder / events_name, event);
}

}  // namespace mri
