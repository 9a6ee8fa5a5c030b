#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "mri/base/given_options.h"
#include "mri/base/log.h"
#include "mri/base/option.h"

namespace mri {

/// A command of mri-train. Only main.cpp sees the argument parser, whose headers are slow to compile.
struct Command {
  struct Argument {
    std::string name;  ///< positional, such as "DATA", or an option, such as "--out"
    std::filesystem::path* value;
    std::string help;
    bool required = true;  ///< if not, `value` stays empty without it
  };

  std::string name;
  std::string help;
  std::vector<Argument> arguments;
  std::vector<OptionGroup> groups;
  /// Owns what `arguments` and `groups` refer to. Results go to the stream and all else to the log; returns the exit
  /// status.
  std::function<int(Log&, std::ostream&)> run;
  /// Whether --config is offered. The file may be written for `fit`, whose other options are then passed over.
  bool takes_config = false;
  std::optional<GivenOptions>* given = nullptr;  ///< if set, it is told which options the user named
  std::string overview = {};                     ///< if set, --help prints it, and --help-all lists the options
};

/// A command's file defines one of these at namespace scope, so a command that is built out is simply absent.
struct RegisterCommand {
  explicit RegisterCommand(Command (*make)());
};

/// By name, each with settings of its own at their defaults.
std::vector<Command> make_commands();

}  // namespace mri
