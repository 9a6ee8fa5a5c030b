#include "mri/base/config.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "mri/base/error.h"

namespace mri {
namespace {

std::string quoted(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}

struct Literal {
  std::string operator()(std::monostate /*unset*/) const { return ""; }
  std::string operator()(const std::string& text) const { return quoted(text); }
  std::string operator()(const Option::Words& words) const {
    std::string items;
    for (const std::string& word : words) items += (items.empty() ? "" : ", ") + quoted(word);
    return "[" + items + "]";
  }
  std::string operator()(auto number) const { return fmt::to_string(number); }
};

std::string word_of(const toml::node& node) {
  if (node.is_string()) return node.as_string()->get();
  if (node.is_boolean()) return fmt::to_string(node.as_boolean()->get());
  if (node.is_integer()) return fmt::to_string(node.as_integer()->get());
  if (node.is_floating_point()) return fmt::to_string(node.as_floating_point()->get());
  throw Error("Expected text, a number, true or false.");
}

bool is_path(const std::string& word, const Option& option, const std::filesystem::path& folder) {
  return option.kind == Option::Kind::path ||
         (option.kind == Option::Kind::path_or_name && std::ranges::count(option.keywords, word) == 0 &&
          names_a_file(word, folder));
}

Option::Words words_of(const toml::node& node, const Option& option, const std::filesystem::path& origin) {
  Option::Words words;
  if (node.is_array()) {
    for (const toml::node& item : *node.as_array()) words.push_back(word_of(item));
  } else if (option.kind == Option::Kind::list) {
    std::istringstream text(word_of(node));
    for (std::string word; std::getline(text >> std::ws, word, ',');) words.push_back(word);
  } else if (is_path(word_of(node), option, origin.parent_path())) {
    words.push_back((origin.parent_path() / word_of(node)).string());
  } else {
    words.push_back(word_of(node));
  }
  return words;
}

const Option* find_option(const Options& options, std::string key) {
  std::ranges::replace(key, '_', '-');
  const auto found = std::ranges::find_if(options, [&](const Option& option) {
    return option.name == key || std::ranges::count(option.aliases, "--" + key) > 0;
  });
  return found == options.end() ? nullptr : &*found;
}

}  // namespace

bool names_a_file(const std::string& word, const std::filesystem::path& folder) {
  const auto has_extension = [&](std::string_view extension) { return word.ends_with(extension); };
  return std::ranges::any_of(std::array{".safetensors", ".pt", ".pth", ".bin", ".ckpt"}, has_extension) ||
         is_regular_file(folder / word) || is_regular_file(folder / word / "config.toml");
}

std::string format_config(const Options& options) {
  std::string text;
  for (const Option& option : options) {
    const std::string literal = std::visit(Literal{}, option.get());
    if (!literal.empty()) text += fmt::format("{} = {}\n", option.name, literal);
  }
  return text;
}

AppliedConfig apply_config(const std::string& toml, const std::filesystem::path& origin, const Options& options,
                           const Options& ignored) {
  toml::table table;
  try {
    table = toml::parse(toml);
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}, line {}: not valid TOML. {}.", origin.string(), error.source().begin.line,
                            error.description()));
  }
  const auto at_line = [&](const toml::node& node, std::string_view fault) {
    return Error(fmt::format("{}, line {}: {}", origin.string(), node.source().begin.line, fault));
  };
  AppliedConfig applied;
  // In the options' own order, since setting one may reset a later one.
  std::multimap<const Option*, const toml::node*> settings;
  for (const auto& [key, node] : table) {
    const std::string name(key.str());
    if (name == "format-version") {
      applied.version = node.value_or(0);
      if (applied.version < 1 || applied.version > config_version)
        throw at_line(node, "This format is newer than this mri-train. Use a newer mri-train.");
    } else if (const Option* option = find_option(options, name)) {
      if (settings.contains(option))
        throw at_line(node, fmt::format("\"{}\" sets --{} a second time. Keep one.", name, option->name));
      settings.emplace(option, &node);
    } else if (find_option(ignored, name) == nullptr) {
      throw at_line(node, fmt::format("There is no option \"{}\". --help lists them.", name));
    }
  }
  for (const auto& [option, node] : settings) {
    applied.names.insert(option->name);
    try {
      option->set(words_of(*node, *option, origin));
    } catch (const Error& error) {
      throw at_line(*node, error.what());
    }
  }
  return applied;
}

void copy_value(const Option& from, const Option& to) {
  if (const std::string line = format_config({from}); !line.empty()) {
    apply_config(line, {}, {to});
  } else if (from.get() != to.get()) {
    const bool is_text = std::holds_alternative<std::string>(to.get()) && !to.placeholder.starts_with("auto|");
    to.set(to.kind == Option::Kind::list ? Option::Words{} : Option::Words{is_text ? "" : "auto"});
  }
}

}  // namespace mri
