package rondel;

import static java.util.Objects.requireNonNull;

/**
 * Has the checker run a {@link Kernel}, on the CPU. A finding is a {@link
 * RondelException.KernelCheck}.
 *
 * @param races whether two accesses that nothing orders, one of them a write, are a finding
 * @param copies when an asynchronous copy moves its data
 * @param uninitialized what a load gives from memory that nothing wrote
 * @param skipFloatingPoint whether to run no float arithmetic, and make its results infinity
 * @param seed decides the order in which parallel steps run
 */
public record Check(
    boolean races,
    Copies copies,
    Uninitialized uninitialized,
    boolean skipFloatingPoint,
    long seed) {
  /** When an asynchronous copy moves its data. */
  public enum Copies {
    /** As late as it may. */
    ON_WAIT,
    /** As early as it may. */
    ON_START
  }

  /** What a load gives from memory that nothing wrote. */
  public enum Uninitialized {
    /** A finding. */
    ERROR,
    /** NaN, or the dtype's largest value if it has none. */
    NAN,
    /** Zero. */
    ZERO
  }

  /** Finds all that the checker can. */
  public static final Check DEFAULT = new Check(true, Copies.ON_WAIT, Uninitialized.ERROR, false, 0);

  /** Refuses nulls. */
  public Check {
    requireNonNull(copies, "copies is null");
    requireNonNull(uninitialized, "uninitialized is null");
  }

  /** Returns this check with races found or allowed. */
  public Check withRaces(boolean value) {
    return new Check(value, copies, uninitialized, skipFloatingPoint, seed);
  }

  /** Returns this check with another time for copies. */
  public Check withCopies(Copies value) {
    return new Check(races, value, uninitialized, skipFloatingPoint, seed);
  }

  /** Returns this check with another rule for memory that nothing wrote. */
  public Check withUninitialized(Uninitialized value) {
    return new Check(races, copies, value, skipFloatingPoint, seed);
  }

  /** Returns this check with float arithmetic skipped or run. */
  public Check withSkipFloatingPoint(boolean value) {
    return new Check(races, copies, uninitialized, value, seed);
  }

  /** Returns this check with another seed. */
  public Check withSeed(long value) {
    return new Check(races, copies, uninitialized, skipFloatingPoint, value);
  }

  long[] toNative() {
    long[] fields = {
      0, races ? 0 : 1, copies.ordinal(), uninitialized.ordinal(), skipFloatingPoint ? 1 : 0, seed
    };
    fields[0] = (long) fields.length * Long.BYTES;
    return fields;
  }
}
