package rondel;

import static java.util.Objects.requireNonNull;

/** What NumPy writes between brackets, for {@link Ops#getitem} and {@link Ops#setitem}. */
public final class Index {
  /** The item that stands for all the axes that the index does not name. */
  public static final Object ELLIPSIS = new Words.Constant(Native.RD_VALUE_ELLIPSIS, 0);

  /** The item that adds an axis of size 1. */
  public static final Object NEW_AXIS = new Words.Constant(Native.RD_VALUE_NONE, 0);

  final Object[] items;

  private Index(Object[] items) {
    this.items = items;
  }

  /**
   * Returns an index. An item is an integer, a {@link Dim}, a {@link Slice}, {@link #ELLIPSIS},
   * {@link #NEW_AXIS}, a boolean, a {@link Tensor}, or an array or list of integers or booleans,
   * which may be nested. Java spreads a lone {@code int[][]} into items unless it is cast to
   * Object.
   */
  public static Index of(Object... items) {
    return new Index(requireNonNull(items, "the index's items are null").clone());
  }
}
