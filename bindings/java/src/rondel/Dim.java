package rondel;

import static java.util.Objects.requireNonNull;

/**
 * A size or an index: a number, a named symbol, or an expression of symbols. Compiled code takes a
 * symbol's value at run time.
 *
 * <p>Unbound dims last as long as the process. A bound dim, and any expression that holds one,
 * belongs to its scope like a tensor. {@link Scope} has the arithmetic.
 */
public final class Dim extends Handle implements Scalar {
  Dim(long value, Handle scope) {
    super(value, scope);
  }

  /** Returns a plain number as a dim. */
  public static Dim of(long number) {
    if (number < Native.RD_MIN_LITERAL_DIM) {
      throw new RondelException.Value("a dim must be at least -2^62, not " + number);
    }
    return new Dim(number, null);
  }

  /** Returns the symbol of that name, whose values run from min to max, both included. */
  public static Dim symbol(String name, long min, long max) {
    long[] dim = new long[1];
    Native.rd_dim_symbol(requireNonNull(name, "the dim's name is null"), min, max, dim);
    return new Dim(dim[0], null);
  }

  /** Returns whether this is a plain number. {@link Scope#dimValue} gives it. */
  public boolean isNumber() {
    return value >= Native.RD_MIN_LITERAL_DIM;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Dim dim && dim.value == value;
  }

  @Override
  public int hashCode() {
    return Long.hashCode(value);
  }

  /** Returns text such as "batch + 1". */
  @Override
  public String toString() {
    try (Scope scope = new Scope()) {
      return Native.rd_dim_text(scope, this);
    } catch (RondelException.Closed e) {
      return "Dim(closed)";
    }
  }
}
