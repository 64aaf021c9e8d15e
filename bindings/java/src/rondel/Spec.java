package rondel;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;

/** Describes a tensor, or an input, an output or a weight of a {@link Program}. */
public final class Spec {
  /** How a program takes an input. */
  public enum Kind {
    /** A tensor that the program only reads. */
    TENSOR,
    /** A tensor that each call may update in place, such as one user's cache. */
    WRITABLE,
    /** A number, which the body sees as a tensor of rank zero. */
    SCALAR,
    /** An integer that gives a dim its value. The body gets no tensor, and uses the dim itself. */
    DIM
  }

  private final String name;
  private final DType dtype;
  private final Shape shape; // Null for an output of a program that specializes.
  private final Device device;
  private final Kind kind;
  private final Dim dim;
  private final Scalar fallback;

  private Spec(
      String name, DType dtype, Shape shape, Device device, Kind kind, Dim dim, Scalar fallback) {
    this.name = requireNonNull(name, "the spec's name is null");
    this.dtype = requireNonNull(dtype, "the spec's dtype is null");
    this.shape = shape;
    this.device = requireNonNull(device, "the spec's device is null");
    this.kind = kind;
    this.dim = dim;
    this.fallback = fallback;
  }

  /** Returns a spec on "cpu" with no name. As an input it is input0, input1 and so on. */
  public static Spec of(DType dtype, Shape shape) {
    return of("", dtype, shape);
  }

  /** Returns a named spec on "cpu". */
  public static Spec of(String name, DType dtype, Shape shape) {
    requireNonNull(shape, "the spec's shape is null");
    return new Spec(name, dtype, shape, Device.CPU, Kind.TENSOR, null, null);
  }

  /** Returns an input of {@link Kind#SCALAR}. */
  public static Spec scalar(String name, DType dtype) {
    return of(name, dtype, Shape.of()).as(Kind.SCALAR, null, null);
  }

  /** Returns an input of {@link Kind#DIM}, such as a decoder's position. */
  public static Spec dim(String name, Dim dim) {
    requireNonNull(dim, "the spec's dim is null");
    return of(name, DType.INT64, Shape.of()).as(Kind.DIM, dim, null);
  }

  /** Returns this tensor as an input of {@link Kind#WRITABLE}. */
  public Spec writable() {
    if (isNumber()) {
      throw new RondelException.Type(this + " is a number, so it cannot be writable");
    }
    return as(Kind.WRITABLE, null, null);
  }

  /** Returns this scalar or dim with a value for the calls that leave it out. */
  public Spec withDefault(Scalar value) {
    if (!isNumber()) {
      throw new RondelException.Type(this + " is a tensor, so it cannot have a default");
    }
    return as(kind, dim, requireNonNull(value, "the default is null"));
  }

  /** Like {@link #withDefault(Scalar)}. */
  public Spec withDefault(long value) {
    return withDefault(Scalar.of(value));
  }

  /** Like {@link #withDefault(Scalar)}. */
  public Spec withDefault(double value) {
    return withDefault(Scalar.of(value));
  }

  /** Returns this spec on another device. */
  public Spec on(Device device) {
    return new Spec(name, dtype, shape, device, kind, dim, fallback);
  }

  /** Returns the name, which is empty if there is none. */
  public String name() {
    return name;
  }

  /** Returns the type of the elements. */
  public DType dtype() {
    return dtype;
  }

  /** Returns the shape, which an output of a program that {@link Program#specializes} lacks. */
  public Shape shape() {
    if (shape == null) {
      throw new RondelException.Unsupported(
          "the shape of output \"" + name + "\" depends on the inputs' values");
    }
    return shape;
  }

  /** Returns the device. */
  public Device device() {
    return device;
  }

  /** Returns the kind. A weight that calls write is {@link Kind#WRITABLE}. */
  public Kind kind() {
    return kind;
  }

  /** Returns the dim that an input of {@link Kind#DIM} gives a value. */
  public Optional<Dim> dim() {
    return Optional.ofNullable(dim);
  }

  /** Returns the default of a scalar or a dim: a Boolean, a Long or a Double. */
  public Optional<Object> defaultValue() {
    return Optional.ofNullable(fallback)
        .map(value -> value instanceof Words.Constant constant ? constant.boxed() : value);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Spec spec
        && spec.name.equals(name)
        && spec.dtype == dtype
        && Objects.equals(spec.shape, shape)
        && spec.device.equals(device)
        && spec.kind == kind
        && Objects.equals(spec.dim, dim)
        && Objects.equals(spec.fallback, fallback);
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, dtype, shape, device, kind, dim, fallback);
  }

  /** Returns text such as "wide: float32[batch, 50] on cpu". */
  @Override
  public String toString() {
    String what =
        switch (kind) {
          case TENSOR -> dtype + Objects.toString(shape, "[...]") + " on " + device;
          case WRITABLE -> "writable " + dtype + shape + " on " + device;
          case SCALAR -> dtype.toString();
          case DIM -> "dim " + dim;
        };
    return (name.isEmpty() ? "" : name + ": ")
        + what
        + defaultValue().map(value -> " = " + value).orElse("");
  }

  boolean isNumber() {
    return kind == Kind.SCALAR || kind == Kind.DIM;
  }

  boolean hasDefault() {
    return fallback != null;
  }

  Spec as(Kind newKind, Dim newDim, Scalar newFallback) {
    return new Spec(name, dtype, shape, device, newKind, newDim, newFallback);
  }

  /** Declares this as the next input of a program, and returns what the body sees of it. */
  Optional<Tensor> declare(Scope scope) {
    String given = name.isEmpty() ? null : name;
    Words words = scope.words;
    words.begin("compile");
    if (fallback != null) {
      words.put("the default", fallback);
    }
    if (kind == Kind.DIM) {
      words.pass((array, count) -> Native.rd_compile_dim_input(scope, given, dim, array, count));
      return Optional.empty();
    }
    long handle =
        switch (kind) {
          case WRITABLE -> Native.rd_compile_writable_input(scope, given, toNative().words);
          case SCALAR ->
              words.pass(
                  (array, count) ->
                      Native.rd_compile_scalar_input(
                          scope, given, dtype.ordinal(), device.number, array, count));
          default -> Native.rd_compile_input(scope, given, toNative().words);
        };
    return Optional.of(new Tensor(handle, scope));
  }

  /** Reads a native spec, whose bound dims belong to scope. */
  static Spec from(String name, NativeArrays spec, Handle scope) {
    Shape shape =
        spec.hasShape(0)
            ? new Shape(Arrays.stream(spec.shape(0)).mapToObj(d -> new Dim(d, scope)).toList())
            : null;
    return new Spec(name, spec.dtype(0), shape, spec.device(0), Kind.TENSOR, null, null);
  }

  NativeArrays toNative() {
    NativeArrays spec = new NativeArrays(1);
    spec.describe(0, dtype, device, shape().dims().stream().mapToLong(size -> size.value).toArray());
    return spec;
  }
}
