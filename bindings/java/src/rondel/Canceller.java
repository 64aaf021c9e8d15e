package rondel;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/**
 * Stops the calls that use it: while they wait for their turn, before a loop's next trip, or between
 * steps if they have not yet changed state. They throw {@link RondelException.Cancelled} or {@link
 * RondelException.Deadline}. Any thread may use it.
 *
 * <p>Interrupting a call's thread stops it too, with a canceller or without. It throws {@link
 * RondelException.Cancelled}, and the thread stays interrupted.
 */
public final class Canceller extends Handle implements AutoCloseable {
  private static final AtomicReference<Canceller> DEFAULT = new AtomicReference<>();

  // What the engine knows too, for the calls that wait in Java.
  private volatile boolean cancelled;
  private volatile Timer timer;
  private final Set<Thread> waiting = ConcurrentHashMap.newKeySet();

  private record Timer(long start, long nanoseconds) {
    long remaining() {
      return nanoseconds - (System.nanoTime() - start);
    }
  }

  /** Makes one with no deadline. */
  public Canceller() {
    super(Native.interruptible_canceller(), null);
    handToCaller();
  }

  /** Makes one whose deadline is that far from now. */
  public static Canceller after(Duration timeout) {
    requireNonNull(timeout, "the timeout is null");
    Canceller canceller = new Canceller();
    canceller.reset(timeout);
    return canceller;
  }

  /** Stops the calls, now and until it is reset. */
  public void cancel() {
    Native.rd_canceller_cancel(this);
    cancelled = true;
    wakeWaiting();
  }

  /** Takes back any cancel, and sets the deadline that far from now. Null means none. */
  public void reset(Duration timeout) {
    long nanoseconds = timeout == null ? -1 : Math.max(TimeUnit.NANOSECONDS.convert(timeout), 0);
    Native.rd_canceller_reset(this, nanoseconds);
    timer = timeout == null ? null : new Timer(System.nanoTime(), nanoseconds);
    cancelled = false;
    wakeWaiting();
  }

  /** Frees it once nothing uses it. Closing it again does nothing. */
  @Override
  public void close() {
    release();
  }

  /** In place of null, returns one that only an interrupt sets off. */
  static Canceller orDefault(Canceller canceller) {
    if (canceller != null) {
      return canceller;
    }
    if (DEFAULT.get() == null) {
      Canceller made = new Canceller();
      if (!DEFAULT.compareAndSet(null, made)) {
        made.close();
      }
    }
    return DEFAULT.get();
  }

  static void throwIfInterrupted() {
    if (Thread.currentThread().isInterrupted()) {
      throw new RondelException.Cancelled("the call was cancelled; its thread is interrupted");
    }
  }

  /** Parks until the condition holds, or throws as a call would. Who makes it hold must unpark. */
  void await(BooleanSupplier condition) {
    waiting.add(Thread.currentThread());
    try {
      while (!condition.getAsBoolean()) {
        throwIfInterrupted();
        if (cancelled) {
          throw new RondelException.Cancelled("the call was cancelled");
        }
        Timer deadline = timer;
        if (deadline == null) {
          LockSupport.park(this);
        } else if (deadline.remaining() > 0) {
          LockSupport.parkNanos(this, deadline.remaining());
        } else {
          throw new RondelException.Deadline("the call's deadline passed");
        }
      }
    } finally {
      waiting.remove(Thread.currentThread());
    }
  }

  private void wakeWaiting() {
    if (!waiting.isEmpty()) {
      waiting.forEach(LockSupport::unpark);
    }
  }
}
