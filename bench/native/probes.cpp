// The most that this machine can do: products, reading and copying, on all threads at once.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr size_t kVectorBytes = 64;
#elif defined(__AVX__)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif

// Independent sums: enough to hide the latency of every FMA unit, and few enough for registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 12;
#endif

constexpr size_t kLanes = kVectorBytes / sizeof(float);
constexpr size_t kFmaRounds = 1'000'000;  // a few milliseconds
constexpr int kRepeats = 5;

using Vector = float __attribute__((vector_size(kVectorBytes)));

// Hides a value from the optimizer, which must then compute it, and assume nothing about it.
template <typename T>
T opaque(T value) {
  volatile T hidden = value;
  return hidden;
}

// The median time that `threads` threads take to each do work(thread).
template <typename Work>
double seconds_for(int threads, Work work) {
  std::atomic<int> arrivals = 0;
  std::array<std::chrono::steady_clock::time_point, kRepeats + 1> times;
  auto repeat = [&](int thread) {
    for (int i = 0; i <= kRepeats; ++i) {  // the first warms up
      work(thread);
      ++arrivals;
      while (arrivals < (i + 1) * threads) std::this_thread::yield();
      if (thread == 0) times[i] = std::chrono::steady_clock::now();
    }
  };
  {
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads; ++thread) others.emplace_back(repeat, thread);
    repeat(0);
  }
  std::array<double, kRepeats> seconds{};
  for (int i = 0; i < kRepeats; ++i) {
    seconds[i] = std::chrono::duration<double>(times[i + 1] - times[i]).count();
  }
  std::ranges::sort(seconds);
  return seconds[kRepeats / 2];
}

template <auto kAdd>
void keep_adding() {
  const Vector x = opaque(Vector{} + 1e-3F);
  Vector sums[kChains];
#pragma GCC unroll 32
  for (Vector& sum : sums) sum = opaque(x);
  for (size_t round = 0; round < kFmaRounds; ++round) {
#pragma GCC unroll 32
    for (Vector& sum : sums) kAdd(sum, x);
  }
#pragma GCC unroll 32
  for (const Vector& sum : sums) opaque(sum);
}

void add_floats(Vector& sum, Vector x) { sum += x * x; }

// The best instructions for bytes and for bf16, each with the products that it adds to a lane. They
// are volatile, so that the same factors are multiplied again and again.
#if defined(__AVX512VNNI__)
constexpr int kByteProducts = 4;
void add_bytes(Vector& sum, Vector x) { asm volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(x)); }
#elif defined(__AVXVNNI__)
constexpr int kByteProducts = 4;
void add_bytes(Vector& sum, Vector x) {
  asm volatile("%{vex%} vpdpbusd %1, %1, %0" : "+x"(sum) : "x"(x));
}
#elif defined(__AVX2__)
constexpr int kByteProducts = 4;
void add_bytes(Vector& sum, Vector x) {
  Vector products;
  asm volatile("vpmaddubsw %2, %2, %1; vpmaddwd %2, %1, %1; vpaddd %1, %0, %0"
               : "+v"(sum), "=&v"(products)
               : "v"(x));
}
#elif defined(__ARM_FEATURE_MATMUL_INT8)
constexpr int kByteProducts = 8;
void add_bytes(Vector& sum, Vector x) {
  asm volatile("smmla %0.4s, %1.16b, %1.16b" : "+w"(sum) : "w"(x));
}
#elif defined(__ARM_FEATURE_DOTPROD)
constexpr int kByteProducts = 4;
void add_bytes(Vector& sum, Vector x) {
  asm volatile("sdot %0.4s, %1.16b, %1.16b" : "+w"(sum) : "w"(x));
}
#else
constexpr int kByteProducts = 1;
void add_bytes(Vector& sum, Vector x) { add_floats(sum, x); }
#endif

#if defined(__AVX512BF16__)
constexpr int kBf16Products = 2;
void add_bf16(Vector& sum, Vector x) { asm volatile("vdpbf16ps %1, %1, %0" : "+v"(sum) : "v"(x)); }
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
constexpr int kBf16Products = 4;
void add_bf16(Vector& sum, Vector x) {
  asm volatile("bfmmla %0.4s, %1.8h, %1.8h" : "+w"(sum) : "w"(x));
}
#else
constexpr int kBf16Products = 1;
void add_bf16(Vector& sum, Vector x) { add_floats(sum, x); }
#endif

template <auto kAdd>
double operations(int products, int threads) {
  const double seconds = seconds_for(threads, [](int) { keep_adding<kAdd>(); });
  return 2.0 * products * kLanes * kChains * kFmaRounds * threads / seconds;
}

// Several streams keep more misses in flight than one does, on some machines.
template <size_t kStreams>
double read_seconds(const Vector* data, size_t count, int threads) {
  size_t length = count / threads / kStreams;
  return seconds_for(threads, [=](int thread) {
    const Vector* share = data + thread * kStreams * length;
    Vector sums[kStreams] = {};
    for (size_t i = 0; i < length; ++i) {
#pragma GCC unroll 8
      for (size_t stream = 0; stream < kStreams; ++stream) {
        sums[stream] += share[stream * length + i];
      }
    }
#pragma GCC unroll 8
    for (const Vector& sum : sums) opaque(sum);
  });
}

}  // namespace

// Each returns a rate for each second. Buffers are aligned to 64 bytes.
extern "C" {

double fma_flops(int threads) { return operations<add_floats>(1, threads); }
double int8_ops(int threads) { return operations<add_bytes>(kByteProducts, threads); }
double bf16_flops(int threads) { return operations<add_bf16>(kBf16Products, threads); }

double read_bytes(const void* from, size_t bytes, int threads) {
  const auto* data = static_cast<const Vector*>(from);
  size_t count = bytes / kVectorBytes;
  return bytes /
         std::min(read_seconds<2>(data, count, threads), read_seconds<8>(data, count, threads));
}

// The better of the C library, which may bypass the cache, and a plain loop.
double copy_bytes(const void* from, void* to, size_t bytes, int threads) {
  const auto* source = static_cast<const Vector*>(from);
  auto* target = static_cast<Vector*>(to);
  size_t length = bytes / kVectorBytes / threads;
  double library = seconds_for(threads, [=](int thread) {
    std::memcpy(target + thread * length, source + thread * length, length * kVectorBytes);
  });
  double loop = seconds_for(threads, [=](int thread) {
    // Negated, or the optimizer would call memcpy here too.
    for (size_t i = thread * length; i < (thread + 1) * length; ++i) target[i] = -source[i];
  });
  return bytes / std::min(library, loop);
}

}  // extern "C"
