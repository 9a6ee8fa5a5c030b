#include "volumes/internal/options/data_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "mri/base/error.h"

namespace mri {
namespace {

std::optional<std::array<double, 2>> parse_ends(std::string_view low, std::string_view high) {
  const auto read = [](std::string_view word, double& number) {
    const auto [end, fault] = std::from_chars(word.begin(), word.end(), number);
    return fault == std::errc() && end == word.end() && std::abs(number) < 1e30;
  };
  std::array<double, 2> ends{};
  return read(low, ends[0]) && read(high, ends[1]) && ends[0] < ends[1] ? std::optional(ends) : std::nullopt;
}

// From "adc:0:3000,t1map:0:2500". A series' name may hold both marks.
std::optional<Intensity> parse_maps(std::string_view text) {
  Intensity intensity{Intensity::Kind::robust};
  size_t first = 0;
  for (size_t end = 1; end <= text.size(); ++end) {
    if (end < text.size() && text[end] != ',') continue;
    const std::string_view item = text.substr(first, end - first);
    const size_t high = item.rfind(':'), low = item.substr(0, high).rfind(':');
    if (low == std::string_view::npos) continue;
    const auto ends = parse_ends(item.substr(low + 1, high - low - 1), item.substr(high + 1));
    if (!ends) return std::nullopt;
    intensity.maps[std::string(item.substr(0, low))] = *ends;
    first = end + 1;
  }
  return first > text.size() ? std::optional(intensity) : std::nullopt;
}

Intensity parse_intensity(std::string_view text) {
  using Kind = Intensity::Kind;
  if (text.empty() || text == "auto") return {};
  if (text == "robust") return {Kind::robust};
  if (text == "percentile") return {Kind::percentile};
  if (text == "zscore") return {Kind::zscore};
  if (const size_t comma = text.find(','); comma != std::string_view::npos) {
    if (const auto ends = parse_ends(text.substr(0, comma), text.substr(comma + 1)))
      return {Kind::window, (*ends)[0], (*ends)[1]};
  }
  if (const std::optional<Intensity> maps = parse_maps(text)) return *maps;
  throw Error(
      fmt::format("--intensity takes auto, robust, percentile, zscore, or LOW,HIGH or SERIES:LOW:HIGH with LOW below "
                  "HIGH, not {:?}.",
                  text));
}

Option::Value format_intensity(const Intensity& intensity) {
  using Kind = Intensity::Kind;
  if (intensity.kind == Kind::automatic) return {};
  if (intensity.kind == Kind::window) return fmt::format("{},{}", intensity.low, intensity.high);
  if (intensity.kind != Kind::robust) return intensity.kind == Kind::zscore ? "zscore" : "percentile";
  Option::Words maps;
  for (const auto& [series, ends] : intensity.maps) maps.push_back(fmt::format("{}:{}:{}", series, ends[0], ends[1]));
  return maps.empty() ? "robust" : fmt::to_string(fmt::join(maps, ","));
}

Option intensity_option(Intensity& intensity) {
  return {
      .name = "intensity",
      .placeholder = "robust|percentile|zscore|LOW,HIGH|SERIES:LOW:HIGH",
      .help = "How values become greys; default: robust, and one scale for each series of quantitative maps",
      .get = [&intensity] { return format_intensity(intensity); },
      .set = [&intensity](
                 const Option::Words& words) { intensity = parse_intensity(fmt::to_string(fmt::join(words, ","))); }};
}

}  // namespace

Option describe_regions(std::vector<std::string>& regions) {
  return list_option("regions", regions, "NAME=A|B,...",
                     "Unions of the masks' classes, which may overlap, each with its own figures");
}

Options describe_targets(DataOptions& options) {
  return {
      list_option("task", options.labels, "A,B", "The labels to learn; default: all").also({"-t"}),
      list_option("ordinal", options.ordinal, "A,B",
                  "Columns of ordered grades: numbers, or words in the order of --classes"),
      list_option("series", options.series, "A,B", "The series to use; default: all").also({"--plane", "-p"}),
      list_option("classes", options.classes, "[LABEL:]A,B,C",
                  "The classes of graded labels, or the values or names of masks; default: those that the data has"),
      flag_option("segment", options.segment, "Learn the mask column instead of labels"),
      flag_option("with-masks", options.with_masks, "Learn the mask column beside the labels, where an exam has one"),
      list_option("mask-series", options.mask_series, "A,B",
                  "The series whose own column mask_<series> is learned; default: all that have one"),
      list_option("mask-classes", options.mask_classes, "A,B", "With --with-masks: as --classes is with --segment"),
      describe_regions(options.regions),
      list_option("covariates", options.covariates, "A,B",
                  "Columns of numbers or words that the head sees beside the scans"),
      list_option("categories", options.categories, "COVARIATE:A,B,C",
                  "A covariate's words, or numbers that are codes; default: the words of the training exams"),
  };
}

Option describe_folds(DataOptions& options) {
  const Option count = integer_option("folds", options.folds, {0, 1000}, "");
  return {.name = "folds",
          .placeholder = "N|COLUMN",
          .help =
              "Cross-validate over so many folds of all but the test exams, or hold out one value of a column, such as "
              "a site, at a time",
          .get = [&options,
                  count] { return options.fold_column.empty() ? count.get() : Option::Value(options.fold_column); },
          .set =
              [&options, count](const Option::Words& words) {
                const bool is_column =
                    words.size() == 1 && words[0].find_first_not_of("0123456789.,+- ") != std::string::npos;
                // The table tells how many there are.
                count.set(is_column ? Option::Words{"2"} : words);
                options.fold_column = is_column ? words[0] : "";
              }};
}

Options describe_layout(DataOptions& options) {
  return {
      flag_option("skip-bad", options.skip_bad, "Go on without the exams that have a problem, and record which"),
      list_option("select", options.select, "[SERIES:]KEY=VALUE,...",
                  "Which stack, where a path holds several: by description, type, plane, contrast, b, tr, te, ti, "
                  "series, echo or volume"),
      list_option("positive", options.positive, "[COLUMN:]A,B", "Values of a label or an event that count as 1"),
      list_option("negative", options.negative, "[COLUMN:]A,B", "Values of a label or an event that count as 0"),
      list_option("unknown", options.unknown, "[COLUMN:]A,B",
                  "Values of a target or covariate that count as an empty cell, or of masks as not annotated"),
      list_option("by", options.by, "A,B", "Columns, such as site or sex, to break the results down by"),
      path_option("labels", options.label_table, "TABLE", "Take further columns from this table"),
      list_option("join", options.join, "KEY=COLUMN,...",
                  "Its columns that hold each exam's id or patient; default: the column of ids"),
      text_option("encoding", options.encoding, "NAME",
                  "Of tables without a byte-order mark, such as windows-1252; default: UTF-8"),
      text_option("sheet", options.sheet, "NAME", "Of a workbook; default: the first with the column of ids"),
      text_option("id-column", options.id_column, "NAME", "The column of exam ids"),
      text_option("path-column", options.path_column, "NAME", "The column of paths, or the prefix of several"),
      text_option("patient-column", options.patient_column, "NAME", "The column of patients"),
      text_option("split-column", options.split_column, "NAME", "The column of train, valid and test"),
      text_option("path-pattern", options.path_pattern, "PATTERN",
                  "Where scans lie, relative to the table, such as train/{id}/{series}"),
      text_option("series-table", options.series_table, "FILE",
                  "A table with one row a series, relative to the table of labels"),
      text_option("series-column", options.series_column, "A[,B]",
                  "The column of series names in that table, or several whose cells are joined by _"),
      choice_option("repeated-series", options.repeated_series, {"refuse", "first"},
                    "When that table gives an exam the same series twice"),
  };
}

Options describe(PrepareOptions& options) {
  Option plane = choice_option("slice-plane", options.slice_plane, {"auto", "axial", "coronal", "sagittal"},
                               "Cut every stack in this plane; auto: as acquired or stored");
  plane.get = [&options, get = plane.get] { return options.slice_plane == Plane::unknown ? Option::Value() : get(); };
  Option crop_to = text_option("crop-to", options.crop_to, "mask|RUN",
                               "Centre the slices on each exam's mask, or on what a segmentation run finds");
  crop_to.kind = Option::Kind::path_or_name;
  crop_to.keywords = {"mask"};
  crop_to.set = [&options, set = crop_to.set](const Option::Words& words) {
    set(words);
    if (!options.crop_to.empty() && options.crop_to != "mask")
      options.crop_to = std::filesystem::absolute(options.crop_to).lexically_normal();
  };
  return {
      integer_option("size", options.size, {8, 2048}, "Pixels a side"),
      real_option("spacing", options.spacing, spacing_range, "Resample to this many mm a pixel, then crop or pad"),
      choice_option("fit", options.fit, {"scale", "crop", "common", "auto"},
                    "Without --spacing: scale each slice to fit, take its centre, or give all scans one spacing; auto: "
                    "common where scans have sizes"),
      integer_option("slice-axis", options.slice_axis, {0, 2}, "The file's axis that runs across slices"),
      plane,
      intensity_option(options.intensity),
      crop_to,
      flag_option("mirror-left", options.mirror_left,
                  "Mirror the stacks whose DICOM laterality is left, so that all show a right limb"),
      flag_option("register", options.registers,
                  "Align each series rigidly to the first, and lay it on that one's grid"),
      flag_option("n4", options.n4, "Correct the bias field by N4"),
  };
}

}  // namespace mri
