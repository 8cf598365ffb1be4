#include "pjrt/executable.h"

#include <map>

#include "pjrt/costs.h"
#include "pjrt/execute.h"
#include "pjrt/plugin.h"
#include "pjrt/protos.h"

namespace tenon::pjrt {
namespace {

struct Source : Header {
  Text code, format;
};
constexpr std::string_view kSourceFormat = "mlir";

struct CompileProgram : Act<Client> {
  const Source* source;
  Text options;
  Handle* executable;
};

struct ExecuteProgram : Act<Handle> {
  struct Options : Header {
    std::array<void*, 4> sends_and_receives;
    int launch;
    List<int64_t> not_donated;
  };
  const Options* options;
  Buffer* const* const* arguments;  // by device
  size_t device_count, argument_count;
  Buffer** const* results;
  Event** done;
  Device* only_device;  // or null for the executable's own
};

struct GetStatistics : Act<Handle> {
  Footprint device, host;
};

struct GetCosts : Act<Handle> {
  size_t count;
  const NamedValue* costs;
};

struct GetAssignment : Act<Handle> {
  Text bytes;
  Owner owner;
};

struct CreateContext : Header {
  const void* context;
};

ForkSafeMutex<Executable> living_mutex;

auto& living() {
  // jaxlib may free an executable during exit.
  static auto* const all = new std::map<const Executable*, std::weak_ptr<Executable>>;
  return *all;
}

Handle find_living(std::string_view fingerprint) {
  const std::scoped_lock lock(living_mutex);
  for (const auto& [executable, reference] : living()) {
    if (executable->fingerprint == fingerprint && !reference.expired()) return reference.lock();
  }
  return nullptr;
}

void execute(ExecuteProgram& a) {
  Program& program = (*a.self)->program;
  const auto devices = a.only_device != nullptr ? std::span(&a.only_device, 1) : (*a.self)->devices;
  if (a.device_count != devices.size() || program.ranks() != devices.size())
    fail({}, "{} runs on {} devices, not {}", program.name(), program.ranks(), a.device_count);
  if (a.argument_count != program.arguments().size()) {
    fail({}, "{} takes {} arrays, not {}", program.name(), program.arguments().size(),
         a.argument_count);
  }
  const bool keeps_some = a.options != nullptr && a.options->struct_size >= sizeof *a.options;
  const List<int64_t> kept = keeps_some ? a.options->not_donated : List<int64_t>();
  execute(program, devices, a.arguments, {kept.items, kept.count}, a.results);
  for (size_t i = 0; a.done != nullptr && i < devices.size(); ++i) a.done[i] = new Event;
}

void give_costs(GetCosts& a) {
  Executable& executable = **a.self;
  std::call_once(executable.has_costs, [&] {
    const Cost cost = estimate_cost(executable.program);
    executable.costs = {{"flops", static_cast<float>(cost.flops)},
                        {"bytes accessed", static_cast<float>(cost.bytes)}};
  });
  a.count = executable.costs.size();
  a.costs = executable.costs.data();
}

void offer_analyses(Table& table) {
  using enum Slot;
  table.offer(CostAnalysis, [](GetCosts& a) { give_costs(a); });
  table.offer(Fingerprint, [](Get<Text, Handle>& a) { a.answer = (*a.self)->fingerprint; });
  table.offer(CodeSize, [](Get<size_t, Handle>& a) {
    a.answer = (*a.self)->program.main_code().info().file_bytes;
  });
  table.offer(MemoryStatistics, [](GetStatistics& a) {
    std::fill(reinterpret_cast<char*>(&a.device), reinterpret_cast<char*>(&a) + a.struct_size, 0);
    a.device = measure_memory((*a.self)->program);
  });
}

void offer_placement(Table& table) {
  using enum Slot;
  table.offer(ReplicaCount,
              [](Get<size_t, Handle>& a) { a.answer = (*a.self)->program.replicas(); });
  table.offer(PartitionCount, [](Get<size_t, Handle>& a) {
    a.answer = (*a.self)->program.ranks() / (*a.self)->program.replicas();
  });
  table.offer(LoadedDevices, [](Get<List<Device*>, Handle>& a) { a.answer = (*a.self)->devices; });
  table.offer(LoadedDevicePlaces, [](Get<List<std::array<int, 2>>, Handle>& a) {
    a.answer = (*a.self)->replicas_and_partitions;
  });
  table.offer(LoadedAssignment,
              [](GetAssignment& a) { a.bytes = (*a.self)->assignment, a.owner = {}; });
}

}  // namespace

Executable::Executable(const Client& client, std::string_view stablehlo, std::string_view options)
    : program(stablehlo),
      arguments(program.arguments()),
      results(program.results()),
      fingerprint(fmt::format("{:x}", std::hash<std::string>()(program.source().contents))),
      assignment(find_assignment(options)) {
  const std::vector<int64_t> ids = assigned_devices(assignment);
  if (!ids.empty() && ids.size() != program.ranks())
    fail({}, "{} is for {} devices, and is given {}", program.name(), program.ranks(), ids.size());
  const int partitions = program.ranks() / program.replicas();
  for (int rank = 0; rank < program.ranks(); ++rank) {
    devices.push_back(client.device(ids.empty() ? rank : ids[rank]));
    replicas_and_partitions.push_back({rank / partitions, rank % partitions});
  }
}

Executable::~Executable() {
  const std::scoped_lock lock(living_mutex);
  living().erase(this);
}

std::string optimized_text(std::string_view fingerprint) {
  const Handle executable = find_living(fingerprint);
  if (!executable) fail({}, "no executable has the fingerprint {}", fingerprint);
  const Program& program = executable->program;
  return fmt::format("// {}\n{}", program.name(),
                     compile({program.source()}, compile_options(), Artifact::Graph));
}

void offer_executables(Table& table) {
  using enum Slot;
  offer_analyses(table);
  offer_placement(table);
  table.offer(Compile, [](CompileProgram& a) {
    if (view(a.source->format) != kSourceFormat)
      throw Failure(Code::Unimplemented, "Tenon reads only StableHLO");
    a.executable =
        new Handle(std::make_shared<Executable>(*a.self, view(a.source->code), view(a.options)));
    const std::scoped_lock lock(living_mutex);
    living().emplace(a.executable->get(), *a.executable);
  });
  table.offer(Execute, [](ExecuteProgram& a) { execute(a); });
  table.offer(LoadedExecutable, [](Get<Handle*, Handle>& a) { a.answer = new Handle(*a.self); });
  table.offer({ExecutableDestroy, LoadedDestroy}, [](Act<Handle>& a) { delete a.self; });
  table.offer(ExecutableName, [](Get<Text, Handle>& a) { a.answer = (*a.self)->program.name(); });
  // A context holds nothing that Tenon reads, so any address will do.
  table.offer(ExecuteContextCreate, [](CreateContext& a) { a.context = &kSourceFormat; });
  table.offer(ExecuteContextDestroy, [](Act<>&) {});
}

}  // namespace tenon::pjrt
