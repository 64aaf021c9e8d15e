package rondel;

import static java.util.Objects.requireNonNull;

/** NumPy's {@code start:stop:step}, for an {@link Index}. {@code 1:} is {@code ALL.from(1)}. */
public final class Slice {
  /** A whole axis. */
  public static final Slice ALL = new Slice(null, null, null);

  // Null takes the default.
  final Operand start;
  final Operand stop;
  final Scalar step;

  private Slice(Operand start, Operand stop, Scalar step) {
    this.start = start;
    this.stop = stop;
    this.step = step;
  }

  /** Returns {@code start:stop}. */
  public static Slice of(long start, long stop) {
    return ALL.from(start).to(stop);
  }

  /** Returns this slice with another start. */
  public Slice from(long start) {
    return new Slice(Scalar.of(start), stop, step);
  }

  /** Returns this slice with a symbolic start. */
  public Slice from(Dim start) {
    return new Slice(requireNonNull(start, "the slice's start is null"), stop, step);
  }

  /** Returns this slice with a tensor as its start, which only a kernel's reference takes. */
  public Slice from(Tensor start) {
    return new Slice(requireNonNull(start, "the slice's start is null"), stop, step);
  }

  /** Returns this slice with another stop, which it does not include. */
  public Slice to(long stop) {
    return new Slice(start, Scalar.of(stop), step);
  }

  /** Returns this slice with a symbolic stop, which it does not include. */
  public Slice to(Dim stop) {
    return new Slice(start, requireNonNull(stop, "the slice's stop is null"), step);
  }

  /** Returns this slice with a tensor as its stop, which must be the start plus a size. */
  public Slice to(Tensor stop) {
    return new Slice(start, requireNonNull(stop, "the slice's stop is null"), step);
  }

  /** Returns this slice with another step. */
  public Slice by(long step) {
    return new Slice(start, stop, Scalar.of(step));
  }

  /** Returns this slice with a symbolic step. */
  public Slice by(Dim step) {
    return new Slice(start, stop, requireNonNull(step, "the slice's step is null"));
  }
}
