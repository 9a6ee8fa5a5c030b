#include <charconv>
#include <cmath>
#include <inja/inja.hpp>

#include "base/internal/files.h"
#include "report_templates.h"
#include "train/src/report/sections.h"
#include "volumes/internal/tables/csv.h"

namespace mri {
namespace {

// Such as "-0.123 (-0.3 to 0.05)". No spreadsheet can take that for a call, and a guard would make text of a number.
bool is_figure(std::string_view cell) {
  const auto take = [&](std::string_view text) {
    const bool found = cell.starts_with(text);
    if (found) cell.remove_prefix(text.size());
    return found;
  };
  const auto take_number = [&] {
    double number = 0;
    const char* end = std::from_chars(cell.data(), cell.data() + cell.size(), number).ptr;
    return end != cell.data() && std::isfinite(number) && take(cell.substr(0, end - cell.data()));
  };
  if (!take_number() || (take(" (") && !(take_number() && take(" to ") && take_number() && take(")")))) return false;
  return cell.empty() || cell == quadratic_suffix;
}

std::string table_cell(const std::string& text) {
  if (!is_figure(text)) return csv_cell(text);
  return text.find(',') == std::string::npos ? text : '"' + text + '"';
}

std::string csv_line(const Cells& cells) {
  std::string line;
  for (const std::string& cell : cells) line += table_cell(cell) + (&cell == &cells.back() ? '\n' : ',');
  return line;
}

void write_tables(const std::filesystem::path& folder, const Json& page) {
  make_folder(folder);
  for (const char* section : {"results", "added_value", "simple_models", "candidates", "baselines", "data", "time"}) {
    for (const Json& table : page.at(section)) {
      std::string text = csv_line(table.at("head"));
      for (const Json& row : table.at("rows")) text += csv_line(row);
      // report.json may have been edited, and must not choose the folder.
      write_file(folder / std::filesystem::path(table.at("file").get<std::string>() + ".csv").filename(), {text});
    }
  }
}

}  // namespace

void write_page(const std::filesystem::path& run, const Json& page) {
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_search_included_templates_in_files(false);
  const inja::Template plot = environment.parse(plot_template);
  environment.include_template("plot.svg", plot);
  environment.include_template("table.html", environment.parse(table_template));

  make_folder(run / "plots");
  for (const char* section : {"result_plots", "learning_plots"}) {
    for (const Json& one : page.at(section))
      write_file(run / "plots" / (one.at("file").get<std::string>() + ".svg"),
                 {environment.render(plot, Json{{"plot", one}})});
  }
  write_tables(run / "tables", page);
  write_file(run / "report.html", {environment.render(page_template, page)});
}

}  // namespace mri
