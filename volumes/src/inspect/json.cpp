#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "volumes/internal/inspect/inspection.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

using OrderedJson = nlohmann::ordered_json;

// A list, since adding a key to an ordered object takes time in proportion to its size.
template <class Value>
OrderedJson counts_json(const std::map<Value, int>& counts) {
  OrderedJson list = OrderedJson::array();
  for (const auto& [value, count] : counts) list.push_back({{"value", value}, {"count", count}});
  return list;
}

OrderedJson series_json(const SeriesSummary& summary) {
  return {{"stacks", summary.stacks},
          {"absent", summary.absent},
          {"depths", counts_json(summary.depths)},
          {"sizes", counts_json(summary.sizes)},
          {"spacings", counts_json(summary.spacings)},
          {"planes", counts_json(summary.planes)},
          {"scanners", counts_json(summary.scanners)}};
}

OrderedJson exam_json(const Inspection& inspection, size_t exam) {
  const Roster& roster = inspection.survey.roster;
  const RosterEntry& entry = roster.entries[exam];
  OrderedJson labels = OrderedJson::object();
  for (size_t label = 0; label < roster.labels.size(); ++label) {
    const float value = entry.exam.labels[label];
    labels[roster.labels[label]] =
        value == 0 || value == 1 ? OrderedJson(static_cast<int>(value)) : OrderedJson(value);  // NaN is written as null
  }
  OrderedJson stacks = OrderedJson::object();
  for (size_t series = 0; series < roster.series.size(); ++series) {
    const CacheEntry& cached = inspection.survey.stacks[exam][series];
    const Provenance& from = cached.provenance;
    OrderedJson& stack = stacks[roster.series[series]];
    if (cached.stack.depth == 0) continue;
    stack = {{"path", entry.scans[series].path.string()},
             {"select", entry.scans[series].selector.text()},
             {"depth", cached.stack.depth},
             {"size", {from.shape[0], from.shape[1]}},
             {"spacing", from.source.has_spacing ? OrderedJson(from.spacing) : OrderedJson()},
             {"fingerprint", fmt::format("{:016x}", cached.stack.fingerprint)}};
    if (!inspection.descriptions.empty()) stack["description"] = inspection.descriptions[exam];
  }
  OrderedJson values = OrderedJson::object();
  size_t next = 0;
  for (const Outcome& outcome : roster.outcomes) {
    for (const std::string& column : outcome.columns) values[column] = entry.exam.values.at(next++);
  }
  for (size_t place = 0; place < entry.exam.covariates.size(); ++place) {
    const auto& [name, categories] = roster.covariates[place];
    const double value = entry.exam.covariates[place];
    const bool is_word = !categories.empty() && !std::isnan(value);
    values[name] = is_word ? OrderedJson(categories.at(static_cast<size_t>(value))) : OrderedJson(value);
  }
  return {{"id", entry.exam.id},         {"patient", entry.exam.patient}, {"split", name_of(entry.exam.split)},
          {"labels", std::move(labels)}, {"values", std::move(values)},   {"stacks", std::move(stacks)}};
}

}  // namespace

std::string format_json(const Inspection& inspection) {
  const Survey& survey = inspection.survey;
  OrderedJson json;
  for (const char* key : {"splits", "labels", "series", "padding"}) json[key] = OrderedJson::object();
  for (const auto& [split, summary] : inspection.splits) {
    json["splits"][name_of(split)] = {{"exams", summary.exams}, {"patients", summary.patients}};
    for (size_t label = 0; label < summary.labels.size(); ++label) {
      const LabelCounts& counts = summary.labels[label];
      json["labels"][inspection.counted[label]][name_of(split)] = {
          {"positive", counts.positive}, {"negative", counts.negative}, {"unknown", counts.unknown}};
    }
  }
  for (size_t series = 0; series < inspection.series.size(); ++series) {
    json["series"][survey.roster.series[series]] = series_json(inspection.series[series]);
  }
  for (const PaddingCost& cost : inspection.padding)
    json["padding"][cost.batching] = {{"fraction", cost.fraction}, {"steps", cost.steps}};
  json["problems"] = OrderedJson::array();
  for (const Finding& finding : inspection.findings) {
    json["problems"].push_back({{"kind", name_of(finding.problem.kind)},
                                {"exam", finding.exam.empty() ? OrderedJson() : OrderedJson(finding.exam)},
                                {"stops_fit", finding.stops_fit},
                                {"message", finding.problem.text}});
  }
  json["warnings"] = survey.warnings;
  json["notes"] = survey.notes;
  json["exams"] = OrderedJson::array();
  for (size_t exam = 0; exam < survey.stacks.size(); ++exam) json["exams"].push_back(exam_json(inspection, exam));
  // A path need not be UTF-8.
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

}  // namespace mri
