#include "kernels/cpu/convolution/patches.h"

#include <cstring>

#include "kernels/cpu/runtime/backend.h"

namespace lumat::cpu {
namespace {

// Enough to repay packing the weights anew for each block.
constexpr Index kPatchesPerBlock = 384;
// Fewer multiplications than this are not worth a second thread.
constexpr Index kLeastThreadedProducts = 16 * kTaskElements;
constexpr Index kCacheLine = 64;

// Pixels that lie a large power of two apart would compete for a few sets of the cache.
Index pixel_step_for(const View& in) {
  const Index size = element_size(in.dtype);
  return in.cols + (in.cols * size % (8 * kCacheLine) == 0 ? kCacheLine / size : 0);
}

Index even_block_height(Index lines, Index windows_per_line, Phase down) {
  const Index most = ceil_div(kPatchesPerBlock, windows_per_line) * down.step;
  return ceil_div(lines, ceil_div(lines, most));
}

// A large stride or dilation leaves most positions unread. Packing is slower for each that it
// copies, so it must save half of them.
template <class Length>
CopiedAxis shorter_copy(Slide slide, Length length) {
  const bool has_gaps = slide.stride > slide.kernel || slide.dilation > 1;
  return {slide, has_gaps && length(CopiedAxis{slide}) > 2 * length(CopiedAxis{slide, true})};
}

}  // namespace

Patches::Patches(const View& in, const Windows& windows, Index groups, Index output_channels,
                 Phase down, Phase across)
    : in_(in),
      windows_(windows),
      output_channels_(output_channels),
      down_(down),
      across_(across),
      windows_per_line_(across.count_below(windows.out.width)),
      lines_per_block_(even_block_height(windows.out.lines.rows, windows_per_line_, down)),
      lines_(shorter_copy(windows.down, [&](CopiedAxis axis) { return most_lines(axis); })),
      pixels_(shorter_copy(windows.across,
                           [&](CopiedAxis axis) { return axis.length(windows_per_line_); })),
      padded_width_(pixels_.length(windows_per_line_)),
      pixel_step_(pixel_step_for(in)),
      depth_(in.cols / groups * windows.taps()),
      offsets_(scratch_pool(), depth_) {
  Index* next = offsets_.data();
  for (Index y = 0; y < windows.down.kernel; ++y) {
    for (Index x = 0; x < windows.across.kernel; ++x)
      *next++ = (y * lines_.tap_step() * padded_width_ + x * pixels_.tap_step()) * pixel_step_;
  }
  for (Index k = windows.taps(); k < depth_; ++k, ++next) *next = next[-windows.taps()] + 1;
}

// Calls visit(image, windows) with the lines of windows that each image has in the block.
template <class Visit>
void Patches::for_each_image(Index block, Visit visit) const {
  const Images& out = windows_.out;
  const Index first = block * lines_per_block_;
  const Index end = std::min(first + lines_per_block_, out.lines.rows);
  for (Index image = out.lines.of_row(first); out.lines.start(image) < end; ++image) {
    const Index top = out.lines.start(image);
    const Interval windows{down_.count_below(std::max<Index>(first - top, 0)),
                           down_.count_below(std::min(end - top, out.lines.length(image)))};
    if (windows.size() > 0) visit(image, windows);
  }
}

// Of any block's copy.
Index Patches::most_lines(CopiedAxis lines) const {
  Index most = 0;
  for (Index block = 0; block < block_count(); ++block) {
    Index count = 0;
    for_each_image(block, [&](Index, Interval windows) { count += lines.length(windows.size()); });
    most = std::max(most, count);
  }
  return most;
}

void Patches::pack_line(char* to, const char* line) const {
  const Index step = pixel_step_ * element_size(in_.dtype);
  const Index pixel_bytes = in_.cols * element_size(in_.dtype);
  std::memset(to, 0, padded_width_ * step);
  for (Index window = 0; window < windows_per_line_; ++window) {
    for (Index tap = 0; tap < windows_.across.kernel; ++tap, to += step) {
      const Index x = windows_.across.position(window, tap);
      if (x >= 0 && x < windows_.in.width) std::memcpy(to, line + x * pixel_bytes, pixel_bytes);
    }
  }
}

void Patches::copy_line(char* to, Index image, Index y) const {
  const Index size = element_size(in_.dtype);
  const Index step = pixel_step_ * size;
  const Index left = windows_.across.padding;
  const Interval inside{std::max<Index>(left, 0),
                        std::min(left + windows_.in.width, padded_width_)};
  if (y < 0 || y >= windows_.in.lines.length(image) || (inside.size() <= 0 && !pixels_.is_packed)) {
    std::memset(to, 0, padded_width_ * step);
    return;
  }
  const Index pixel_bytes = in_.cols * size;
  const char* line =
      static_cast<const char*>(in_.data) + windows_.in.row_of({image, y, 0}) * pixel_bytes;
  if (pixels_.is_packed) return pack_line(to, line);
  const char* from = line + (inside.first - left) * pixel_bytes;
  const Index at_once = step == pixel_bytes ? inside.size() : 1;
  std::memset(to, 0, inside.first * step);
  for (Index x = 0; x < inside.size(); x += at_once)
    std::memcpy(to + (inside.first + x) * step, from + x * pixel_bytes, at_once * pixel_bytes);
  std::memset(to + inside.end * step, 0, (padded_width_ - inside.end) * step);
}

// Returns the number of patches.
Index Patches::fill(Index block, char* padded, Index* starts, Index* targets) const {
  const Index line_step = padded_width_ * pixel_step_;
  const Index start_step = pixels_.window_step() * pixel_step_;
  const Index target_step = across_.step * output_channels_;
  const Index per_line = windows_per_line_;
  Index lines = 0;
  Index count = 0;
  for_each_image(block, [&](Index image, Interval windows) {
    for (Index y = windows.first; y < windows.end; ++y, count += per_line) {
      const Index start = (lines + (y - windows.first) * lines_.window_step()) * line_step;
      const Pixel pixel{image, down_.first + y * down_.step, across_.first};
      const Index target = windows_.out.row_of(pixel) * output_channels_;
      for (Index x = 0; x < per_line; ++x) {
        starts[count + x] = start + x * start_step;
        targets[count + x] = target + x * target_step;
      }
    }
    for (Index place = 0; place < lines_.length(windows.size()); ++place, ++lines) {
      copy_line(padded + lines * line_step * element_size(in_.dtype), image,
                lines_.source(windows.first, place));
    }
  });
  return count;
}

void Patches::run(Index slices, Index parts, Call* call, const void* work) const {
  const Index blocks = block_count();
  const Index padded_bytes = round_up(
      most_lines(lines_) * padded_width_ * pixel_step_ * element_size(in_.dtype) + kSlackBytes,
      kCacheLine);
  const Index most_patches = lines_per_block_ * windows_per_line_;

  // Each worker pads the blocks of its own tasks, so that it finds them in its cache.
  const Index tasks = slices * parts;
  const bool is_small = blocks * most_patches * output_channels_ < kLeastThreadedProducts / depth_;
  const Index workers = is_small ? 1 : std::min<Index>(thread_count(), tasks);
  const Buffer<char> copies(scratch_pool(), workers * padded_bytes);
  const Buffer<Index> tables(scratch_pool(), workers * 2 * most_patches);
  cpu::for_tasks(workers, [&](Index worker) {
    char* padded = copies.data() + worker * padded_bytes;
    Index* starts = tables.data() + worker * 2 * most_patches;
    Index* targets = starts + most_patches;
    const Interval own{tasks * worker / workers, tasks * (worker + 1) / workers};
    for (Index slice = own.first / parts; slice * parts < own.end; ++slice) {
      const Interval own_parts{std::max<Index>(own.first - slice * parts, 0),
                               std::min(own.end - slice * parts, parts)};
      const Index first = blocks * slice / slices;
      for (Index block = first; block < blocks * (slice + 1) / slices; ++block) {
        const std::size_t count = fill(block, padded, starts, targets);
        call(work, {padded, {starts, count}, targets, slice, block == first}, own_parts);
      }
    }
  });
}

}  // namespace lumat::cpu
