// Runs a grid, with each thread of a block as a fiber.
//
// A warp runs as far ahead of the others as barriers allow, and so does a lane as far as shuffles
// allow, which is what exposes a missing barrier. LUMAT_HOST_ORDER=reverse turns the order of
// blocks, warps and lanes around.
#pragma once

#include <cuda_runtime.h>

namespace cuda_on_host {

inline constexpr unsigned kMaxThreadsPerBlock = 1024;
inline constexpr std::size_t kMaxSharedBytes = std::size_t{227} << 10;  // as on an H100

// The running thread's number in its block.
int thread_number();

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread_body);

}  // namespace cuda_on_host
