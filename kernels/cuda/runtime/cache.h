// Values that are slow to make, kept for as long as the process lasts and shared by its threads.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

namespace lumat::cuda {

template <class Value>
class Cache {
 public:
  // No thread waits while another makes a value, so two may make the same; the first is kept.
  template <class Make>
  const Value& find_or_make(const std::string& key, Make make) {
    std::unique_lock lock(mutex_);
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    lock.unlock();
    Value value = make();
    lock.lock();
    return values_.try_emplace(key, std::move(value)).first->second;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Value> values_;
};

}  // namespace lumat::cuda
