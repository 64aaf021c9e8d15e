#pragma once

#include <malloc.h>

#include <chrono>
#include <cstdint>
#include <fstream>
#include <string>

class Stopwatch {
 public:
  // The seconds since the last lap.
  double Lap() {
    const auto before = last_;
    last_ = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

// How far the process's resident memory has risen, at most, since this was made.
class PeakMemory {
 public:
  PeakMemory() {
    malloc_trim(0);
    std::ofstream("/proc/self/clear_refs") << "5";
    start_ = Peak();
  }

  double Bytes() const { return static_cast<double>(Peak() - start_); }

 private:
  static int64_t Peak() {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:") continue;
    int64_t kibibytes = 0;
    status >> kibibytes;
    return kibibytes << 10;
  }

  int64_t start_;
};
