#include "codegen/llvm/machine.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/MemorySSA.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/StackSafetyAnalysis.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Instrumentation/AddressSanitizer.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/LoopPassManager.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/Mem2Reg.h>

#include <map>
#include <mutex>

#include "support/diagnostics.h"

namespace tenon::codegen {
namespace {

// The loop IR is vectorized and unrolled already, so little is left to do.
llvm::FunctionPassManager function_passes(bool optimize) {
  llvm::FunctionPassManager passes;
  if (!optimize) {
    passes.addPass(llvm::PromotePass());
    return passes;
  }
  passes.addPass(llvm::SROAPass(llvm::SROAOptions::ModifyCFG));
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::LICMPass(llvm::LICMOptions()),
                                                       /*UseMemorySSA=*/true));
  passes.addPass(llvm::EarlyCSEPass());
  return passes;
}

template <typename... Analyses>
void offer(auto& manager) {
  (manager.registerPass([] { return Analyses(); }), ...);
}

void initialize_llvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  // Addresses are already split by loop. Strength reduction would take a quarter of the time, and
  // spill the counters that it invents for outer loops. Each link resets LLVM's options, so it is
  // the default that changes.
  llvm::cl::Option* const disable_lsr = llvm::cl::getRegisteredOptions().lookup("disable-lsr");
  static_cast<llvm::cl::opt<bool>*>(disable_lsr)->setInitialValue(true);
  // By default LLVM would end the process.
  llvm::install_fatal_error_handler(
      [](void*, const char* reason, bool) { TENON_BUG("LLVM failed: {}", reason); });
}

llvm::Triple triple_of(const Target& target, Machine::Format format) {
  llvm::Triple triple(target.triple);
  if (format == Machine::Platform || triple.isOSBinFormatELF()) return triple;
  return {llvm::Triple::getArchTypeName(triple.getArch()), "unknown", "linux"};
}

std::unique_ptr<llvm::TargetMachine> make_machine(const llvm::Triple& triple, const Target& target,
                                                  bool optimize) {
  static std::once_flag initialized;
  std::call_once(initialized, initialize_llvm);

  std::string error;
  const llvm::Target* description = llvm::TargetRegistry::lookupTarget(triple, error);
  if (description == nullptr) TENON_BUG("LLVM lacks the target {}: {}", target.triple, error);

  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;  // fuses fmuladd, and nothing else
  std::unique_ptr<llvm::TargetMachine> machine(description->createTargetMachine(
      triple, target.cpu, feature_list(target), options, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      optimize ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));
  machine->setGlobalISel(false);
  return machine;
}

// LLVM's usual code generator, less some passes that would take a tenth of its time for nothing.
void generate(llvm::TargetMachine& machine, llvm::Module& module, llvm::raw_pwrite_stream& stream,
              llvm::CodeGenFileType file) {
  llvm::legacy::PassManager passes;
  llvm::TargetPassConfig* const config = machine.createPassConfig(passes);
  auto* const state = new llvm::MachineModuleInfoWrapperPass(&machine);
  passes.add(config);
  passes.add(state);
  config->setDisableVerify(true);
  config->disablePass(&llvm::LiveDebugValuesID);  // there are lines, but no variables
  // Unlike the little cores of phones, x86 processors choose their own order of instructions.
  if (machine.getTargetTriple().isX86()) {
    config->disablePass(&llvm::PostRASchedulerID);
    // It would regroup a tile's integer sums until they spill.
    config->disablePass(&llvm::MachineCombinerID);
  }

  const bool cannot_select = config->addISelPasses();
  config->addMachinePasses();
  config->setInitialized();
  const bool cannot_print =
      machine.addAsmPrinter(passes, stream, nullptr, file, state->getMMI().getContext());
  TENON_ASSERT(!cannot_select && !cannot_print);
  passes.add(llvm::createFreeMachineFunctionPass());
  passes.run(module);
}

struct IdleMachines {
  std::mutex mutex;
  std::multimap<std::string, std::unique_ptr<llvm::TargetMachine>> by_description;
};

// Never destroyed, since LLVM's own statics may go first.
IdleMachines& idle_machines() {
  static auto* const machines = new IdleMachines;
  return *machines;
}

}  // namespace

std::string feature_list(const Target& target) {
  std::vector<std::string> features;
  for (const std::string& feature : target.features) features.push_back("+" + feature);
  if (target.architecture == Target::AArch64) features.emplace_back("+reserve-x18");
  return llvm::join(features, ",");
}

Machine::Machine(const Target& target, Format format, bool optimize)
    : optimize_(optimize), sanitize_(target.sanitize_address) {
  const llvm::Triple triple = triple_of(target, format);
  description_ =
      fmt::format("{} {} {} {}", triple.str(), target.cpu, feature_list(target), optimize);
  {
    const std::scoped_lock lock(idle_machines().mutex);
    if (auto idle = idle_machines().by_description.extract(description_)) {
      machine_ = std::move(idle.mapped());
    }
  }
  if (!machine_) machine_ = make_machine(triple, target, optimize);
}

Machine::~Machine() {
  const std::scoped_lock lock(idle_machines().mutex);
  idle_machines().by_description.emplace(description_, std::move(machine_));
}

void Machine::prepare(llvm::Module& module) const {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
}

std::string Machine::compile(llvm::Module& module, Output output) {
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  if (llvm::verifyModule(module, &stream)) TENON_BUG("invalid LLVM IR: {}", std::string(text));
  run_passes(module);

  if (output == LlvmIr) {
    module.print(stream, nullptr);
  } else {
    generate(
        *machine_, module, stream,
        output == Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile);
  }
  return std::string(text);
}

// PassBuilder would offer every analysis, and page in all of LLVM to construct them.
void Machine::run_passes(llvm::Module& module) {
  using namespace llvm;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  ModuleAnalysisManager module_analyses;
  offer<PassInstrumentationAnalysis>(loops);
  offer<PassInstrumentationAnalysis, AssumptionAnalysis, BasicAA, DominatorTreeAnalysis,
        LoopAnalysis, MemorySSAAnalysis, OptimizationRemarkEmitterAnalysis,
        PostDominatorTreeAnalysis, ScalarEvolutionAnalysis, StackSafetyAnalysis,
        TargetLibraryAnalysis, TypeBasedAA>(functions);
  offer<PassInstrumentationAnalysis, StackSafetyGlobalAnalysis>(module_analyses);
  functions.registerPass([&] { return machine_->getTargetIRAnalysis(); });
  functions.registerPass([] {
    AAManager aliases;
    aliases.registerFunctionAnalysis<TypeBasedAA>();  // it reads the tags of a kernel's buffers
    aliases.registerFunctionAnalysis<BasicAA>();
    return aliases;
  });
  loops.registerPass([&] { return FunctionAnalysisManagerLoopProxy(functions); });
  functions.registerPass([&] { return LoopAnalysisManagerFunctionProxy(loops); });
  functions.registerPass([&] { return ModuleAnalysisManagerFunctionProxy(module_analyses); });
  module_analyses.registerPass([&] { return FunctionAnalysisManagerModuleProxy(functions); });

  ModulePassManager passes;
  passes.addPass(createModuleToFunctionPassAdaptor(function_passes(optimize_)));
  if (sanitize_) {
    // Every global is used, so the linker need not collect them.
    passes.addPass(llvm::AddressSanitizerPass({}, /*UseGlobalGC=*/false));
  }
  passes.run(module, module_analyses);
}

}  // namespace tenon::codegen
