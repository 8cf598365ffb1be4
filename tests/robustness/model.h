// The module of model.mlir, and a user of the C API who knows what it must compute.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "src/embed/owned.h"
#include "tests/runtime/harness.h"

namespace tenon::runtime {

// The files, which `tenon` compiles when they are first wanted.
struct Model {
  ScratchFolder folder;
  std::string weights_path;
  std::string path;
  std::string bytes;
  std::filesystem::path temporary_folder;  // TMPDIR, where the system loader leaves its files

  static const Model& get();

 private:
  Model();
};

// A way to run the module's code.
struct Engine {
  const char* name;
  bool is_portable;
  tenon_loader loader;
};

inline constexpr Engine kEngines[] = {
    {"embedded", false, TENON_LOADER_EMBEDDED},
    {"system", false, TENON_LOADER_SYSTEM},
    {"portable", true, TENON_LOADER_EMBEDDED},
};

inline void PrintTo(const Engine& engine, std::ostream* out) { *out << engine.name; }

// A test that runs once for each engine.
class EngineTest : public testing::TestWithParam<Engine> {
 protected:
  const Model& model_ = Model::get();
};

#define TENON_FOR_EACH_ENGINE(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kEngines), testing::PrintToStringParamName())

inline constexpr int kThreads = 3;
// A call with this many rows has work for all those threads.
inline constexpr int64_t kManyRows = 200;

enum class Source : uint8_t { File, Memory };

// Each step returns the runtime's status. One that fails must make no object, and may be repeated.
struct Client {
  explicit Client(const Engine& engine);

  tenon_status* create_weights();
  tenon_status* add_weights();
  tenon_status* load(Source source);
  tenon_status* create_context(const tenon_module* of);
  // Fails the test if the call succeeds with wrong results.
  tenon_status* call(int64_t rows);

  // All the steps before a call, which must succeed.
  void open(Source source = Source::File);

  tenon_load_options options;
  Owned<tenon_weights> weights;
  Owned<tenon_module> module;
  Owned<tenon_context> context;
  int calls = 0;            // that have changed the context's global
  float scale = 1;          // of the inputs, to tell one client's numbers from another's
  bool is_in_call = false;  // other threads read it through std::atomic_ref

 private:
  // Kept between calls. A fork locks malloc, so it would always find a caller waiting there.
  std::vector<float> x_, y_, expected_;
};

}  // namespace tenon::runtime
