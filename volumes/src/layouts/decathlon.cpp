// The Medical Segmentation Decathlon's tasks, and nnU-Net's raw folders, which grew out of them.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/internal/files.h"
#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"
#include "volumes/internal/tables/table.h"
#include "volumes/src/layouts/layouts.h"

namespace mri {
namespace {

using Description = nlohmann::ordered_json;

auto with_description(const std::filesystem::path& folder, const auto& work) try {
  constexpr uintmax_t most_bytes = 64 << 20;
  if (file_size(folder / "dataset.json") > most_bytes)
    throw Error(fmt::format("{} is over the limit of 64 MiB.", (folder / "dataset.json").string()));
  return work(Description::parse(read_file(folder / "dataset.json")));
} catch (const Description::exception& fault) {
  throw Error(fmt::format("{} is not as nnU-Net or the Decathlon write it: {}", (folder / "dataset.json").string(),
                          fault.what()));
}

// By name, from "0": "background", from "background": 0, or from "whole": [1, 2].
std::vector<std::pair<std::string, std::vector<int>>> labels_in(const Description& description) {
  std::vector<std::pair<std::string, std::vector<int>>> labels;
  const auto number = [](const Description& own) {
    return own.is_string() ? Description::parse(own.get<std::string>()).get<int>() : own.get<int>();
  };
  for (const auto& [key, own] : description.at("labels").items()) {
    const bool is_by_value = is_digits(key) && own.is_string();
    auto& [name, values] = labels.emplace_back(is_by_value ? own.get<std::string>() : key, std::vector<int>());
    for (const Description& value : is_by_value ? Description(key) : own) values.push_back(number(value));
    std::ranges::replace_if(name, [](char letter) { return letter == '|' || letter == '='; }, ' ');
  }
  return labels;
}

// Two channels may have one name, such as "noNorm".
std::vector<std::string> channels_in(const Description& description) {
  if (!description.contains("channel_names") && !description.contains("modality")) return {std::string(lone_series)};
  const Description& given = description.at(description.contains("channel_names") ? "channel_names" : "modality");
  std::vector<std::string> names;
  for (size_t channel = 0; channel < given.size(); ++channel) {
    const std::string name = given.at(std::to_string(channel));
    names.push_back(find_name(names, name) ? fmt::format("{}_{}", name, channel) : name);
  }
  return names;
}

// By the case that each is of.
std::map<std::string, std::string> images_in(const std::filesystem::path& folder, const std::string& ending) {
  std::map<std::string, std::string> cases;
  std::error_code missing;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, missing)) {
    const std::string name = file.filename();
    if (!name.starts_with('.') && name.ends_with(ending)) cases[name.substr(0, name.size() - ending.size())] = name;
  }
  return cases;
}

Table table_from(const Description& description, const std::filesystem::path& folder) {
  const std::vector<std::string> channels = channels_in(description);
  const std::string ending = description.value("file_ending", ".nii.gz");
  const bool has_file_a_channel = description.contains("channel_names") ||
                                  images_in(folder / "imagesTr", "_0000" + ending).size() * channels.size() ==
                                      images_in(folder / "imagesTr", ending).size();
  std::vector<std::vector<std::pair<std::string, std::string>>> rows;
  for (const std::string part : {"Tr", "Ts"}) {
    for (const auto& [id, file] : images_in(folder / ("images" + part), (has_file_a_channel ? "_0000" : "") + ending)) {
      const std::string mask = fmt::format("labels{}/{}{}", part, id, ending);
      auto& row = rows.emplace_back();
      row = {{"id", id}, {"split", part == "Tr" ? "train" : "test"}, {"mask", exists(folder / mask) ? mask : ""}};
      for (size_t channel = 0; channel < channels.size(); ++channel) {
        row.emplace_back("path_" + channels[channel],
                         has_file_a_channel ? fmt::format("images{}/{}_{:04}{}", part, id, channel, ending)
                                            : fmt::format("images{}/{}", part, file));
        if (!has_file_a_channel && channels.size() > 1)
          row.emplace_back("select_" + channels[channel], fmt::format("volume={}", channel + 1));
      }
    }
  }
  if (rows.empty() || channels.empty())
    throw Error(fmt::format("{} holds no image that ends in {}.", (folder / "imagesTr").string(), ending));
  return {folder / "dataset.json", rows};
}

}  // namespace

bool is_decathlon_layout(const std::filesystem::path& folder) {
  return exists(folder / "dataset.json") && is_directory(folder / "imagesTr");
}

Table table_of_decathlon(const std::filesystem::path& folder, DataOptions& options) {
  return with_description(folder, [&](const Description& description) {
    for (const auto& [name, values] : labels_in(description)) {
      if (name == "ignore" && values.size() == 1) options.unknown.push_back(fmt::format("mask:{}", values.front()));
    }
    return table_from(description, folder);
  });
}

DatasetRequest with_declared_masks(const std::filesystem::path& data, DatasetRequest request) {
  DataOptions& options = request.data;
  if (!options.has_masks() || !options.classes_of_masks().empty() || !is_decathlon_layout(data) ||
      exists(data / "manifest.csv"))
    return request;
  std::map<int, std::string> classes;
  const bool names_regions = !options.regions.empty();
  for (const auto& [name, values] : with_description(data, labels_in)) {
    if (name == "ignore") continue;
    for (const int value : values) classes.try_emplace(value);
    if (values.size() == 1 && !is_digits(name)) classes[values.front()] = name;
    if (values.size() > 1 && !names_regions)
      options.regions.push_back(fmt::format("{}={}", name, fmt::join(values, "|")));
  }
  classes.erase(0);
  for (const auto& [value, name] : classes)
    (options.segment ? options.classes : options.mask_classes)
        .push_back(fmt::format("{}{}{}", value, name.empty() ? "" : "=", name));
  return request;
}

}  // namespace mri
