// mri_train._core, which only the package itself calls. _core.pyi describes it.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "apps/command.h"
#include "apps/failures.h"
#include "mri/base/error.h"
#include "python/src/binding.h"

namespace mri {
namespace {

Option::Words words_of(const Option& option, const std::string& typed) {
  if (option.kind != Option::Kind::list && option.kind != Option::Kind::paths) return {typed};
  Option::Words words;
  for (const auto word : std::views::split(typed, option.kind == Option::Kind::list ? ',' : '\n'))
    words.emplace_back(word.begin(), word.end());
  return words;
}

nb::str run_named_command(const std::string& name, const std::vector<std::filesystem::path>& arguments,
                          const TypedOptions& typed, Log& log) {
  std::ostringstream out;
  {
    const nb::gil_scoped_release released;
    const std::vector<Command> commands = make_commands();
    const auto command = std::ranges::find(commands, name, &Command::name);
    if (command == commands.end()) throw Error(fmt::format("There is no command {}.", name));
    for (size_t place = 0; place < arguments.size(); ++place) *command->arguments.at(place).value = arguments[place];
    set_options(all_of(command->groups), typed, name);
    command->run(log, out);
  }
  return text_of(out.str());
}

void raise_as_error(const std::exception_ptr& thrown, void* error_type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::runtime_error& failure) {
    PyErr_SetObject(static_cast<PyObject*>(error_type), text_of(explain(failure, {})).ptr());
  }
}

}  // namespace

bool is_called(const Option& option, const std::string& name) {
  return option.name == name || std::ranges::count(option.aliases, "--" + name) > 0;
}

void set_options(const Options& options, const TypedOptions& typed, std::string_view taker) {
  for (const auto& [name, value] : typed) {
    const auto option =
        std::ranges::find_if(options, [&wanted = name](const Option& one) { return is_called(one, wanted); });
    if (option == options.end()) throw Error(fmt::format("{} takes no option --{}.", taker, name));
    option->set(words_of(*option, value.native()));
  }
}

nb::str text_of(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

}  // namespace mri

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  module.attr("version") = MRI_VERSION;
  PyObject* error = PyErr_NewExceptionWithDoc("mri_train.Error", "Bad input, or a request that cannot be met.",
                                              PyExc_RuntimeError, nullptr);
  module.attr("Error") = nanobind::handle(error);
  nanobind::register_exception_translator(mri::raise_as_error, error);
  // A batch that outlives the interpreter's cleanup is no fault.
  nanobind::set_leak_warnings(false);
  mri::bind_channel(module);
  mri::bind_scans(module);
  mri::bind_tables(module);
  mri::bind_dataset(module);
  mri::bind_masks(module);
  mri::bind_weights(module);
  module.def("run_command", mri::run_named_command);
}
