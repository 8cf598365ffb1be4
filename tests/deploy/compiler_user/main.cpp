// Compiles the program in its argument, loads the module, and prints its first function's name.
#include <tenon/compiler.h>
#include <tenon/runtime.h>

#include <cstdio>
#include <stdexcept>

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const std::string bytes = tenon::compile({{"argument", argv[1], ""}});
  tenon_module* module = nullptr;
  if (tenon_status* status = tenon_module_load_memory(bytes.data(), bytes.size(), {}, &module)) {
    throw std::runtime_error(tenon_status_message(status));
  }
  std::puts(tenon_module_get_info(module)->functions[0].name);
  tenon_module_free(module);
  return 0;
} catch (const std::runtime_error& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
