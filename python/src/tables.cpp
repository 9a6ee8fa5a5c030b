// What the cells of a table mean, so that Python guesses nothing from the names of columns.

#include <algorithm>

#include "base/internal/files.h"
#include "mri/base/config.h"
#include "mri/train/target_kinds.h"
#include "python/src/binding.h"
#include "train/internal/run/layout.h"
#include "train/internal/statistics/figure_columns.h"
#include "volumes/internal/layouts/path_columns.h"
#include "volumes/internal/options/data_options.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

// For each column: its name, whether it holds figures, and its cells.
nb::list columns_of_results(const std::filesystem::path& file) {
  const Table table(file, "id");
  const std::set<size_t> figures = figure_columns(table);
  nb::list columns;
  for (size_t column = 0; column < table.columns().size(); ++column) {
    nb::list cells;
    for (const CsvRow& row : table.rows()) cells.append(text_of(cell_at(row, column)));
    columns.append(nb::make_tuple(text_of(table.columns()[column]), figures.contains(column), cells));
  }
  return columns;
}

// `typed` may have any command's options. Those that do not say how a table is read are left to that command.
std::vector<size_t> columns_with_paths(const std::filesystem::path& file, TypedOptions typed,
                                       const std::string& model_config) {
  FitOptions options;
  const Options of_tables = describe_targets(options.data) + describe_outcomes(options.data, target_choices()) +
                            describe_layout(options.data);
  if (const auto config = typed.find("config"); config != typed.end()) {
    FitOptions of_fit;
    PredictOptions of_predict;
    apply_config(read_file(config->second), config->second, of_tables,
                 all_of(describe(of_fit, target_choices())) + all_of(describe(of_predict)));
  }
  if (!model_config.empty()) apply_config(model_config, "the model", describe_model_file(options, target_choices()));
  std::erase_if(typed, [&](const auto& given) {
    return std::ranges::none_of(of_tables, [&](const Option& option) { return is_called(option, given.first); });
  });
  set_options(of_tables, typed, "A table");
  DatasetRequest request = request_for(options);
  if (!model_config.empty()) request.purpose = Purpose::predict;
  const std::set<size_t> places = path_columns(Table(file, options.data.id_column), request);
  return {places.begin(), places.end()};
}

}  // namespace

void bind_tables(nb::module_& module) {
  module.def("columns_of_results", columns_of_results);
  module.def("path_columns", columns_with_paths);
  module.def("is_unknown", [](const std::string& cell) { return is_unknown(cell); });
  module.def("csv_cell", [](const std::string& text) { return csv_cell(text); });
}

}  // namespace mri
