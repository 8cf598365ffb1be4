// `tenon diff` from its options to its report, on native code with a fault put into it.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "driver/pipeline.h"
#include "tests/diff/miscompile.h"
#include "tools/compiler/diff.h"
#include "tools/data/files.h"

namespace tenon::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using tools::ExitStatus;

constexpr std::string_view kProgram = R"(func.func @main(%x: tensor<?x5xf32>) -> tensor<?x5xf32> {
  %0 = stablehlo.tanh %x : tensor<?x5xf32>
  %1 = stablehlo.subtract %0, %x : tensor<?x5xf32>
  %2 = stablehlo.exponential %1 : tensor<?x5xf32>
  %3 = stablehlo.subtract %2, %0 : tensor<?x5xf32>
  %4 = stablehlo.sine %3 : tensor<?x5xf32>
  return %4 : tensor<?x5xf32>
})";

// The fault shows only once `set` has changed the global.
constexpr std::string_view kStatefulProgram = R"(
ml_program.global private mutable @g(dense<0.0> : tensor<f32>) : tensor<f32>
func.func @set(%x: tensor<f32>) {
  ml_program.global_store @g = %x : tensor<f32>
  return
}
func.func @get(%x: tensor<f32>) -> tensor<f32> {
  %g = ml_program.global_load @g : tensor<f32>
  %0 = stablehlo.exponential %x : tensor<f32>
  %1 = stablehlo.subtract %0, %g : tensor<f32>
  return %1 : tensor<f32>
})";

std::string faulty_compiler(graph::Module module, const CompileOptions& options) {
  miscompile(module);
  return compile_module(std::move(module), options, Artifact::Module);
}

class DiffCommand : public ::testing::Test {
 protected:
  DiffCommand() {
    std::filesystem::create_directories(folder);
    write_program(kProgram);
  }
  ~DiffCommand() override { std::filesystem::remove_all(folder); }

  void write_program(std::string_view text) const { std::ofstream(options.programs[0]) << text; }

  // Expects this status, and returns the report.
  std::string diff(ExitStatus expected, const tools::ModuleCompiler& compiler = {}) const {
    ::testing::internal::CaptureStderr();
    const ExitStatus status = tools::diff_command(compiler).run(options);
    std::string report = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(status, expected) << report;
    return report;
  }

  std::string folder = fmt::format("{}tenon-diff-{}/", ::testing::TempDir(), getpid());
  tools::Options options = {.programs = {folder + "model.mlir"}, .inputs = {"3x5xf32=0.5"}};
};

TEST_F(DiffCommand, PassesSoundCodeOnEachBackEnd) {
  options.reduced_file = folder + "small.mlir";
  for (const tools::Backend backend : {tools::Backend::Native, tools::Backend::Portable}) {
    options.backend = backend;
    EXPECT_THAT(diff(ExitStatus::Success), HasSubstr("agrees with the reference"));
  }
  EXPECT_FALSE(std::filesystem::exists(options.reduced_file));
}

TEST_F(DiffCommand, NamesTheFirstWrongOpAndItsPlace) {
  EXPECT_THAT(diff(ExitStatus::Failure, faulty_compiler),
              AllOf(HasSubstr("model.mlir:5:8: error: the first op to disagree"),
                    HasSubstr("%3 = stablehlo.subtract %2, %0")));
}

TEST_F(DiffCommand, WritesAMinimalProgramThatStillShowsTheFault) {
  options.reduced_file = folder + "small.mlir";
  EXPECT_THAT(diff(ExitStatus::Failure, faulty_compiler), HasSubstr("To see the fault"));
  std::string text;
  tools::InputFile(options.reduced_file).read_rest(text);
  EXPECT_THAT(text, AllOf(HasSubstr("exponential"), HasSubstr("subtract"),
                          ::testing::Not(HasSubstr("tanh")), ::testing::Not(HasSubstr("sine"))));

  options = {.programs = {options.reduced_file},
             .inputs = {folder + "small.input0.npy", folder + "small.input1.npy"}};
  EXPECT_THAT(diff(ExitStatus::Failure, faulty_compiler), HasSubstr("small.mlir:"));
  diff(ExitStatus::Success);
}

TEST_F(DiffCommand, NamesTheOpThatCrashesTheCompiler) {
  const auto crashing_compiler = [](graph::Module module, const CompileOptions& how) {
    graph::for_each_op(module.functions.back().body, [](const graph::Op& op) {
      if (op.is(ScalarOp::Exp)) std::abort();
    });
    return compile_module(std::move(module), how, Artifact::Module);
  };
  EXPECT_THAT(diff(ExitStatus::Failure, crashing_compiler),
              AllOf(HasSubstr("model.mlir:4:8: error"), HasSubstr("Aborted")));
}

TEST_F(DiffCommand, CarriesGlobalsFromOneCallToTheNext) {
  write_program(kStatefulProgram);
  options.functions = {"get", "set", "get"};
  options.inputs = {"f32=1", "f32=2", "f32=1"};
  diff(ExitStatus::Success);
  EXPECT_THAT(diff(ExitStatus::Failure, faulty_compiler), HasSubstr("model.mlir:10:8: error"));
}

TEST_F(DiffCommand, TakesTheUsersTolerance) {
  options.absolute_tolerance = 2;
  diff(ExitStatus::Success, faulty_compiler);
}

TEST_F(DiffCommand, RefusesToOverwriteTheProgram) {
  options.reduced_file = options.programs[0];
  EXPECT_THROW(tools::diff_command().run(options), tools::UsageError);
}

}  // namespace
}  // namespace tenon::testing
