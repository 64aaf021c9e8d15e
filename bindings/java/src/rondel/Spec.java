package rondel;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.Objects;

/** Describes a tensor, or an input or output of a {@link Program}. */
public final class Spec {
  private final String name;
  private final DType dtype;
  private final Shape shape;
  private final Device device;

  private Spec(String name, DType dtype, Shape shape, Device device) {
    this.name = requireNonNull(name, "the spec's name is null");
    this.dtype = requireNonNull(dtype, "the spec's dtype is null");
    this.shape = requireNonNull(shape, "the spec's shape is null");
    this.device = requireNonNull(device, "the spec's device is null");
  }

  /** Returns a spec on "cpu" with no name. As an input it is input0, input1 and so on. */
  public static Spec of(DType dtype, Shape shape) {
    return of("", dtype, shape);
  }

  /** Returns a named spec on "cpu". */
  public static Spec of(String name, DType dtype, Shape shape) {
    return new Spec(name, dtype, shape, Device.CPU);
  }

  /** Returns this spec on another device. */
  public Spec on(Device device) {
    return new Spec(name, dtype, shape, device);
  }

  /** Returns the name, which is empty if there is none. */
  public String name() {
    return name;
  }

  /** Returns the type of the elements. */
  public DType dtype() {
    return dtype;
  }

  /** Returns the shape. */
  public Shape shape() {
    return shape;
  }

  /** Returns the device. */
  public Device device() {
    return device;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Spec spec
        && spec.name.equals(name)
        && spec.dtype == dtype
        && spec.shape.equals(shape)
        && spec.device.equals(device);
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, dtype, shape, device);
  }

  /** Returns text such as "wide: float32[batch, 50] on cpu". */
  @Override
  public String toString() {
    return (name.isEmpty() ? "" : name + ": ") + dtype + shape + " on " + device;
  }

  /** Reads a native spec, whose bound dims belong to scope. */
  static Spec from(String name, NativeArrays spec, Handle scope) {
    Shape shape = new Shape(Arrays.stream(spec.shape(0)).mapToObj(d -> new Dim(d, scope)).toList());
    return new Spec(name, spec.dtype(0), shape, spec.device(0));
  }

  NativeArrays toNative() {
    NativeArrays spec = new NativeArrays(1);
    spec.describe(0, dtype, device, shape.dims().stream().mapToLong(dim -> dim.value).toArray());
    return spec;
  }
}
