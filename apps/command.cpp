#include "apps/command.h"

#include <algorithm>

namespace mri {
namespace {

std::vector<Command (*)()>& registry() {
  static std::vector<Command (*)()> makers;
  return makers;
}

}  // namespace

RegisterCommand::RegisterCommand(Command (*make)()) { registry().push_back(make); }

std::vector<Command> make_commands() {
  std::vector<Command> commands;
  for (const auto make : registry()) commands.push_back(make());
  std::ranges::sort(commands, {}, &Command::name);
  return commands;
}

}  // namespace mri
