// Runs a Program on one tile after another. Within a tile the rows lie end to end, so that a step
// is one loop however narrow the matrix is, and the values stay in the first-level cache.
#if defined(LUMAT_INTERPRETER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_INTERPRETER_INL_H
#undef LUMAT_INTERPRETER_INL_H
#else
#define LUMAT_INTERPRETER_INL_H
#endif

#include <numeric>

#include "kernels/cpu/fused/steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr Index kLineBytes = 64;
inline constexpr Index kTileBytes = 2048;

template <class T>
inline constexpr Index kTileElements = kTileBytes / sizeof(T);

struct Tile {
  Index row;
  Index col;
  Index rows;
  Index cols;

  Index size() const { return rows * cols; }
  bool operator==(const Tile&) const = default;
};

// Tiles are some whole rows, or a stretch of one long row. They depend on the shape alone.
template <class T>
struct Tiling {
  Index rows;
  Index cols;
  Index tile_rows;
  Index tile_cols;
  Index down;
  Index across;

  explicit Tiling(const Fused& fused) : rows(fused.rows), cols(fused.cols) {
    tile_cols = std::min(cols, kTileElements<T>);
    tile_rows = kTileElements<T> / tile_cols;
    // Only whole vectors can be read where they lie.
    const Index rows_to_whole_vectors = kLanes<T> / std::gcd(tile_cols, kLanes<T>);
    if (tile_rows > rows_to_whole_vectors) tile_rows -= tile_rows % rows_to_whole_vectors;
    down = ceil_div(rows, tile_rows);
    across = ceil_div(cols, tile_cols);
  }

  Tile at(Index i, Index j) const {
    return {i * tile_rows, j * tile_cols, std::min(tile_rows, rows - i * tile_rows),
            std::min(tile_cols, cols - j * tile_cols)};
  }
};

template <class T>
bool is_whole_vectors(Tile tile, Index row_step) {
  return (tile.rows == 1 || row_step == tile.cols) && tile.size() % kLanes<T> == 0;
}

template <class T>
class Interpreter {
 public:
  static Index bytes_needed(const Program& program) {
    return (program.inputs + program.slots - program.first_temporary()) * kSlotBytes +
           std::ssize(program.constants) * kLineBytes +
           round_up(program.slots * sizeof(Run<T>), kLineBytes);
  }

  Interpreter(const Fused& fused, std::byte* memory)
      : program_(*fused.program),
        inputs_(fused.inputs()),
        prefetch_per_step_(
            round_up(ceil_div(kTileElements<T>, std::ssize(program_.steps)), kLineElements)) {
    const auto take = [&](Index bytes) {
      return reinterpret_cast<T*>(std::exchange(memory, memory + bytes));
    };
    input_tiles_ = take(program_.inputs * kSlotBytes);
    temporaries_ = take((program_.slots - program_.first_temporary()) * kSlotBytes);
    T* constants = take(std::ssize(program_.constants) * kLineBytes);
    values_ = reinterpret_cast<Run<T>*>(memory);
    Run<T>* value = values_ + program_.inputs;
    for (const double constant : program_.constants) {
      *value++ = uniform(static_cast<T>(constant), std::exchange(constants, constants + kLanes<T>));
    }
  }

  // Returns the tile's elements, with room for a whole tile. They go to `out` if that is not null,
  // which must then take whole vectors.
  HWY_NOINLINE T* evaluate(Tile tile, T* out = nullptr) {
    stream_count_ = 0;
    for (int k = 0; k < program_.inputs; ++k) values_[k] = fetch(k, tile);
    Index prefetched = 0;
    const Program::Step& last = program_.steps.back();
    const int first_temporary = program_.first_temporary();
    for (const Program::Step* step = program_.steps.data();; ++step) {
      prefetched = prefetch_next_tile(prefetched);
      T* result = temporaries_ + (step->result - first_temporary) * kSlotElements;
      const auto run = kSteps<T>[static_cast<int>(step->formula)];
      if (step == &last) {
        run(out != nullptr ? out : result, tile.size(), values_, step->operands.data());
        return out != nullptr ? out : result;
      }
      Index advance = 0;
      for (int k = 0; k < info(step->formula).operands; ++k) {
        advance |= values_[step->operands[k]].advance;
      }
      run(result, advance == 0 ? 1 : tile.size(), values_, step->operands.data());
      values_[step->result] = {result, advance};
    }
  }

 private:
  // Rows are gathered by whole vectors, so the last may spill over the tile's end.
  static constexpr Index kSlotBytes = kTileBytes + kLineBytes;
  static constexpr Index kLineElements = kLineBytes / sizeof(T);
  static constexpr Index kSlotElements = kSlotBytes / sizeof(T);

  static HWY_INLINE Run<T> uniform(T value, T* room) {
    store(Vec<T>(value), room);
    return {room, 0};
  }

  HWY_INLINE Run<T> fetch(int k, Tile tile) {
    const Operand& input = inputs_[k];
    T* room = input_tiles_ + k * kSlotElements;
    if (input.data == nullptr) return uniform(static_cast<T>(input.constant), room);
    const T* corner =
        static_cast<const T*>(input.data) + tile.row * input.row_step + tile.col * input.col_step;
    if (input.col_step == 0) {
      if (tile.rows == 1 || input.row_step == 0) return uniform(*corner, room);
      spread(room, {corner, tile.rows, tile.cols, input.row_step});
    } else if (is_whole_vectors<T>(tile, input.row_step)) {
      if (input.row_step != 0 || tile.cols == kTileElements<T>)
        streams_[stream_count_++] = corner + tile.size();
      return {corner, kLanes<T>};
    } else {
      // A broadcast row is the same in every tile of its columns.
      if (input.row_step == 0) tile.row = 0;
      if (std::exchange(gathered_[k], tile) != tile) {
        gather(room, {corner, tile.rows, tile.cols, input.row_step});
      }
    }
    return {room, kLanes<T>};
  }

  // Memory would idle during the steps that read none, so each step asks for a share of what
  // follows the tile. Returns how many elements of that have been asked for.
  HWY_INLINE Index prefetch_next_tile(Index done) const {
    const Index end = std::min(done + prefetch_per_step_, kTileElements<T>);
    for (int k = 0; k < stream_count_; ++k) {
      for (Index at = done; at < end; at += kLineElements) hwy::Prefetch(streams_[k] + at);
    }
    return end;
  }

  // Fills each row with the first element of that row of `from`.
  static void spread(T* to, In<T> from) {
    for (Index i = 0; i < from.rows; ++i, to += from.cols) {
      const Vec<T> copies(*from.row(i));
      for (Index col = 0; col < from.cols; col += kLanes<T>) store(copies, to + col);
    }
  }

  static void gather(T* to, In<T> from) {
    if (from.gap_free()) from = from.as_one_row();
    const Index whole = from.cols - from.cols % kLanes<T>;
    for (Index i = 0; i < from.rows; ++i, to += from.cols) {
      const T* row = from.row(i);
      for (Index col = 0; col < whole; col += kLanes<T>) store(load(row + col), to + col);
      if (whole < from.cols) store(load_first(row + whole, from.cols - whole), to + whole);
    }
  }

  const Program& program_;
  std::span<const Operand> inputs_;
  Index prefetch_per_step_;
  const T* streams_[Program::kMaxInputs];  // where the inputs that are read in place go on
  int stream_count_ = 0;
  T* input_tiles_;
  T* temporaries_;
  Run<T>* values_;                           // by slot
  Tile gathered_[Program::kMaxInputs] = {};  // what each input's tile holds
};

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
