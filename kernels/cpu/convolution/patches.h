// The patches of a convolution, as a matrix that is never stored. A few lines of the input at a
// time are copied with their padding. Element k of patch i then lies at starts[i] + offsets[k] in
// that copy, whatever the stride, the dilation and the order of the weights.
#pragma once

#include <span>

#include "kernels/allocator.h"
#include "kernels/common/convolution/windows.h"
#include "kernels/cpu/runtime/threads.h"

namespace lumat::cpu {

// The positions first, first + step, ... along an axis of the result. They get the windows 0, 1,
// ...
struct Phase {
  Index first = 0;
  Index step = 1;

  Index count_below(Index end) const { return ceil_div(end - first, step); }
};

// Where the copy holds the positions that the windows read along one axis.
struct CopiedAxis {
  Slide slide;
  // Whether each window's taps lie side by side. Otherwise all positions between them are there
  // too, and windows share those that they have in common.
  bool is_packed = false;

  Index window_step() const { return is_packed ? slide.kernel : slide.stride; }
  Index tap_step() const { return is_packed ? 1 : slide.dilation; }
  Index length(Index windows) const {
    return (windows - 1) * window_step() + (slide.kernel - 1) * tap_step() + 1;
  }
  // The input's position at that place of a copy that starts with the window `first`.
  Index source(Index first, Index place) const {
    return is_packed ? slide.position(first + place / slide.kernel, place % slide.kernel)
                     : slide.position(first) + place;
  }
};

class Patches {
 public:
  // So many bytes may be read past the end of a block.
  static constexpr Index kSlackBytes = 128;

  struct Block {
    const void* padded;
    std::span<const Index> starts;
    const Index* targets;  // where each patch's pixel starts in the result
    Index slice;
    bool opens_slice;
  };

  Patches(const View& in, const Windows& windows, Index groups, Index output_channels,
          Phase down = {}, Phase across = {});

  // For each of the first group's channels, and each tap: the order of the weights.
  std::span<const Index> offsets() const { return {offsets_.data(), std::size_t(depth_)}; }
  Index block_count() const { return ceil_div(windows_.out.lines.rows, lines_per_block_); }

  // The blocks are dealt into `slices` runs, and a task is one of `parts` parts of a slice. Calls
  // work(block, some_parts), and within a task on one block after another.
  template <class Work>
  void for_tasks(Index slices, Index parts, const Work& work) const {
    const auto call = [](const void* erased, const Block& block, Interval some_parts) {
      (*static_cast<const Work*>(erased))(block, some_parts);
    };
    run(slices, parts, call, &work);
  }

 private:
  using Call = void(const void* work, const Block&, Interval);

  void run(Index slices, Index parts, Call* call, const void* work) const;
  template <class Visit>
  void for_each_image(Index block, Visit visit) const;
  Index most_lines(CopiedAxis lines) const;
  void pack_line(char* to, const char* line) const;
  void copy_line(char* to, Index image, Index y) const;
  Index fill(Index block, char* padded, Index* starts, Index* targets) const;

  View in_;
  Windows windows_;
  Index output_channels_;
  Phase down_;
  Phase across_;
  Index windows_per_line_;
  Index lines_per_block_;  // of the result
  CopiedAxis lines_;
  CopiedAxis pixels_;
  Index padded_width_;
  Index pixel_step_;  // in the padded copy
  Index depth_;
  Buffer<Index> offsets_;
};

}  // namespace lumat::cpu
