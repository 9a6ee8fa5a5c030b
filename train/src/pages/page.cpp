#include "train/src/pages/page.h"

#include <fmt/format.h>

#include <inja/inja.hpp>
#include <set>

#include "base/internal/files.h"
#include "page_templates.h"
#include "volumes/internal/scans/results.h"

namespace mri {
namespace {

class Templates {
 public:
  Templates() {
    environment_.set_html_autoescape(true);
    environment_.set_search_included_templates_in_files(false);
    for (const auto& [name, text] : page_parts)
      environment_.include_template(name, parsed_[name] = environment_.parse(text));
  }

  std::string render(const std::string& name, const Json& data) { return environment_.render(parsed_.at(name), data); }

 private:
  inja::Environment environment_;
  std::map<std::string, inja::Template> parsed_;
};

Json tables_for_page(Json tables) {
  constexpr size_t most_rows = 200;
  for (Json& table : tables) {
    Json& rows = table.at("shown");
    if (rows.size() > most_rows) {
      table["note"] = fmt::format("These are the first {} of {} rows. tables/{}.csv has them all.", most_rows,
                                  rows.size(), table.at("file").get<std::string>());
      rows.erase(rows.begin() + most_rows, rows.end());
    }
    table.emplace("links", Cells(rows.size()));
    table.emplace("is_flow", false);
  }
  return tables;
}

// Each sentence in pieces, of which every second is an estimate with its interval, and must not wrap.
std::vector<Cells> lead_for_page(const Cells& sentences) {
  std::vector<Cells> all;
  for (std::string rest : sentences) {
    Cells& pieces = all.emplace_back();
    for (size_t open = rest.find(" ("); open != std::string::npos && open > 0; open = rest.find(" (")) {
      const size_t start = rest.rfind(' ', open - 1) + 1, close = rest.find(')', open);
      if (close == std::string::npos) break;
      pieces.insert(pieces.end(), {rest.substr(0, start), rest.substr(start, close + 1 - start)});
      rest.erase(0, close + 1);
    }
    pieces.push_back(rest);
  }
  return all;
}

Json cases_for_page(Json cases) {
  for (Json& one : cases) {
    const Json& view = one.at("view");
    const Json& series = view.at("series").at(view.at("first").get<size_t>());
    one["poster"] = series.at("slices").at(series.at("key").get<size_t>()).at("picture");
    one["view"] = view.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return cases;
}

}  // namespace

Cells notes_on_views(const Json& cases, const std::string& heat_note) {
  std::set<std::string> kinds;
  for (const Json& one : cases) {
    for (const Json& layer : one.at("view").at("layers")) kinds.insert(layer.at("kind"));
  }
  Cells notes = {
      "Scroll over a picture, or drag its slider, to go through the slices. They are as the network saw them."};
  if (kinds.contains("predicted")) notes.emplace_back("A predicted mask is outlined, and a true one is filled.");
  if (kinds.contains("heat")) notes.push_back(heat_note);
  return notes;
}

std::string as_html(const Page& page) {
  Json sections = Json::array();
  for (const Section& own : page.sections) {
    if (own.empty()) continue;
    sections.push_back({{"id", own.id},
                        {"title", own.title},
                        {"paragraphs", own.paragraphs},
                        {"tables", tables_for_page(own.tables)},
                        {"plots", own.plots},
                        {"cases", cases_for_page(own.cases)},
                        {"notes", own.notes},
                        {"details", tables_for_page(own.details)},
                        {"code", own.code},
                        {"folded", own.folded}});
  }
  return Templates().render("page.html", {{"name", page.name},
                                          {"design", page.design},
                                          {"lead", lead_for_page(page.lead)},
                                          {"caveats", page.caveats},
                                          {"main_plot", page.main_plot},
                                          {"sections", sections},
                                          {"class_colours", class_colours}});
}

void write_page(const std::filesystem::path& folder, const Page& page) {
  Templates templates;
  // report.json may have been edited, and must not choose the folder.
  const auto write = [&](const char* kind, const Json& part, const char* extension, const std::string& text) {
    write_file(folder / kind / std::filesystem::path(part.at("file").get<std::string>() + extension).filename(),
               {text});
  };
  const auto write_plots = [&](const Json& plots) {
    for (const Json& plot : plots)
      write("plots", plot, ".svg",
            templates.render(plot.contains("lines") ? "forest.svg" : "plot.svg", {{"plot", plot}}));
  };
  make_folder(folder / "plots");
  make_folder(folder / "tables");
  write_plots(page.main_plot);
  for (const Section& section : page.sections) {
    write_plots(section.plots);
    for (const Json* tables : {&section.tables, &section.details}) {
      for (const Json& table : *tables) write("tables", table, ".csv", as_csv(table));
    }
  }
  write_file(folder / "report.html", {as_html(page)});
}

}  // namespace mri
