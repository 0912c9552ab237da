// One direction of an LSTM or GRU layer over packed sequences, once the inputs are projected.
//
// A step takes the next row of every sequence that still has one. Sequences are numbered from the
// longest to the shortest, so those are the first few, and their states are the first rows of one
// matrix. The step multiplies that by the weight, and then applies gates.inc.
#pragma once

#include <algorithm>
#include <span>

#include "kernels/parameters.h"

namespace lumat {

enum class Cell : std::uint8_t { lstm, gru };

// The widths of a cell's matrices, in blocks of as many columns as it has hidden units.
struct CellBlocks {
  int gates;
  int state;  // h, and for an LSTM c
  int saved;  // the h before the step, and then what gates.inc lists
};

constexpr CellBlocks blocks_of(Cell cell) {
  return cell == Cell::lstm ? CellBlocks{4, 2, 6} : CellBlocks{3, 1, 5};
}

struct Recurrence {
  Cell cell;
  View weight;                     // gates·units × units
  std::span<const Index> lengths;  // on the host, in descending order
  const Index* first_rows;         // the row of each sequence's first step, from 0
  Index row_step;                  // to that of the next: 1, or -1 in reverse
  Precision precision;
  View saved;  // rows × saved·units, for the gradient; its data may be null

  // The gradient reads none of these.
  View projected;    // rows × gates·units: x·weight_ihᵀ + bias_ih
  const void* bias;  // a row of gates·units, or null
  View state;        // sequences × state·units: the first states, which become the last
  View out;          // rows × units

  Index units() const { return weight.cols; }
  Index steps() const { return lengths.front(); }
  // How many sequences take part in a step.
  Index active_at(Index step) const {
    const auto is_active = [step](Index length) { return length > step; };
    return std::partition_point(lengths.begin(), lengths.end(), is_active) - lengths.begin();
  }
};

// The gradients of the matrices of those names.
struct RecurrenceGrad {
  View out;
  View state;  // of the last states, which becomes that of the first
  View projected;
  View recurrent;  // of h·weightᵀ + bias. For an LSTM it is the same view as `projected`
};

// What the gates read and write. `recurrent` has h·weightᵀ of the current step for each sequence.
template <class T>
struct Gates {
  In<T> projected;
  const T* bias;
  Out<T> recurrent;
  Out<T> state;
  Out<T> saved;
  Out<T> out;

  Gates(const Recurrence& of, Out<T> scratch)
      : projected(of.projected),
        bias(static_cast<const T*>(of.bias)),
        recurrent(scratch),
        state(of.state),
        saved(of.saved),
        out(of.out) {}
};

// The same on the way back, where `recurrent` gets the current step's rows of `recurrent_grad`.
template <class T>
struct GatesGrad {
  In<T> saved;
  In<T> out_grad;
  Out<T> state_grad;
  Out<T> projected_grad;
  Out<T> recurrent_grad;
  Out<T> recurrent;

  GatesGrad(const RecurrenceGrad& grad, const Recurrence& of, Out<T> scratch)
      : saved(of.saved),
        out_grad(grad.out),
        state_grad(grad.state),
        projected_grad(grad.projected),
        recurrent_grad(grad.recurrent),
        recurrent(scratch) {}
};

// The h of `count` sequences from `first` on.
template <class T>
Strided<T> hidden_of(View state, Index first, Index count, Index units) {
  return {Strided<T>(state).row(first), count, units, state.stride};
}

}  // namespace lumat
