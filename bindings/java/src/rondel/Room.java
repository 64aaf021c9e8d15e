package rondel;

import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Has a place for each call that a program runs at once. The others wait here, in order of arrival,
 * where a virtual thread holds no carrier.
 */
final class Room {
  private final boolean hasLimit;
  private final ReentrantLock lock = new ReentrantLock();
  private final Set<Thread> queue = new LinkedHashSet<>();
  private long freePlaces;

  /** Zero places means no limit. */
  Room(long places) {
    hasLimit = places > 0;
    freePlaces = places;
  }

  /** Takes a place, or throws once the canceller or an interrupt stops the call. */
  void enter(Canceller canceller) {
    Canceller.throwIfInterrupted();
    if (!hasLimit || takeOrQueue()) {
      return;
    }
    try {
      canceller.await(this::isServed);
    } catch (RuntimeException | Error stopped) {
      if (!withdraw()) {
        leave();
      }
      throw stopped;
    }
  }

  /** Hands the place to the thread that has waited longest. */
  void leave() {
    if (!hasLimit) {
      return;
    }
    lock.lock();
    try {
      if (queue.isEmpty()) {
        freePlaces++;
      } else {
        Iterator<Thread> first = queue.iterator();
        LockSupport.unpark(first.next());
        first.remove();
      }
    } finally {
      lock.unlock();
    }
  }

  private boolean takeOrQueue() {
    lock.lock();
    try {
      if (freePlaces > 0) {
        freePlaces--;
        return true;
      }
      queue.add(Thread.currentThread());
      return false;
    } finally {
      lock.unlock();
    }
  }

  private boolean isServed() {
    lock.lock();
    try {
      return !queue.contains(Thread.currentThread());
    } finally {
      lock.unlock();
    }
  }

  /** Returns false if the thread has been served meanwhile. */
  private boolean withdraw() {
    lock.lock();
    try {
      return queue.remove(Thread.currentThread());
    } finally {
      lock.unlock();
    }
  }
}
