package rondel;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A call of a {@link Program} whose names are resolved. Each run reads what the inputs' memory holds
 * then, and on arrays or direct buffers it makes no garbage. Give each thread its own: those that
 * share one take turns.
 */
public final class PreparedCall implements AutoCloseable {
  private final HostCall call;
  private final Room room;
  private final Cleaner.Cleanable cleanable;
  // Runs wait for each other here, where they can be stopped, and close waits for one at the lock.
  private final Room turn = new Room(1);
  private final ReentrantLock lock = new ReentrantLock();
  private boolean closed;

  PreparedCall(HostCall call, Room room) {
    this.call = call;
    this.room = room;
    cleanable = Handle.CLEANER.register(this, call::close);
  }

  /** Runs the program into the outputs. */
  public void run() {
    run(null);
  }

  /** Like {@link #run()}, until the canceller stops it. Null means none. */
  public void run(Canceller canceller) {
    Canceller watched = Canceller.orDefault(canceller);
    turn.enter(watched);
    lock.lock();
    try {
      if (closed) {
        throw new RondelException.Closed("the prepared call is closed");
      }
      call.copyInputs();
      room.enter(watched);
      try {
        call.run(watched);
      } finally {
        room.leave();
      }
    } finally {
      lock.unlock();
      turn.leave();
      Reference.reachabilityFence(this);
    }
  }

  /** Frees the copies of the arrays, once a run has finished. Closing it again does nothing. */
  @Override
  public void close() {
    lock.lock();
    try {
      closed = true;
      cleanable.clean();
    } finally {
      lock.unlock();
    }
  }
}
