#include "pjrt/plugin.h"

#include "pjrt/abi.h"
#include "pjrt/call.h"

namespace tenon::pjrt {
namespace {

// The newest StableHLO that the bytecode reader knows. JAX writes that or an older one.
constexpr std::array<int64_t, 3> kStablehloVersion = {1, 27, 0};

struct GetPluginAttributes : Header {
  List<NamedValue> attributes;
};

Interpreter the_interpreter;

Table make_table() {
  Table table;
  table.offer(Slot::ErrorDestroy, [](Act<Failure>& a) { delete a.self; });
  table.offer(Slot::ErrorMessage,
              [](Get<Text, Failure>& a) { a.answer = std::string_view(a.self->what()); });
  table.offer(Slot::ErrorCode,
              [](Get<int, Failure>& a) { a.answer = static_cast<int>(a.self->code); });
  table.offer(Slot::ErrorPayloads, [](Act<Failure>&) {});
  table.offer(Slot::PluginInitialize, [](Header&) { register_host_functions(); });
  table.offer(Slot::PluginAttributes, [](GetPluginAttributes& a) {
    static const std::array kAttributes = {
        NamedValue("stablehlo_current_version", kStablehloVersion)};
    a.attributes = kAttributes;
  });
  offer_devices(table);
  offer_events(table);
  offer_buffers(table);
  offer_executables(table);
  offer_ports(table);
  return table;
}

}  // namespace

Failure* current_failure() {
  try {
    throw;
  } catch (const Failure& failure) {
    return new Failure(failure);
  } catch (const std::runtime_error& error) {
    return new Failure(Code::InvalidArgument, error.what());
  } catch (const std::bad_alloc&) {
    return new Failure(Code::ResourceExhausted, "out of memory");
  } catch (const std::exception& error) {
    return new Failure(Code::Internal, std::string("a bug in Tenon: ") + error.what());
  }
}

Table::Table() {
  functions_.fill([](Header*) {
    return new Failure(Code::Unimplemented, "Tenon's JAX plugin does not offer this");
  });
}

const Interpreter& interpreter() { return the_interpreter; }

const void* api(Interpreter interpreter) {
  the_interpreter = interpreter;
  static const Table table = make_table();
  return &table;
}

}  // namespace tenon::pjrt
