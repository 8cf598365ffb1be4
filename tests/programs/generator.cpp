#include "tests/programs/generator.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

#include "tests/programs/layers.h"
#include "tests/programs/tensor_steps.h"

namespace tenon::testing {
namespace {

constexpr int kMaxNesting = 2;

// The reference takes about a millisecond for an op of the usual size. A few programs are large
// enough for their kernels to be split among threads and into cache blocks.
constexpr int64_t kUsualElements = 40'000;
constexpr int64_t kLargeElements = 300'000;

Values values_of(const std::vector<Item>& items) {
  Values values;
  for (const Item& item : items) values.push_back(item.value);
  return values;
}

// Fills one function.
class Generator {
 public:
  Generator(Program& program, Builder& builder, Scale scale, int nesting)
      : pool(program, builder, std::move(scale)),
        program_(program),
        b_(builder),
        random_(program.random),
        nesting_(nesting) {}

  Pool pool;

  void add_steps(int count) {
    for (; count > 0; --count) {
      if (nesting_ == kMaxNesting || !random_.one_in(10)) {
        add_tensor_step(b_, pool, random_, program_.bounds());
      } else {
        (this->*random_.one_of({&Generator::loop, &Generator::branch, &Generator::call}))();
      }
    }
  }

 private:
  std::vector<Item> some_items() {
    std::vector<Item> items(1 + random_.below(3));
    for (Item& item : items) item = pool.any();
    return items;
  }

  void receive(const Values& values, const std::vector<Item>& models) {
    for (size_t k = 0; k < values.size(); ++k) pool.add(values[k], models[k].quality);
  }

  // A region that maps values like `models` to values like them: new, passed on or swapped.
  Values region(const Values& parameters, const std::vector<Item>& models,
                std::optional<Value> counter = {}) {
    const size_t outside = pool.items().size();
    if (counter) pool.add(*counter, kExact);
    receive(parameters, models);
    ++nesting_;
    add_steps(random_.below(6));
    --nesting_;
    Values results;
    for (const Item& model : models) {
      results.push_back(
          pool.like(b_.element(model.value), b_.shape(model.value), model.quality).value);
    }
    pool.items().resize(outside);
    return results;
  }

  Value small_number() {
    return with_number(b_, ScalarOp::Remainder, pool.like(kI32, {}, kExact).value, 4);
  }

  void loop() {
    const Value count = random_.one_in(2) ? small_number() : number(b_, kI32, random_.below(4));
    const std::vector<Item> state = some_items();
    const Step step = [&](Value counter, const Values& now) { return region(now, state, counter); };
    receive(repeat(b_, count, values_of(state), step), state);
  }

  void branch() {
    const Value index = small_number();
    const std::vector<Item> models = some_items();
    const Values arguments = random_.one_in(2) ? values_of(models) : Values();
    const std::vector<Builder::RegionBody> branches(
        1 + random_.below(3), [&](const Values& parameters) { return region(parameters, models); });
    receive(choose(b_, index, arguments, branches), models);
  }

  void call() {
    const std::vector<Item> arguments = some_items();
    std::vector<Item> results;
    const auto body = [&](Builder& builder, const Values& parameters) {
      Generator callee(program_, builder, pool.scale(), nesting_ + 1);
      callee.receive(parameters, arguments);
      callee.add_steps(random_.one_in(4) ? 30 : random_.below(6));
      results = callee.some_items();
      return values_of(results);
    };
    const Values first = program_.call(b_, values_of(arguments), body);
    receive(first, results);
    if (random_.one_in(2)) return;

    const graph::Call again = {program_.last_callee()};
    Values others;
    for (const Item& item : arguments) {
      others.push_back(pool.like(b_.element(item.value), b_.shape(item.value), item.quality).value);
    }
    std::vector<graph::Type> types;
    for (Value result : first) types.push_back(b_.type(result));
    receive(b_.append(again, others, types), results);
  }

  Program& program_;
  Builder& b_;
  Random& random_;
  int nesting_;
};

// The values that nothing uses, so that little of the program is dead, and sometimes another.
Values choose_results(Program& program, Pool& pool) {
  std::set<Value> used;
  for (const graph::Op& op : program.function().body.ops) {
    graph::for_each_use(op, [&](Value value) { used.insert(value); });
  }
  Values results = values_of(pool.items());
  std::erase_if(results, [&](Value value) { return !used.insert(value).second; });
  while (results.empty() || program.random.one_in(3)) results.push_back(pool.any().value);
  return results;
}

void donate_some(Program& program, const Values& results) {
  Values inputs = program.function().body.parameters;
  for (int k = 0; k < results.size(); ++k) {
    const auto match = std::ranges::find_if(inputs, [&](Value input) {
      return program.type(input) == program.type(results[k]) && !program.random.one_in(4);
    });
    if (match == inputs.end()) continue;
    program.donate(*match, k);
    inputs.erase(match);
  }
}

Scale choose_scale(Program& program) {
  Random& random = program.random;
  Scale scale = {
      {program.size(!random.one_in(8)), program.size(), program.fixed_size(), 1 + random.below(5)},
      kUsualElements};
  if (random.one_in(12)) {
    scale.sizes.back() = random.one_of({130, 257, 300, 1100, 5000});
    scale.sizes.push_back(scale.sizes.back());
    scale.max_elements = kLargeElements;
  } else if (random.one_in(4)) {
    scale.sizes.emplace_back(random.one_of({0, 48, 64, 100, 257, 1100}));
  }
  return scale;
}

}  // namespace

std::vector<diff::Example> random_calls(uint64_t seed, int count) {
  Program program(seed, seed % 2 == 1);
  Generator generator(program, program, choose_scale(program), 0);
  generator.add_steps(2 + program.random.below(24));
  Values results = choose_results(program, generator.pool);
  if (program.random.one_in(2)) donate_some(program, results);
  // Finding a new value for one global may make another.
  for (size_t k = 0; k < program.globals().size(); ++k) {
    const graph::Type type = program.type(program.globals()[k]);
    results.push_back(generator.pool.like(type.element, type.shape, kExactAndTame).value);
  }
  std::vector<diff::Example> calls(count, program.finish(results));
  for (diff::Example& call : calls) program.draw(call);
  return calls;
}

CompileOptions random_options(uint64_t seed) {
  Random random(~seed);
  return {.strict = random.one_in(8),
          .fold_constants = !random.one_in(6),
          .inline_calls = !random.one_in(3)};
}

std::ranges::iota_view<uint64_t, uint64_t> chosen_seeds(uint64_t quick_count) {
  uint64_t first = 0;
  uint64_t count = is_full_run() ? 10 * quick_count : quick_count;
  const char* given = std::getenv("TENON_SEEDS");
  if (given != nullptr && !(std::istringstream(given) >> first >> count)) {
    fail({}, "TENON_SEEDS is '{}', expected FIRST COUNT", given);
  }
  return {first, first + count};
}

std::string how_to_repeat(uint64_t seed) {
  return fmt::format("TENON_SEEDS=\"{} 1\" repeats this", seed);
}

}  // namespace tenon::testing
