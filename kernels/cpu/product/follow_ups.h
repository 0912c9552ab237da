// Runs the FollowUps of a product on one block of its result.
#pragma once

#include "kernels/parameters.h"

namespace lumat::cpu {

void follow_up(FollowUps steps, Index row, Index col, Index rows, Index cols);

}  // namespace lumat::cpu
