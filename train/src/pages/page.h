#pragma once

// One HTML file that needs no network. All text is plain: the templates escape it.

#include "train/src/pages/plot.h"
#include "train/src/pages/tables.h"

namespace mri {

/// Its parts stand in this order. One with nothing but notes is left out.
struct Section {
  std::string id, title;
  Cells paragraphs = {};
  Json tables = Json::array();
  Json plots = Json::array();  ///< laid out
  /// Each has an id, a verdict, a detail, and a view as CaseView gives it.
  Json cases = Json::array();
  Cells notes = {};
  Json details = Json::array();  ///< tables, each folded away under its title
  std::string code = {};
  bool folded = false;

  [[nodiscard]] bool empty() const {
    return paragraphs.empty() && tables.empty() && plots.empty() && cases.empty() && details.empty();
  }
};

struct Page {
  std::string name;
  std::string design;  ///< what was done, below the name
  Cells lead = {};     ///< the result, a sentence for each target
  Cells caveats = {};
  Json main_plot = Json::array();  ///< none or one
  std::vector<Section> sections = {};
};

/// How to read the viewers of those Section::cases.
Cells notes_on_views(const Json& cases, const std::string& heat_note);

std::string as_html(const Page& page);

/// Writes report.html, plots/ and tables/.
void write_page(const std::filesystem::path& folder, const Page& page);

}  // namespace mri
