#include <inja/inja.hpp>

#include "report_templates.h"
#include "train/src/report/sections.h"
#include "volumes/src/support/files.h"

namespace mri {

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
  write_file(run / "report.html", {environment.render(page_template, page)});
}

}  // namespace mri
