#include "tools/cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <cstring>

#include "support/diagnostics.h"
#include "tools/cli/flags.h"
#include "tools/cli/plugins.h"
#include "tools/cli/signals.h"

namespace tenon::tools {
namespace {

void declare(const Command& command, CLI::App& tool) {
  CLI::App& app = *tool.add_subcommand(command.name, command.summary);
  app.add_option(command.operand_name)
      ->description(command.operand_help)
      ->expected(1, -1)
      ->allow_extra_args()
      ->required();
  for (const std::string_view name : command.flags) {
    const Flag& flag = find_flag(name);
    CLI::Option* option = flag.value_name != nullptr
                              ? app.add_option(flag.name)->type_name(flag.value_name)->take_all()
                              : app.add_flag(flag.name)->disable_flag_override();
    option->description(
        fmt::format("{}{}", flag.help, flag.count == Flag::Once ? "" : " [repeatable]"));
  }
}

Options read_options(const Command& command, const CLI::App& app) {
  Options options;
  options.programs = app.get_option(command.operand_name)->results();
  for (const std::string_view name : command.flags) {
    const Flag& flag = find_flag(name);
    const std::vector<std::string>& values = app.get_option(flag.name)->results();
    if (flag.count == Flag::Once && flag.value_name != nullptr && values.size() > 1) {
      throw UsageError(fmt::format("{} is given {} times, expected once", name, values.size()));
    }
    for (const std::string& value : values) {
      try {
        flag.apply(options, value);
      } catch (const UsageError& expected) {
        throw UsageError(fmt::format("{} is '{}', expected {}", name, value, expected.what()));
      }
    }
  }
  return options;
}

// Sets `context` to the words before which --help would be most useful.
ExitStatus dispatch(const Tool& tool, int argc, char** argv, std::string& context) {
  const std::string word = argc > 1 ? argv[1] : "";
  const auto command = std::ranges::find(tool.commands, word, &Command::name);
  const bool is_known = command != tool.commands.end();
  if (!is_known && !word.starts_with('-')) {
    std::string names;
    for (const Command& known : tool.commands) names += (names.empty() ? "" : ", ") + known.name;
    throw UsageError(word.empty()
                         ? "expected a command: " + names
                         : fmt::format("unknown command '{}', expected one of {}", word, names));
  }

  CLI::App app(tool.summary, tool.name);
  app.set_version_flag("--version", tool.name + " " TENON_VERSION);
  app.require_subcommand(1);
  for (const Command& each : tool.commands) declare(each, app);
  if (is_known) context += " " + word;
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // for help or the version
    app.exit(request);
    return ExitStatus::Success;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!is_known) throw UsageError("expected the command first");
  const Options options = read_options(*command, *app.get_subcommand(word));
  load_plugins(options);
  return command->run(options);
}

ExitStatus report(ExitStatus status, const std::string& message) {
  std::fflush(stdout);
  std::fputs((message + "\n").c_str(), stderr);
  return status;
}

ExitStatus run_and_report(const Tool& tool, int argc, char** argv) {
  std::string context = tool.name;
  try {
    const ExitStatus status = dispatch(tool, argc, argv, context);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  } catch (const UsageError& error) {
    return report(ExitStatus::Usage,
                  fmt::format("error: {}\nRun '{} --help' for usage.", error.what(), context));
  } catch (const Error& error) {
    return report(ExitStatus::Failure, error.what());
  } catch (const std::runtime_error& error) {
    return report(ExitStatus::Failure, fmt::format("error: {}", error.what()));
  } catch (const std::bad_alloc&) {
    return report(ExitStatus::Failure, "error: out of memory");
  } catch (const std::exception& error) {
    return report(ExitStatus::Bug, fmt::format("internal error: {}\n{}", error.what(), kBugNotice));
  }
}

}  // namespace

int run_tool(const Tool& tool, int argc, char** argv) {
  exit_instead_of_crashing();
  return static_cast<int>(run_and_report(tool, argc, argv));
}

}  // namespace tenon::tools
