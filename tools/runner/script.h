// The calls that --function and --input ask for, and what --output and --expect do with the
// results.
#pragma once

#include "tools/cli/command_line.h"
#include "tools/runner/engine.h"

namespace tenon::tools {

// The flags of `run`, which the commands like it share.
std::vector<std::string_view> run_flags(bool can_compile);

// With several functions, each takes its share of the values in turn.
class Script {
 public:
  struct Step {
    size_t function;
    std::vector<Tensor> inputs;
  };

  // Reads every value, so that a mistake is reported before anything runs.
  Script(const Options& options, const std::vector<Signature>& functions);

  std::vector<Step>& steps() { return steps_; }

  // Makes the calls, and gives all of their results. If there is a `repeat`, it runs the last.
  std::vector<Tensor> run(Engine& engine, const std::function<void(Call&)>& repeat = {});

  // Saves and compares the results of all steps, and reports those that differ.
  ExitStatus deliver(const std::vector<Tensor>& results) const;
  // Prints those that are not saved.
  void print(const std::vector<Tensor>& results) const;

 private:
  const Options& options_;
  std::vector<Step> steps_;
  std::vector<Tensor> expected_;
  std::vector<std::optional<std::string>> outputs_;  // by result
};

// Reads the values only once, since they may come from a stream.
class ScriptReader {
 public:
  explicit ScriptReader(const Options& options) : options_(options) {}

  Script read(const Engine& engine, bool may_repeat);

 private:
  const Options& options_;
  std::optional<Script> original_;
};

}  // namespace tenon::tools
