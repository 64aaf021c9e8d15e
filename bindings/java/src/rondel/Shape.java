package rondel;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.util.Arrays;
import java.util.List;

/** A list of sizes, which may be symbolic. */
public final class Shape {
  private final List<Dim> dims;

  Shape(List<Dim> dims) {
    this.dims = dims;
  }

  /** Returns a shape of integers and {@link Dim}s, as in {@code Shape.of(batch, 50)}. */
  public static Shape of(Object... sizes) {
    Dim[] dims = new Dim[requireNonNull(sizes, "the sizes are null").length];
    for (int axis = 0; axis < dims.length; axis++) {
      Object size = requireNonNull(sizes[axis], "a size is null");
      if (size instanceof Dim dim) {
        dims[axis] = dim;
      } else if (Words.isInteger(size)) {
        dims[axis] = Dim.of(((Number) size).longValue());
      } else {
        throw new RondelException.Type(
            "a size is an integer or a Dim, not a " + size.getClass().getSimpleName());
      }
    }
    return new Shape(List.of(dims));
  }

  /** Returns a shape of plain numbers. */
  public static Shape of(long[] sizes) {
    requireNonNull(sizes, "the sizes are null");
    return new Shape(Arrays.stream(sizes).mapToObj(Dim::of).toList());
  }

  /** Returns the number of axes. */
  public int rank() {
    return dims.size();
  }

  /** Returns the size of an axis. Negative axes count from the end. */
  public Dim get(int axis) {
    if (axis < -rank() || axis >= rank()) {
      throw new RondelException.Value("axis " + axis + " is out of range for shape " + this);
    }
    return dims.get(Math.floorMod(axis, rank()));
  }

  /** Returns the sizes, unmodifiable. */
  public List<Dim> dims() {
    return dims;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Shape shape && shape.dims.equals(dims);
  }

  @Override
  public int hashCode() {
    return dims.hashCode();
  }

  /** Returns text such as "[batch, 50]". */
  @Override
  public String toString() {
    return dims.stream().map(Dim::toString).collect(joining(", ", "[", "]"));
  }
}
