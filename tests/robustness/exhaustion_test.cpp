// Each request that the runtime makes for memory, a thread or a file is refused in its turn.
#include <atomic>

#include "tests/robustness/model.h"
#include "tests/robustness/process.h"
#include "tests/robustness/requests.h"

namespace tenon::runtime {
namespace {

using Step = std::function<tenon_status*(Client&)>;

tenon_status* add_array(Client& client) {
  static float value = 0;
  const tenon_tensor array = {"f32", 0, nullptr, &value};
  return tenon_weights_add_array(client.weights.get(), "unused", &array);
}

// A mistake is still reported when there is no memory to describe it.
tenon_status* make_a_mistake(Client& client) {
  size_t function = 0;
  tenon_status* status = tenon_module_find_function(client.module.get(), "absent", &function);
  EXPECT_NE(status, nullptr);
  if (tenon_status_code(status) != TENON_INVALID_ARGUMENT) return status;
  tenon_status_free(status);
  return nullptr;
}

tenon_status* pack(Client& client) {
  const std::string path = std::string(Model::get().folder.c_str()) + "/packed";
  return tenon_module_pack(client.module.get(), client.weights.get(), path.c_str(), nullptr);
}

const Step kSteps[] = {
    &Client::create_weights,
    add_array,
    &Client::add_weights,
    [](Client& client) { return client.load(Source::Memory); },
    [](Client& client) { return client.load(Source::File); },
    [](Client& client) { return client.create_context(client.module.get()); },
    [](Client& client) { return client.call(1); },
    make_a_mistake,
    pack,
    [](Client& client) { return client.call(kManyRows); },  // the arena grows
    [](Client& client) { return client.call(1); },
};

std::vector<std::string_view> functions_called_by(const Engine& engine) {
  std::vector<std::string_view> functions = {"malloc", "calloc",         "realloc",
                                             "mmap",   "mprotect",       "open",
                                             "pread",  "pthread_create", "pthread_atfork"};
  if (engine.loader == TENON_LOADER_SYSTEM) {
    functions.insert(functions.end(), {"mkdir", "write", "linkat"});
  }
  return functions;
}

// So that each load writes its code anew. Returns the files that there were.
std::vector<std::filesystem::path> remove_code_files() {
  std::vector<std::filesystem::path> files;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(Model::get().temporary_folder)) {
    if (entry.is_regular_file()) files.push_back(entry);
  }
  for (const std::filesystem::path& file : files) std::filesystem::remove(file);
  return files;
}

// What follows the first refusal.
enum class Sequel : uint8_t {
  Retry,       // nothing else is refused, and a step that failed is repeated
  RetryLater,  // everything is refused until a step fails, even the memory for its status
  GiveUp,      // everything is refused for good, and the client frees what it has
};

// Refuses one request to one function, and perhaps all that follow to any.
class Shortage {
 public:
  Shortage(std::string_view function, int granted, bool persists)
      : function_(function), granted_(granted), persists_(persists) {}

  bool has_begun() const { return has_begun_; }
  void end() { persists_ = false; }

 private:
  bool grant(std::string_view function) {
    if (has_begun_) return !persists_;
    if (function != function_ || granted_-- != 0) return true;
    has_begun_ = true;
    return false;
  }

  std::string_view function_;
  std::atomic<int> granted_;
  std::atomic<bool> persists_;
  std::atomic<bool> has_begun_ = false;
  ScopedGate gate_{[this](std::string_view function) { return grant(function); }};
};

class Exhaustion : public EngineTest {
 protected:
  static void take_steps(Shortage& shortage, Sequel sequel, bool guard) {
    Client client(GetParam());
    client.options.guard = guard;
    for (const Step& step : kSteps) {
      const Owned<tenon_status> status(step(client));
      if (status == nullptr) continue;
      ASSERT_TRUE(shortage.has_begun()) << tenon_status_message(status.get());
      EXPECT_EQ(tenon_status_code(status.get()), TENON_OUT_OF_MEMORY);
      EXPECT_THAT(tenon_status_message(status.get()), testing::HasSubstr("memory"));
      if (sequel == Sequel::GiveUp) return;
      shortage.end();
      ASSERT_EQ(message(step(client)), "");
    }
  }

  // Returns whether the steps made so many requests that one was refused.
  static bool refuse(std::string_view function, int granted, Sequel sequel, bool guard) {
    SCOPED_TRACE(testing::Message() << function << " is refused after " << granted << " calls"
                                    << (guard ? ", with guard pages" : ""));
    return ask_child([&] {
      const Holdings before = Holdings::now();
      Shortage shortage(function, granted, sequel != Sequel::Retry);
      take_steps(shortage, sequel, guard);
      shortage.end();
      EXPECT_EQ(Holdings::now(), before);
      for (const std::filesystem::path& file : remove_code_files()) {
        EXPECT_EQ(file.extension(), ".so") << "a draft is left";
      }
      return shortage.has_begun();
    });
  }

  static void refuse_each_request(Sequel sequel) {
    remove_code_files();
    for (const bool guard : {false, true}) {
      for (const std::string_view function : functions_called_by(GetParam())) {
        int granted = 0;
        while (refuse(function, granted, sequel, guard)) ++granted;
        if (HasFailure()) return;
        EXPECT_GT(granted, 0) << "no call of " << function << " was seen";
      }
    }
  }
};

TEST_P(Exhaustion, AStepThatFailedCanBeRepeated) { refuse_each_request(Sequel::Retry); }

TEST_P(Exhaustion, AFailureIsReportedWithoutMemory) { refuse_each_request(Sequel::RetryLater); }

TEST_P(Exhaustion, EverythingCanBeFreedWithoutMemory) { refuse_each_request(Sequel::GiveUp); }

TENON_FOR_EACH_ENGINE(Exhaustion);

TEST(Workers, ThoseThatCouldNotStartDoSoLater) {
  Model::get();
  for (const std::string_view function : {"pthread_create", "pthread_atfork"}) {
    SCOPED_TRACE(function);
    in_child([&] {
      Client client(kEngines[0]);
      const auto call_with_all_workers = [&] {
        EXPECT_EQ(message(client.call(kManyRows)), "");
        EXPECT_EQ(thread_count(), kThreads);
      };
      {
        const ScopedGate gate([&](std::string_view requested) { return requested != function; });
        client.open();
        EXPECT_EQ(message(client.call(kManyRows)), "");
      }
      call_with_all_workers();
      in_child(call_with_all_workers);
    });
  }
}

}  // namespace
}  // namespace tenon::runtime
