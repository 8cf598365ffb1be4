// Compiles examples, runs them under guard, and compares them with the reference.
#pragma once

#include <gtest/gtest.h>

#include <span>

#include "diff/example.h"
#include "tenon/compiler.h"

namespace tenon::testing {

// One for each vector width and back end. The code of those that this machine cannot run is still
// generated and proved.
std::span<const std::string> targets();

// As compile_module, for any one of those.
std::string compile_for_trial(graph::Module module, const CompileOptions& options,
                              Artifact artifact);

// Whether an access may be left to a run-time check.
enum class Checks : uint8_t { Refused, Allowed };

// Fails on a wrong result, a crash, bits that depend on the thread count, or an access that the
// prover could not prove, and then shows the smallest part of the program that does. The examples
// are calls of one module.
::testing::AssertionResult agrees_with_reference(std::span<const diff::Example> examples,
                                                 const std::string& target,
                                                 CompileOptions options = {},
                                                 Checks checks = Checks::Refused);

}  // namespace tenon::testing
