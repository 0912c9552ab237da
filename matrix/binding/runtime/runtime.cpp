// Devices, defaults and threads.
#include "kernels/cpu/product/blas.h"
#include "kernels/cpu/runtime/backend.h"
#include "kernels/cpu/runtime/threads.h"
#include "matrix/binding/call.h"

namespace lumat::binding {
namespace {

constexpr Index kMostThreads = 1024;
constexpr Index kLargestSeed = RandomSequence::kLargestSeed;

int devices(Call& call) {
  const std::vector<Device*> all = Device::all();
  lua_newtable(call.lua());
  int count = 0;
  for (const Device* device : all) {
    call.push(device->name());
    lua_rawseti(call.lua(), -2, ++count);
  }
  return 1;
}

int set_default(Call& call) {
  Session& session = call.session();
  const Options options(call.argument(1, "opts"), {"dtype", "device"});
  const Placement placement = options.placement_or({session.default_dtype, session.chosen_device});
  session.default_dtype = placement.dtype;
  session.chosen_device = placement.device;
  return 0;
}

// Whether TF32 is allowed, and the default device unless finding that out would open it.
int chosen_settings(Call& call) {
  const Session& session = call.session();
  lua_pushboolean(call.lua(), session.allow_tf32);
  return 1 + (session.chosen_device != nullptr ? call.push(session.chosen_device->name()) : 0);
}

int seed(Call& call) {
  const Index seed = call.argument(1, "the seed").whole(-kLargestSeed, kLargestSeed);
  call.session().random.restart_at({static_cast<std::uint64_t>(seed), 0});
  return 0;
}

int prefer_seed(Call& call) { return call.session().random.is_untouched() ? seed(call) : 0; }

int random_state(Call& call) {
  const RandomKey random = call.session().random.key();
  lua_newtable(call.lua());
  call.push(static_cast<Index>(random.seed));
  lua_setfield(call.lua(), -2, "seed");
  call.push(random.draw);
  lua_setfield(call.lua(), -2, "draws");
  return 1;
}

int set_random_state(Call& call) {
  const Options state(call.argument(1, "the state"), {"seed", "draws"});
  call.session().random.restart_at(
      {static_cast<std::uint64_t>(state["seed"].whole(-kLargestSeed, kLargestSeed)),
       static_cast<std::uint64_t>(state["draws"].whole(0, kLargestSeed))});
  return 0;
}

int set_threads(Call& call) {
  cpu::set_thread_count(static_cast<int>(call.argument(1, "n").whole(1, kMostThreads)));
  return 0;
}

int set_tf32(Call& call) {
  call.session().allow_tf32 = call.argument(1, "the setting").boolean();
  return 0;
}

int sync(Call&) {
  for (Device* device : Device::opened()) device->backend().synchronize();
  return 0;
}

int simd(Call& call) {
  int count = 0;
  for (const std::string& name : cpu::instruction_sets()) count += call.push(name);
  return count;
}

int prefer_gpu(Call& call) {
  Device::prefer_gpu(call.argument(1, "the number").size());
  return 0;
}

int describe_device(Call& call) {
  const std::string_view name = call.argument(1, "device").text();
  for (Device* device : Device::all()) {
    if (device->name() == name) return call.push(device->backend().description());
  }
  return 0;
}

int dismiss_blas_threads(Call&) {
  cpu::dismiss_blas_threads();
  return 0;
}

constexpr Function kRuntimeInternal[] = {
    {"chosen_settings", 0, chosen_settings},
    {"prefer_gpu", 1, prefer_gpu},
    {"prefer_seed", 1, prefer_seed},
    {"describe_device", 1, describe_device},
    {"describe_blas", 0, [](Call& call) { return call.push(cpu::blas_description()); }},
    {"dismiss_blas_threads", 0, dismiss_blas_threads},
};

constexpr Function kRuntime[] = {
    {"devices", 0, devices},
    {"set_default", 1, set_default},
    {"seed", 1, seed},
    {"random_state", 0, random_state},
    {"set_random_state", 1, set_random_state},
    {"set_threads", 1, set_threads},
    {"threads", 0, [](Call& call) { return call.push(cpu::thread_count()); }},
    {"simd", 0, simd},
    {"set_tf32", 1, set_tf32},
    {"sync", 0, sync},
};

}  // namespace

void enter_runtime(lua_State* lua) {
  enter_functions(lua, Table::module, kRuntime);
  enter_functions(lua, Table::internal, kRuntimeInternal);
}

}  // namespace lumat::binding
