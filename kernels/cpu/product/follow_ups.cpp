#include "kernels/cpu/product/follow_ups.h"

#include "kernels/cpu/runtime/backend.h"

namespace lumat::cpu {

// Within a task the elementwise kernel stays on its thread.
void follow_up(FollowUps steps, Index row, Index col, Index rows, Index cols) {
  for (const MapStep& step : std::span(steps.first, steps.count)) {
    MapArguments arguments = step.arguments;
    for (Operand& input : arguments.inputs) {
      if (input.data == nullptr) continue;
      const Index offset = row * input.row_step + col * input.col_step;
      input.data = static_cast<const char*>(input.data) + offset * element_size(step.out.dtype);
    }
    kernels_of(step.out.dtype).map(step.out.block(row, col, rows, cols), step.formula, arguments);
  }
}

}  // namespace lumat::cpu
