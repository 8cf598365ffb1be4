// The `kernel_sobel` workload as a C programmer would write it: plainly, and with line buffers.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

namespace {

// `p(row, column)` is a pixel of the window.
uint8_t edge(const auto& p) {
  const int across = (p(0, 2) + 2 * p(1, 2) + p(2, 2)) - (p(0, 0) + 2 * p(1, 0) + p(2, 0));
  const int down = (p(2, 0) + 2 * p(2, 1) + p(2, 2)) - (p(0, 0) + 2 * p(0, 1) + p(0, 2));
  return std::min(std::abs(across) + std::abs(down), 255);
}

}  // namespace

extern "C" void sobel(const uint8_t* __restrict image, long height, long width,
                      uint8_t* __restrict edges) {
  for (long y = 0; y < height - 2; ++y) {
    for (long x = 0; x < width - 2; ++x) {
      edges[y * (width - 2) + x] =
          edge([&](int r, int c) { return image[(y + r) * width + x + c]; });
    }
  }
}

extern "C" void sobel_with_line_buffers(const uint8_t* __restrict image, long height, long width,
                                        uint8_t* __restrict edges) {
  std::vector<uint8_t> memory(3 * width);
  uint8_t* __restrict lines = memory.data();
  for (long y = 0; y < height; ++y) {
    uint8_t window[3][3] = {};
    for (long x = 0; x < width; ++x) {
      for (int r = 0; r < 3; ++r) {
        lines[r * width + x] = r < 2 ? lines[(r + 1) * width + x] : image[y * width + x];
        for (int c = 0; c < 3; ++c) window[r][c] = c < 2 ? window[r][c + 1] : lines[r * width + x];
      }
      if (y >= 2 && x >= 2)
        edges[(y - 2) * (width - 2) + x - 2] = edge([&](int r, int c) { return window[r][c]; });
    }
  }
}
