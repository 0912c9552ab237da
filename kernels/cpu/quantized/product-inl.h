// x·weightᵀ for quantized weights: how the work is cut up among the threads and the caches.
#if defined(LUMAT_QUANTIZED_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_QUANTIZED_PRODUCT_INL_H
#undef LUMAT_QUANTIZED_PRODUCT_INL_H
#else
#define LUMAT_QUANTIZED_PRODUCT_INL_H
#endif

#include "kernels/cpu/product/follow_ups.h"
#include "kernels/cpu/product/tile_product-inl.h"
#include "kernels/cpu/quantized/tiles-inl.h"
#include "kernels/cpu/runtime/workers.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

class QuantizedProduct {
 public:
  QuantizedProduct(Out<float> out, In<float> x, const Quantized& weight, LinearOptions options)
      : out_(out),
        x_(x),
        weight_(weight),
        epilogue_{.bias = static_cast<const float*>(options.bias)},
        follow_ups_(options.follow_ups),
        groups_(weight.groups()),
        panels_(ceil_div(weight.rows, kPanelRows)),
        method_(QuantizedMethod::best(weight.format, x.rows)),
        last_rows_(scratch_pool(),
                   weight.rows % kPanelRows != 0 ? kPanelRows * weight.row_bytes : 0) {
    if (last_rows_.data() == nullptr) return;
    const Index first = weight.rows / kPanelRows * kPanelRows;
    std::fill(std::copy(weight.row(first), weight.row(weight.rows), last_rows_.data()),
              last_rows_.data() + kPanelRows * weight.row_bytes, 0);
  }

  void run() const { x_.rows <= kBlockRows ? run_by_columns() : run_by_strips(); }

 private:
  static constexpr Index kBlockRows = 32;

  struct Span {
    Index first;
    Index end;
  };

  Span columns_of(Index first_panel, Index end_panel) const {
    return {first_panel * kPanelRows, std::min(end_panel * kPanelRows, out_.cols)};
  }

  // For few rows, each thread takes a run of the columns. It rounds the input for itself, which is
  // quicker than waiting for another thread to, and then fetching the result from that one's cache.
  void run_by_columns() const {
    const bool is_small = weight_.rows * x_.cols * ceil_div(x_.rows, 4) < 4 * kTaskElements;
    const Index tasks = is_small ? 1 : std::min<Index>(thread_count(), panels_);
    const Index panel_bytes = groups_ * sizeof(PanelGroup);
    const Index bytes = round_up(panel_bytes + x_.rows * groups_ * sizeof(RoundedGroup), 64);
    const Buffer<std::uint8_t> scratch(scratch_pool(), tasks * bytes);
    for_tasks(tasks, [=, this, room = scratch.data()](Index task) {
      prefetch_bytes(this, sizeof *this);
      prefetch_bytes(follow_ups_.first, follow_ups_.count * sizeof(MapStep));
      for (Index i = 0; i < x_.rows; ++i) prefetch_bytes(x_.row(i), x_.cols * sizeof(float));
      auto* panel = reinterpret_cast<PanelGroup*>(room + task * bytes);
      auto* rounded = reinterpret_cast<RoundedGroup*>(room + task * bytes + panel_bytes);
      method_.round(rounded, x_, method_.rounding);
      const Span cols = columns_of(panels_ * task / tasks, panels_ * (task + 1) / tasks);
      x_.rows == 1 ? multiply_one_row(rounded, cols) : multiply_few_rows(rounded, cols, panel);
      follow_up(follow_ups_, 0, cols.first, out_.rows, cols.end - cols.first);
    });
  }

  // A task takes a strip of panels, which stay in cache while a band of rows passes. Other kernels
  // give each thread a run of rows, and bands keep those in its cache. Each band packs the weights
  // again, and must be tall enough for that.
  void run_by_strips() const {
    constexpr Index kLeastBandRows = 48;
    constexpr Index kStripBytes = 96 << 10;
    const Index bands = std::clamp<Index>(x_.rows / kLeastBandRows, 1, thread_count());
    const Index most = std::min(ceil_div(kStripBytes, groups_ * sizeof(PanelGroup)),
                                ceil_div(panels_ * bands, 4 * thread_count()));
    const Index width = even_piece(panels_, most, 1);
    const Index strips = ceil_div(panels_, width);
    const Buffer<RoundedGroup> rounded(scratch_pool(), x_.rows * groups_);
    Workers<std::uint32_t> workers(bands * strips,
                                   static_cast<double>(out_.size()) * static_cast<double>(groups_),
                                   width * groups_ * sizeof(PanelGroup) / 4);
    for_runs(x_.rows, 4 * x_.cols, [&](Index first, Index end) {
      method_.round(rounded.data() + first * groups_, x_.some_rows(first, end - first),
                    method_.rounding);
    });
    workers.run([&](Index task, std::uint32_t* scratch) {
      const Index band = task / strips;
      const Index strip = task % strips;
      multiply_strip(rounded.data(), {x_.rows * band / bands, x_.rows * (band + 1) / bands},
                     columns_of(strip * width, (strip + 1) * width),
                     reinterpret_cast<PanelGroup*>(scratch));
    });
  }

  HWY_INLINE static void prefetch_bytes(const void* first, Index bytes) {
    for (Index at = 0; at < bytes; at += 64)
      __builtin_prefetch(static_cast<const char*>(first) + at);
  }

  // The kPanelRows rows of weights for the result's columns from `col` on.
  Quantized rows_at(Index col) const {
    Quantized rows = weight_.some_rows(col, kPanelRows);
    if (col + kPanelRows > weight_.rows) rows.data = last_rows_.data();
    return rows;
  }

  HWY_INLINE void finish(const float* totals, Index row, Index col) const {
    const Epilogue<float> epilogue = epilogue_.at(col, 0);
    // A constant count spares the usual case its branches.
    col + kPanelRows <= out_.cols
        ? epilogue.store_row(totals, out_.row(row) + col, kPanelRows)
        : epilogue.store_row(totals, out_.row(row) + col, out_.cols - col);
  }

  void multiply_one_row(const RoundedGroup* x, Span cols) const {
    const Index whole = cols.end / kPanelRows * kPanelRows;
    float* totals = out_.data + cols.first;
    method_.multiply_unpacked(totals, x, weight_.some_rows(cols.first, whole - cols.first));
    epilogue_.at(cols.first, 0).store_row(totals, totals, whole - cols.first);
    if (whole == cols.end) return;
    float last[kPanelRows];
    method_.multiply_unpacked(last, x, rows_at(whole));
    finish(last, 0, whole);
  }

  // The rows of the next tile. The last few are shared evenly, since low tiles are slow.
  Index tile_height(Index rows_left) const {
    if (method_.amx_tile != nullptr && rows_left >= kAmxRows) return kAmxRows;
    const Index most = QuantizedMethod::kTileRows;
    return rows_left > 2 * most + 2 ? most : even_piece(rows_left, most, 1);
  }

  HWY_INLINE void multiply_tile_at(const RoundedGroup* x, Index row, Index rows, Index col,
                                   const PanelGroup* panel, UpcomingWeights upcoming) const {
    alignas(64) float totals[kAmxRows * kPanelRows];
    for (Index i = 0; i < rows; ++i) __builtin_prefetch(out_.row(row + i) + col, 1);
    MultiplyTile* tile = rows == kAmxRows ? method_.amx_tile : method_.tiles[rows - 1];
    tile(totals, x + row * groups_, panel, groups_, upcoming);
    for (Index i = 0; i < rows; ++i) finish(totals + i * kPanelRows, row + i, col);
  }

  // Reading the weights takes much of the time, so each panel's tiles fetch those of the next.
  void multiply_few_rows(const RoundedGroup* x, Span cols, PanelGroup* panel) const {
    const AmxInUse in_use(method_.amx_tile != nullptr);
    const Index tiles = ceil_div(out_.rows, tile_height(out_.rows));
    const Index step = std::min<Index>(ceil_div(kPanelRows * weight_.row_bytes, tiles * groups_),
                                       64 * UpcomingWeights::kLines);
    for (Index col = cols.first; col < cols.end; col += kPanelRows) {
      method_.pack(panel, rows_at(col));
      UpcomingWeights upcoming{weight_.row(col + kPanelRows), step};
      for (Index row = 0, rows = 0; row < out_.rows;
           row += rows, upcoming.bytes += step * groups_) {
        rows = tile_height(out_.rows - row);
        multiply_tile_at(x, row, rows, col, panel, upcoming);
      }
    }
  }

  void multiply_strip(const RoundedGroup* x, Span band, Span cols, PanelGroup* panels) const {
    const AmxInUse in_use(method_.amx_tile != nullptr);
    const auto panel_at = [&](Index col) {
      return panels + (col - cols.first) / kPanelRows * groups_;
    };
    for (Index col = cols.first; col < cols.end; col += kPanelRows)
      method_.pack(panel_at(col), rows_at(col));
    for (Index top = band.first; top < band.end; top += kBlockRows) {
      const Index bottom = std::min(top + kBlockRows, band.end);
      for (Index row = top, rows = 0; row < bottom; row += rows) {
        rows = tile_height(bottom - row);
        for (Index col = cols.first; col < cols.end; col += kPanelRows)
          multiply_tile_at(x, row, rows, col, panel_at(col), {weight_.data, 0});
      }
      follow_up(follow_ups_, top, cols.first, bottom - top, cols.end - cols.first);
    }
  }

  Out<float> out_;
  In<float> x_;
  Quantized weight_;
  Epilogue<float> epilogue_;
  FollowUps follow_ups_;
  Index groups_;
  Index panels_;
  QuantizedMethod method_;
  Buffer<std::uint8_t> last_rows_;  // padded to a whole panel
};

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
