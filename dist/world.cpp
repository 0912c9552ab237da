#include "dist/world.h"

#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <numeric>
#include <random>
#include <thread>

namespace lumat::dist {
namespace {

constexpr int kStartSeconds = 120;
constexpr useconds_t kNap = 1000;

// A copy of the world, in which lumat's messages cannot meet those of a host program.
MPI_Comm everyone = MPI_COMM_NULL;

// MPI spins as it waits, which is quickest. A rank that has ended may wait for hours, and naps.
void wait_for(MPI_Request& request, bool may_nap) {
  for (int is_done = 0; may_nap && is_done == 0; usleep(kNap)) {
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

bool is_same_on_all_ranks(std::string_view text) {
  const std::uint64_t hash = std::hash<std::string_view>()(text);
  std::array bits{hash, ~hash};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, bits.data(), bits.size(), MPI_UINT64_T, MPI_BOR, everyone, &request);
  wait_for(request, text == kEnded);
  return (bits[0] & bits[1]) == 0;
}

std::string text_of_rank(int rank, std::string text) {
  std::uint64_t length = text.size();
  broadcast(std::as_writable_bytes(std::span(&length, 1)), rank);
  text.resize(length);
  broadcast(std::as_writable_bytes(std::span(text)), rank);
  return text;
}

// MPI_Finalize calls this first. The rank stays to tell the others, should they still call on it.
int announce_end(MPI_Comm, int, void*, void*) {
  while (!compare(kEnded).empty()) continue;
  return MPI_SUCCESS;
}

void leave(int status, void*) {
  if (getpid() != world().process || has_mpi_ended()) return;
  std::fflush(nullptr);
  if (status != 0) {
    std::fprintf(stderr, "lumat.dist: rank %d exits with status %d, which ends the job\n",
                 world().rank, status);
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  MPI_Finalize();
}

// Ranks may be bound to cores of their own, to a socket, or not at all.
int share_of_cores(MPI_Comm node) {
  int neighbours = 0;
  MPI_Comm_size(node, &neighbours);
  cpu_set_t own{};
  sched_getaffinity(0, sizeof(own), &own);
  std::vector<cpu_set_t> all(neighbours);
  MPI_Allgather(&own, sizeof(own), MPI_BYTE, all.data(), sizeof(own), MPI_BYTE, node);
  const int rivals = std::count_if(all.begin(), all.end(), [&](cpu_set_t common) {
    CPU_AND(&common, &common, &own);
    return CPU_COUNT(&common) > 0;
  });
  return std::max(1, CPU_COUNT(&own) / std::max(1, rivals));
}

// Open MPI waits for ever for a rank that ended normally before any other had started MPI.
void start_mpi(int seconds) {
  std::promise<void> started;
  const std::jthread watchdog([seconds, start = started.get_future()] {
    if (start.wait_for(std::chrono::seconds(seconds)) == std::future_status::ready) return;
    std::fprintf(stderr,
                 "lumat.dist: not all ranks have required lumat.dist within %d s; if they need "
                 "longer, set LUMAT_START_SECONDS\n",
                 seconds);
    std::_Exit(EXIT_FAILURE);
  });
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
  started.set_value();
}

// A host program that has started MPI also ends it.
World join() {
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) {
    const char* setting = std::getenv("LUMAT_START_SECONDS");
    start_mpi(setting != nullptr ? static_cast<int>(std::strtol(setting, nullptr, 10))
                                 : kStartSeconds);
  }
  MPI_Comm_dup(MPI_COMM_WORLD, &everyone);
  MPI_Comm_set_errhandler(everyone, MPI_ERRORS_ARE_FATAL);
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, announce_end, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);

  World joined{.process = getpid()};
  MPI_Comm_rank(everyone, &joined.rank);
  MPI_Comm_size(everyone, &joined.size);
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(everyone, MPI_COMM_TYPE_SHARED, joined.rank, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &joined.local_rank);
  joined.cores = share_of_cores(node);
  MPI_Comm_free(&node);
  joined.seed = std::random_device()();
  MPI_Bcast(&joined.seed, 1, MPI_UNSIGNED, 0, everyone);
  if (is_started == 0) on_exit(leave, nullptr);
  return joined;
}

}  // namespace

bool has_mpi_ended() {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  return has_ended != 0;
}

const World& world() {
  static const World joined = join();
  return joined;
}

std::vector<std::string> compare(std::string_view text) {
  if (is_same_on_all_ranks(text)) return {};
  std::vector<std::string> texts(world().size);
  for (int rank = 0; rank < world().size; ++rank) {
    texts[rank] = text_of_rank(rank, std::string(text));
  }
  return texts;
}

void broadcast(std::span<std::byte> bytes, int root) {
  MPI_Bcast(bytes.data(), bytes.size(), MPI_BYTE, root, everyone);
}

// MPI_Allreduce may add in another order on each rank. Here one rank adds each stretch, and the
// others copy its result, for the same traffic.
template <class T>
void sum(std::span<T> values) {
  MPI_Datatype type = std::is_same_v<T, float> ? MPI_FLOAT : MPI_DOUBLE;
  const int ranks = world().size;
  const int rank = world().rank;
  std::vector<int> counts(ranks);
  std::vector<int> starts(ranks);
  for (int k = 0; k < ranks; ++k) counts[k] = (values.size() + k) / ranks;
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);

  // Kept, since fresh pages would cost more than the transfer. The last stretch is the longest.
  static auto& arrived = *new std::vector<T>;
  arrived.resize(std::max<std::size_t>(arrived.size(), counts.back()));
  for (int distance = 1; distance < ranks; ++distance) {
    const int to = (rank + distance) % ranks;
    const int from = (rank + ranks - distance) % ranks;
    MPI_Sendrecv(values.data() + starts[to], counts[to], type, to, 0, arrived.data(), counts[rank],
                 type, from, 0, everyone, MPI_STATUS_IGNORE);
    MPI_Reduce_local(arrived.data(), values.data() + starts[rank], counts[rank], type, MPI_SUM);
  }
  MPI_Allgatherv(MPI_IN_PLACE, 0, type, values.data(), counts.data(), starts.data(), type,
                 everyone);
}

template void sum(std::span<float>);
template void sum(std::span<double>);

}  // namespace lumat::dist
