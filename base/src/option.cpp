#include "mri/base/option.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <type_traits>

#include "mri/base/error.h"

namespace mri {
namespace {

[[noreturn]] void refuse(const std::string& name, const std::string& expected, const std::string& word) {
  throw Error(fmt::format("--{} takes {}, not \"{}\".", name, expected, word));
}

Option single(std::string name, std::string placeholder, std::string help, std::function<Option::Value()> get,
              std::function<void(const std::string&)> set, Option::Kind kind = Option::Kind::single) {
  auto set_words = [name, set = std::move(set)](const Option::Words& words) {
    if (words.size() != 1) refuse(name, "one value", fmt::to_string(fmt::join(words, ", ")));
    set(words.front());
  };
  return {std::move(name), std::move(placeholder), std::move(help), kind, std::move(get), std::move(set_words)};
}

template <class Number, class Field>
Option number_option(std::string name, Field& field, Range<Number> range, std::string help) {
  constexpr bool whole = std::is_integral_v<Number>;
  constexpr bool optional = !std::is_same_v<Number, Field>;
  auto get = [&field] {
    const std::optional<std::conditional_t<whole, int64_t, double>> value = field;
    return value ? Option::Value(*value) : Option::Value();
  };
  auto set = [name, &field, range](const std::string& word) {
    if (optional && word == "auto") {
      field = Field{};
      return;
    }
    Number value{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc{} || end != word.data() + word.size() || !(value >= range.low && value <= range.high)) {
      refuse(name, fmt::format("a {} from {} to {}", whole ? "whole number" : "number", range.low, range.high), word);
    }
    field = value;
  };
  return single(std::move(name), whole ? "N" : "X", std::move(help), get, set);
}

}  // namespace

Option flag_option(std::string name, bool& field, std::string help) {
  auto set = [name, &field](const std::string& word) {
    if (word != "0" && word != "1" && word != "false" && word != "true") refuse(name, "0 or 1", word);
    field = word == "1" || word == "true";
  };
  return single(std::move(name), "0|1", std::move(help), [&field] { return field; }, set, Option::Kind::flag);
}

Option integer_option(std::string name, int& field, Range<int> range, std::string help) {
  return number_option(std::move(name), field, range, std::move(help));
}

Option integer_option(std::string name, std::optional<int>& field, Range<int> range, std::string help) {
  return number_option(std::move(name), field, range, std::move(help));
}

Option real_option(std::string name, double& field, Range<double> range, std::string help) {
  return number_option(std::move(name), field, range, std::move(help));
}

Option real_option(std::string name, std::optional<double>& field, Range<double> range, std::string help) {
  return number_option(std::move(name), field, range, std::move(help));
}

Option text_option(std::string name, std::string& field, std::string placeholder, std::string help) {
  return single(
      std::move(name), std::move(placeholder), std::move(help),
      [&field] { return field.empty() ? Option::Value() : Option::Value(field); },
      [&field](const std::string& word) { field = word; });
}

Option list_option(std::string name, std::vector<std::string>& field, std::string placeholder, std::string help) {
  return {std::move(name),
          std::move(placeholder),
          std::move(help),
          Option::Kind::list,
          [&field] { return field.empty() ? Option::Value() : Option::Value(field); },
          [&field](const Option::Words& words) { field = words; }};
}

Option path_option(std::string name, std::filesystem::path& field, std::string placeholder, std::string help) {
  return single(
      std::move(name), std::move(placeholder), std::move(help),
      [&field] { return field.empty() ? Option::Value() : Option::Value(std::filesystem::absolute(field).string()); },
      [&field](const std::string& word) { field = word; }, Option::Kind::path);
}

Option paths_option(std::string name, std::vector<std::filesystem::path>& field, std::string placeholder,
                    std::string help) {
  return {std::move(name),
          std::move(placeholder),
          std::move(help),
          Option::Kind::paths,
          [&field] { return field.empty() ? Option::Value() : Option::Words(field.begin(), field.end()); },
          [&field](const Option::Words& words) {
            field.clear();
            for (const std::filesystem::path word : words) {
              if (std::ranges::count(field, word) == 0) field.push_back(word);
            }
          }};
}

Option choice_option(std::string name, Option::Words choices, std::function<size_t()> get,
                     std::function<void(size_t)> set, std::string help) {
  auto set_word = [name, choices, set = std::move(set)](const std::string& word) {
    const auto found = std::ranges::find(choices, word);
    if (found == choices.end()) refuse(name, fmt::format("one of {}", fmt::join(choices, ", ")), word);
    set(found - choices.begin());
  };
  std::string placeholder = fmt::to_string(fmt::join(choices, "|"));
  return single(
      std::move(name), std::move(placeholder), std::move(help),
      [choices = std::move(choices), get = std::move(get)] { return choices.at(get()); }, set_word);
}

std::string format_value(const Option::Value& value) {
  return std::visit(
      []<class T>(const T& own) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::string();
        } else if constexpr (std::is_same_v<T, Option::Words>) {
          return fmt::to_string(fmt::join(own, ","));
        } else if constexpr (std::is_same_v<T, bool>) {
          return std::string(own ? "1" : "0");
        } else {
          return fmt::to_string(own);
        }
      },
      value);
}

const Option& option_named(const Options& options, std::string_view name) {
  return options.at(std::ranges::find(options, name, &Option::name) - options.begin());
}

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options all_of(const std::vector<OptionGroup>& groups) {
  Options all;
  for (const OptionGroup& group : groups) all = std::move(all) + group.options;
  return all;
}

}  // namespace mri
