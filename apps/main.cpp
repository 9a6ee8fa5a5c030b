#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <iostream>

#include "apps/command.h"
#include "apps/event_log.h"
#include "apps/failures.h"
#include "mri/base/console_log.h"
#include "mri/base/error.h"
#include "mri/train/config.h"

namespace mri {
namespace {

CLI::Option* declare(CLI::App& app, const Option& option) {
  std::string names = "--" + option.name;
  for (const std::string& alias : option.aliases) names += "," + alias;
  // A switch that is off by default takes its value after "=", or it would swallow a positional argument.
  if (option.kind == Option::Kind::flag && !std::get<bool>(option.get()))
    return app.add_flag(names)->description(option.help);
  CLI::Option* declared = app.add_option(names)->description(option.help)->type_name(option.placeholder);
  declared->default_str(format_value(option.get()));
  if (option.kind == Option::Kind::paths) return declared->take_all();
  return option.kind == Option::Kind::list ? declared->delimiter(',')->take_all() : declared->take_last();
}

void declare(CLI::App& parent, const Command& command) {
  CLI::App& app = *parent.add_subcommand(command.name, command.help);
  if (!command.overview.empty()) {
    app.set_help_flag("--help-all", "Print every option and exit");
    const auto print = [&command] {
      std::cout << command.overview;
      throw CLI::Success();
    };
    app.add_flag_callback("-h,--help", print, "Print an overview and exit")->trigger_on_parse();
  }
  for (const Command::Argument& argument : command.arguments) {
    app.add_option(argument.name)->description(argument.help)->type_name("PATH")->required(argument.required);
  }
  if (command.takes_config) {
    app.add_option("--config")->description("A TOML file of options; flags override it")->type_name("FILE");
  }
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) declare(app, option)->group(group.title);
  }
}

// A script may override a setting by giving it again. A second file is rather meant to be used too.
void check_repeats(const Option& option, const Option::Words& words) {
  const auto other = std::ranges::find_if(words, [&](const std::string& word) { return word != words.back(); });
  if (other == words.end()) return;
  const std::string given =
      fmt::format("--{} takes one value, and was given \"{}\" and \"{}\".", option.name, *other, words.back());
  if (option.kind == Option::Kind::path && option.name != "cache") throw Error(given + " Give one.");
  std::cerr << given << " The last holds.\n";
}

void apply(const CLI::App& app, const Command& command, const Options& other_commands) {
  for (const Command::Argument& argument : command.arguments) {
    if (app.count(argument.name) == 0) continue;
    *argument.value = app.get_option(argument.name)->results().front();
    if (argument.value->empty()) throw Error(fmt::format("{} is empty. Give a path.", argument.name));
  }
  Options options = all_of(command.groups);
  GivenOptions given;
  const auto set_from_flags = [&](const Option& option) {
    const Option::Words& words = app.get_option("--" + option.name)->results();
    if (words.empty()) return false;
    const bool takes_all = option.kind == Option::Kind::list || option.kind == Option::Kind::paths;
    if (!takes_all) check_repeats(option, words);
    option.set(takes_all ? words : Option::Words{words.back()});
    given.as_flags.insert(option.name);
    return true;
  };
  // A preset on the command line comes first, in place of the file's.
  std::erase_if(options,
                [&](const Option& option) { return option.kind == Option::Kind::preset && set_from_flags(option); });
  if (command.takes_config && app.count("--config") > 0)
    given.in_file = apply_config_file(app.get_option("--config")->results().front(), options, other_commands);
  std::ranges::for_each(options, set_from_flags);
  if (command.given != nullptr) *command.given = given;
}

// The arguments last first, as CLI11 wants them, with --batch_size spelt --batch-size.
std::vector<std::string> normalised_arguments(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  for (std::string& word : words) {
    if (word == "--") break;
    if (word.starts_with("--")) std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
  }
  // So that every switch takes 0 or 1 after a space too.
  for (size_t i = 1; i < words.size(); ++i) {
    const bool is_value = words[i] == "0" || words[i] == "1";
    if (!is_value || !words[i - 1].starts_with("--") || words[i - 1] == "--" ||
        words[i - 1].find('=') != std::string::npos)
      continue;
    words[i - 1] += "=" + words[i];
    words.erase(words.begin() + static_cast<ptrdiff_t>(i));
  }
  std::ranges::reverse(words);
  return words;
}

int run_with(const Command& command, Log& log, const std::function<void(const std::string&)>& tell_error) try {
  return command.run(log, std::cout);
} catch (const std::exception& failure) {
  tell_error(explain(failure, all_of(command.groups)));
  return 1;
}

int run_command(int argc, char** argv) {
  const std::vector<Command> commands = make_commands();

  CLI::App app("Train on MRI stacks whose slice count differs from exam to exam.", "mri-train");
  app.set_version_flag("--version", MRI_VERSION);
  app.require_subcommand(0, 1);
  for (const Command& command : commands) declare(app, command);
  try {
    app.parse(normalised_arguments(argc, argv));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 1;
  }

  Options of_fit;
  for (const Command& command : commands) {
    if (command.name == "fit") of_fit = all_of(command.groups);
  }
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    apply(*app.get_subcommand(command.name), command, of_fit);
    if (is_watched_by_program()) {
      EventLog log;
      return run_with(command, log, [&](const std::string& text) { log.error(text); });
    }
    ConsoleLog log;
    return run_with(command, log, [&](const std::string& text) { log.note("error: " + text); });
  }
  std::cerr << app.help();
  return 1;
}

}  // namespace

}  // namespace mri

int main(int argc, char** argv) {
  // A closed pipe, as after `| head`, must not kill a run.
  std::signal(SIGPIPE, SIG_IGN);
  // Nor must a limit on file size, which the failed write then reports.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    mri::CheckedOutput output;
    const int status = mri::run_command(argc, argv);
    output.check();
    return status;
  } catch (const std::exception& failure) {
    std::cerr << "error: " << mri::explain(failure, {}) << '\n';
  }
  return 1;
}
