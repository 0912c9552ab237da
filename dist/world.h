// The ranks of a job, and the messages between them. A failure of MPI itself ends the job.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lumat::dist {

// What a rank that has ended answers to each comparison.
inline constexpr std::string_view kEnded = "ended";

struct World {
  int rank;
  int size;
  int local_rank;  // among the ranks of this node
  int cores;       // this rank's share of those that it may run on
  pid_t process;
  unsigned seed;  // from the system, and the same on all ranks
};

// Starts MPI at the first call, unless the host program has, and then watches how the process
// exits.
const World& world();

bool has_mpi_ended();

// Nothing if all ranks give the same text, and otherwise the text of each. Every exchange opens
// with this, so whatever two ranks are about to do, their first messages match.
std::vector<std::string> compare(std::string_view text);

void broadcast(std::span<std::byte> bytes, int root);

// In place, with the same bits on every rank. For float and double.
template <class T>
void sum(std::span<T> values);

}  // namespace lumat::dist
