// Lets a process fork while other threads are inside Rondel.
//
// A fork waits until no thread holds the gate, so the child finds every mutex free and every
// structure whole. Whatever may last without bound (a wait, a loop, the host's own code) opens a
// window, and the child, which lacks that thread, takes back what the thread had claimed.
#pragma once

#include <cstdint>
#include <utility>

namespace rondel {

// Keeps any fork waiting while it lives. Each entry into the library has one. They nest.
class ForkHold {
 public:
  ForkHold();
  ForkHold(const ForkHold&) = delete;
  ForkHold& operator=(const ForkHold&) = delete;
  ~ForkHold();

  struct Thread;

 private:
  Thread& thread_;
};

// What the child of a fork does for a thread that it has lost in a window, innermost first.
class Bequest {
 public:
  Bequest(const Bequest&) = delete;
  Bequest& operator=(const Bequest&) = delete;

  void CarryOutAll() const;

 protected:
  explicit Bequest(void (*carry_out)(const Bequest&));
  ~Bequest();

 private:
  void (*const carry_out_)(const Bequest&);
  ForkHold::Thread& thread_;
  const Bequest* const outer_;
};

// A local variable that gives up, in such a child, what its scope would have given up at its end.
template <typename Action>
class IfLostToFork : Bequest {
 public:
  explicit IfLostToFork(Action action) : Bequest(CarryOut), action_(std::move(action)) {}

 private:
  static void CarryOut(const Bequest& self) { static_cast<const IfLostToFork&>(self).action_(); }

  const Action action_;
};

// Sets the thread's holds aside while it lives. The thread must have no plain mutex locked.
class ForkWindow {
 public:
  ForkWindow();
  ForkWindow(const ForkWindow&) = delete;
  ForkWindow& operator=(const ForkWindow&) = delete;
  ~ForkWindow();

 private:
  ForkHold::Thread& thread_;
  const int holds_;
  const Bequest* const bequests_;
};

// Opens a window for a moment, if a fork is waiting for one.
void LetForkPass();

// Differs between a process and each of its ancestors, and is never zero.
uint32_t ForkGeneration();

}  // namespace rondel
