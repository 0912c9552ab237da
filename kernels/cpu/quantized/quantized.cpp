// Quantized weights: making them, restoring them, and products in integers.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/quantized/quantized.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/product/follow_ups.h"
#include "kernels/cpu/product/tile_product-inl.h"
#include "kernels/cpu/quantized/tiles-inl.h"
#include "kernels/cpu/runtime/workers.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class Layout>
HWY_NOINLINE void quantize_row(std::uint8_t* HWY_RESTRICT to, const float* row, Index cols) {
  for (Index col = 0; col < cols; col += kGroup, to += Layout::kBytes) {
    float values[kGroup]{};
    col + kGroup <= cols ? std::copy_n(row + col, kGroup, values)
                         : std::copy(row + col, row + cols, values);
    quantize_block<Layout>(to, values);
  }
}

void quantize(const Quantized& out, In<float> in) {
  const auto write = out.format == BlockFormat::q8 ? quantize_row<Q8> : quantize_row<Q4>;
  for_runs(in.rows, 4 * in.cols, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) write(out.row(i), in.row(i), in.cols);
  });
}

template <class Layout>
HWY_NOINLINE void dequantize_row(float* HWY_RESTRICT to, const std::uint8_t* row, Index cols) {
  for (Index col = 0; col < cols; col += kGroup) {
    const Group<OneRow> group = group_at<Layout>(row, col / kGroup);
    const auto bytes = std::bit_cast<std::array<std::int8_t, kGroup>>(group.bytes);
    float edge[kGroup];
    float* values = col + kGroup <= cols ? to + col : edge;
#pragma omp simd
    for (int i = 0; i < kGroup; ++i) values[i] = value_of<Layout>(group, i, bytes[i]);
    if (values == edge) std::copy_n(edge, cols - col, to + col);
  }
}

void dequantize(Out<float> out, const Quantized& in, const Index* rows) {
  const auto read =
      with_block_layout(in.format, []<class Layout>() { return dequantize_row<Layout>; });
  for_runs(out.rows, out.cols, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i)
      read(out.row(i), in.row(rows != nullptr ? rows[i] - 1 : i), out.cols);
  });
}

// x·weightᵀ. A task takes a strip of a few panels, which stay in cache while all rows of x pass.
class QuantizedProduct {
 public:
  QuantizedProduct(Out<float> out, In<float> x, const Quantized& weight, LinearOptions options)
      : out_(out),
        x_(x),
        weight_(weight),
        epilogue_{.bias = static_cast<const float*>(options.bias)},
        follow_ups_(options.follow_ups),
        groups_(weight.groups()),
        method_(QuantizedMethod::best(weight.format, x.rows)),
        rounded_(scratch_pool(), x.rows * groups_),
        last_rows_(scratch_pool(),
                   weight.rows % kPanelRows != 0 ? kPanelRows * weight.row_bytes : 0) {
    if (last_rows_.data() == nullptr) return;
    const Index first = weight.rows / kPanelRows * kPanelRows;
    std::fill(std::copy(weight.row(first), weight.row(weight.rows), last_rows_.data()),
              last_rows_.data() + kPanelRows * weight.row_bytes, 0);
  }

  void run() const {
    const Index panels = ceil_div(weight_.rows, kPanelRows);
    if (x_.rows == 1) {
      round_input();
      return for_runs(panels, kPanelRows * x_.cols, [&](Index first, Index end) {
        const Index end_col = std::min(end * kPanelRows, out_.cols);
        multiply_one_row(first * kPanelRows, end_col);
        follow_up(follow_ups_, 0, first * kPanelRows, 1, end_col - first * kPanelRows);
      });
    }
    constexpr Index kStripBytes = 96 << 10;
    const bool has_few_rows = x_.rows <= kBlockRows;
    const Index fitting =
        has_few_rows ? panels : ceil_div(kStripBytes, groups_ * sizeof(PanelGroup));
    const Index tasks_wanted = (has_few_rows ? 2 : 3) * thread_count();
    const Index width = even_piece(
        panels, std::min({fitting, kMostPanelsOfStrip, ceil_div(panels, tasks_wanted)}), 1);
    const double cost = static_cast<double>(out_.size()) * static_cast<double>(groups_);
    Workers<std::uint32_t> workers(ceil_div(panels, width), cost,
                                   (has_few_rows ? 1 : width) * groups_ * sizeof(PanelGroup) / 4);
    round_input();
    workers.run([&](Index strip, std::uint32_t* scratch) {
      const Index col = strip * width * kPanelRows;
      const Index end = std::min(col + width * kPanelRows, out_.cols);
      auto* room = reinterpret_cast<PanelGroup*>(scratch);
#ifdef LUMAT_HAS_X86_EXTENSIONS
      if (method_.amx_tile != nullptr) amx::start(amx::kForGroups);
#endif
      has_few_rows ? multiply_few_rows(col, end, room) : multiply_strip(col, end, room);
#ifdef LUMAT_HAS_X86_EXTENSIONS
      if (method_.amx_tile != nullptr) amx::stop();
#endif
    });
  }

 private:
  static constexpr Index kMostPanelsOfStrip = 32;
  static constexpr Index kBlockRows = 32;

  void round_input() const {
    for_runs(x_.rows, 4 * x_.cols, [&](Index first, Index end) {
      method_.round(rounded_.data() + first * groups_, x_.some_rows(first, end - first),
                    method_.rounding);
    });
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

  void multiply_one_row(Index first, Index end) const {
    const Index whole = end / kPanelRows * kPanelRows;
    float* totals = out_.data + first;
    method_.multiply_unpacked(totals, rounded_.data(), weight_.some_rows(first, whole - first));
    epilogue_.at(first, 0).store_row(totals, totals, whole - first);
    if (whole == end) return;
    float last[kPanelRows];
    method_.multiply_unpacked(last, rounded_.data(), rows_at(whole));
    finish(last, 0, whole);
  }

  // The rows of the next tile. The last few are shared evenly, since low tiles are slow.
  Index tile_height(Index rows_left) const {
    if (method_.amx_tile != nullptr && rows_left >= kAmxRows) return kAmxRows;
    return even_piece(rows_left, QuantizedMethod::kTileRows, 1);
  }

  HWY_INLINE void multiply_tile_at(Index row, Index rows, Index col, const PanelGroup* panel,
                                   UpcomingWeights upcoming) const {
    alignas(64) float totals[kAmxRows * kPanelRows];
    for (Index i = 0; i < rows; ++i) __builtin_prefetch(out_.row(row + i) + col, 1);
    MultiplyTile* tile = rows == kAmxRows ? method_.amx_tile : method_.tiles[rows - 1];
    tile(totals, rounded_.data() + row * groups_, panel, groups_, upcoming);
    for (Index i = 0; i < rows; ++i) finish(totals + i * kPanelRows, row + i, col);
  }

  // Reading the weights takes much of the time, so each panel's tiles fetch those of the next.
  void multiply_few_rows(Index first, Index end, PanelGroup* panel) const {
    const Index tiles = ceil_div(out_.rows, tile_height(out_.rows));
    const Index step = std::min<Index>(ceil_div(kPanelRows * weight_.row_bytes, tiles * groups_),
                                       64 * UpcomingWeights::kLines);
    for (Index col = first; col < end; col += kPanelRows) {
      method_.pack(panel, rows_at(col));
      UpcomingWeights upcoming{weight_.row(col + kPanelRows), step};
      for (Index row = 0, rows = 0; row < out_.rows;
           row += rows, upcoming.bytes += step * groups_) {
        rows = tile_height(out_.rows - row);
        multiply_tile_at(row, rows, col, panel, upcoming);
      }
    }
    follow_up(follow_ups_, 0, first, out_.rows, end - first);
  }

  void multiply_strip(Index first, Index end, PanelGroup* panels) const {
    const auto panel_at = [&](Index col) { return panels + (col - first) / kPanelRows * groups_; };
    for (Index col = first; col < end; col += kPanelRows) method_.pack(panel_at(col), rows_at(col));
    for (Index top = 0; top < out_.rows; top += kBlockRows) {
      const Index bottom = std::min(top + kBlockRows, out_.rows);
      for (Index row = top, rows = 0; row < bottom; row += rows) {
        rows = tile_height(bottom - row);
        for (Index col = first; col < end; col += kPanelRows)
          multiply_tile_at(row, rows, col, panel_at(col), {weight_.data, 0});
      }
      follow_up(follow_ups_, top, first, bottom - top, end - first);
    }
  }

  Out<float> out_;
  In<float> x_;
  Quantized weight_;
  Epilogue<float> epilogue_;
  FollowUps follow_ups_;
  Index groups_;
  QuantizedMethod method_;
  Buffer<RoundedGroup> rounded_;
  Buffer<std::uint8_t> last_rows_;  // padded to a whole panel
};

void quantized_linear(Out<float> out, In<float> x, const Quantized& weight, LinearOptions options) {
  QuantizedProduct(out, x, weight, options).run();
}

void install_quantized(KernelTable& table) {
  Kernels& kernels = table.of<float>();
  bind<quantize>(kernels.quantize);
  bind<dequantize>(kernels.dequantize);
  bind<quantized_linear>(kernels.quantized_linear);
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_quantized)
#endif
