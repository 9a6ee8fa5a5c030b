#include "volumes/src/layouts/column_codes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mri/base/error.h"
#include "volumes/internal/tables/cells.h"

namespace mri {
namespace {

using Words = std::vector<std::string>;

// The name before a word's colon, if the table has such a column or the run has such a target. Else the colon is part
// of a value.
std::optional<std::string_view> column_named_in(std::string_view word, const Table& table, const DataOptions& options) {
  const size_t colon = word.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view name = word.substr(0, colon);
  const auto has_it = [&](const auto& kind) { return find_name(kind.second, name).has_value(); };
  const bool known = find_name(table.columns(), name) || find_name(options.labels, name) ||
                     find_name(options.covariates, name) || std::ranges::any_of(options.outcomes, has_it);
  return known ? std::optional(name) : std::nullopt;
}

Words words_for_column(const Words& words, std::string_view column, const Table& table, const DataOptions& options) {
  Words own;
  bool applies = true;
  for (std::string_view word : words) {
    if (const std::optional<std::string_view> name = column_named_in(word, table, options)) {
      applies = name_key(*name) == name_key(column);
      word.remove_prefix(name->size() + 1);
    }
    if (applies) own.emplace_back(word);
  }
  return own;
}

// What the words for all columns would do to one.
struct CodeEffect {
  bool needed = false;    // without them, it cannot be read
  bool reverses = false;  // they change a value that has a meaning of its own
  bool has_zero = false;
};

CodeEffect effect_of_codes(const Table& table, size_t column, const DataOptions& codes, bool is_event) {
  const DataOptions usual;
  CodeEffect effect;
  for (const CsvRow& row : table.rows()) {
    const std::string_view cell = cell_at(row, column);
    const std::optional<float> plain = parse_label(cell, usual);
    effect.has_zero = effect.has_zero || plain == 0.0F;
    if (!is_listed(cell, codes.positive) && !is_listed(cell, codes.negative)) continue;
    if (is_unknown(cell) && !is_event) continue;
    effect.needed = effect.needed || !plain || is_unknown(cell);
    effect.reverses = effect.reverses || (plain && plain != parse_label(cell, codes));
  }
  const auto is_plain = [&](const std::string& word) { return parse_label(word, usual).has_value(); };
  if (is_event && is_named_for_censoring(table.columns()[column]) && std::ranges::any_of(codes.positive, is_plain))
    effect.needed = true;
  return effect;
}

}  // namespace

DataOptions options_for_column(const Table& table, std::string_view column, DataOptions options) {
  for (Words* words : {&options.positive, &options.negative, &options.unknown})
    *words = words_for_column(*words, column, table, options);
  return options;
}

bool names_column(const std::vector<std::string>& words, std::string_view column) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    const size_t colon = word.rfind(':');
    return colon != std::string_view::npos && name_key(word.substr(0, colon)) == name_key(column);
  });
}

bool is_named_for_censoring(std::string_view column) {
  std::string key = fmt::format("_{}_", name_key(column));
  std::ranges::replace_if(key, [](char c) { return c == '.' || c == '?' || c == '(' || c == ')'; }, '_');
  const auto has = [&](std::string_view part) { return key.find(part) != std::string::npos; };
  return has("cnsr") || has("censor") || has("censur") || has("zensiert") || has("cens_") || has("alive") ||
         has("_living_") || has("survived") || has("survivor") || key.ends_with("_free_");
}

void refuse_shared_zero(const Table& table, const std::vector<std::string>& targets, const DataOptions& options) {
  if (!is_listed("0", options_for_column(table, "", options).unknown)) return;
  const auto has_zero = [&](const std::string& name) {
    const std::optional<size_t> column = table.find(name);
    return std::ranges::any_of(table.rows(),
                               [&](const CsvRow& row) { return parse_number(cell_at(row, column)) == 0.0; });
  };
  const auto target = std::ranges::find_if(targets, has_zero);
  const auto covariate = std::ranges::find_if(options.covariates, has_zero);
  if (target == targets.end() || covariate == options.covariates.end()) return;
  throw Error(
      fmt::format("--unknown 0 would leave out the zeros of the covariate {}, and every exam whose {} is 0 too. Name "
                  "each column that you mean, as in --unknown {}.",
                  shown(*covariate), shown(*target), shown(*covariate + ":0")));
}

DataOptions with_codes_assigned(const Table& table, const std::vector<std::string>& events, DataOptions options) {
  const DataOptions codes = options_for_column(table, "", options);
  if (events.empty() || options.labels.size() + events.size() < 2 || (codes.positive.empty() && codes.negative.empty()))
    return options;
  Words names = events, takers, reversed;
  names.insert(names.end(), options.labels.begin(), options.labels.end());
  bool any_needs = false;
  size_t present = 0;
  for (size_t place = 0; place < names.size(); ++place) {
    const std::optional<size_t> column = table.find(names[place]);
    if (!column) continue;
    ++present;
    const CodeEffect effect = effect_of_codes(table, *column, codes, place < events.size());
    any_needs = any_needs || effect.needed;
    if (effect.needed || (effect.reverses && !effect.has_zero)) {
      takers.push_back(names[place]);
    } else if (effect.reverses) {
      reversed.push_back(names[place]);
    }
  }
  const auto is_zero = [](const std::string& word) { return parse_label(word, {}) == 0.0F; };
  if (!any_needs && std::ranges::any_of(codes.positive, is_zero) && !reversed.empty()) {
    if (present > 1) {
      throw Error(
          fmt::format("--positive and --negative would turn round each of the columns {}. Name the one that you mean, "
                      "as in --positive {}:0 --negative {}:1.",
                      fmt::join(reversed, ", "), reversed.front(), reversed.front()));
    }
    takers = reversed;
  }
  for (const auto side : {&DataOptions::positive, &DataOptions::negative}) {
    Words& words = options.*side;
    words.erase(words.begin(), words.begin() + std::ssize(codes.*side));
    for (const std::string& name : takers) {
      for (const std::string& word : codes.*side) words.push_back(fmt::format("{}:{}", name, word));
    }
  }
  return options;
}

}  // namespace mri
