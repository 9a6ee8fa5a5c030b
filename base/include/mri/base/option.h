#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace mri {

/// One setting, described once for the command line, config files and weight files. It refers to a field of an
/// options struct, which must outlive it.
struct Option {
  /// monostate: not set.
  using Value = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<std::string>>;
  using Words = std::vector<std::string>;
  enum class Kind {
    single,
    flag,
    list,
    path,
    paths,         ///< given once for each
    path_or_name,  ///< a path only if it is no keyword, and has a weight file's extension or exists
    preset,        ///< sets other options, so it is applied before them wherever it is given
  };

  std::string name;  ///< with hyphens, without the leading two
  std::string placeholder;
  std::string help;
  Kind kind = Kind::single;
  std::function<Value()> get;
  /// Takes one word, or any number for a list. Throws an Error that says what was expected.
  std::function<void(const Words&)> set;
  Words aliases = {};   ///< such as "-t" or "--plane"
  Words keywords = {};  ///< of a path_or_name: the words that are never a path

  Option also(Words names) && {
    aliases = std::move(names);
    return std::move(*this);
  }
};

using Options = std::vector<Option>;

struct OptionGroup {
  std::string title;
  Options options;
};

template <class T>
struct Range {
  T low, high;
};

/// `--name`, or `--name 0|1`.
Option flag_option(std::string name, bool& field, std::string help);
Option integer_option(std::string name, int& field, Range<int> range, std::string help);
/// "auto" leaves the field empty.
Option integer_option(std::string name, std::optional<int>& field, Range<int> range, std::string help);
Option real_option(std::string name, double& field, Range<double> range, std::string help);
/// "auto" leaves the field empty.
Option real_option(std::string name, std::optional<double>& field, Range<double> range, std::string help);
Option text_option(std::string name, std::string& field, std::string placeholder, std::string help);
/// On the command line, commas part the words.
Option list_option(std::string name, std::vector<std::string>& field, std::string placeholder, std::string help);
/// In a config file, the path is relative to that file.
Option path_option(std::string name, std::filesystem::path& field, std::string placeholder, std::string help);
Option paths_option(std::string name, std::vector<std::filesystem::path>& field, std::string placeholder,
                    std::string help);
/// `get` and `set` deal in indices of `choices`.
Option choice_option(std::string name, Option::Words choices, std::function<size_t()> get,
                     std::function<void(size_t)> set, std::string help);

/// `choices` names the enumerators in their order, from 0.
template <class Enum>
Option choice_option(std::string name, Enum& field, Option::Words choices, std::string help) {
  return choice_option(
      std::move(name), std::move(choices), [&field] { return static_cast<size_t>(field); },
      [&field](size_t index) { field = static_cast<Enum>(index); }, std::move(help));
}

/// As it would be typed. Empty if it is not set.
std::string format_value(const Option::Value& value);

/// It must be there.
const Option& option_named(const Options& options, std::string_view name);

Options operator+(Options first, const Options& second);
Options all_of(const std::vector<OptionGroup>& groups);

}  // namespace mri
