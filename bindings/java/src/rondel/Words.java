package rondel;

import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.List;

/**
 * The arguments of one op as rd_value words, so that it crosses into C once. The generated methods
 * call {@link #begin}, then {@code put} for each parameter, then {@link #apply}.
 */
final class Words {
  /** One word that refers to no handle. */
  record Constant(int kind, long bits) implements Scalar {
    Object boxed() {
      if (kind == Native.RD_VALUE_BOOL) {
        return bits != 0;
      }
      return kind == Native.RD_VALUE_FLOAT ? (Object) Double.longBitsToDouble(bits) : (Object) bits;
    }
  }

  /** A native function that takes words. */
  interface Taker {
    long take(long[] words, int count);
  }

  private String op;
  private long[] words = new long[32];
  private int count;

  /** The handles among the words, which the cleaner must leave alone until the op is recorded. */
  private Handle[] borrowed = new Handle[16];

  static boolean isInteger(Object value) {
    return value instanceof Integer
        || value instanceof Long
        || value instanceof Short
        || value instanceof Byte;
  }

  void begin(String op) {
    this.op = op;
    count = 0;
  }

  long apply(Handle scope, int number) {
    try {
      if (count > Native.FEW_WORDS) {
        return Native.rd_apply(scope, number, words, count);
      }
      long[] w = words;
      return Native.apply_few(scope, number, count, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]);
    } finally {
      Arrays.fill(borrowed, 0, count, null);
    }
  }

  long pass(Taker function) {
    try {
      return function.take(words, count);
    } finally {
      Arrays.fill(borrowed, 0, count, null);
    }
  }

  /** Passes an argument of a program, which is null for its default. */
  void putArgument(String name, Object argument) {
    if (argument == null) {
      putNone();
    } else if (argument instanceof Float || argument instanceof Double) {
      put(name, ((Number) argument).doubleValue());
    } else if (argument instanceof Operand || argument instanceof Boolean || isInteger(argument)) {
      putItem(name, argument, 0);
    } else {
      throw new RondelException.Type(
          "%s: expected a Tensor, a Dim, a number or a boolean, got a %s"
              .formatted(name, argument.getClass().getName()));
    }
  }

  void putNone() {
    add(Native.RD_VALUE_NONE, 0);
  }

  void put(String name, boolean value) {
    add(Native.RD_VALUE_BOOL, value ? 1 : 0);
  }

  void put(String name, long value) {
    add(Native.RD_VALUE_INT, value);
  }

  void put(String name, double value) {
    add(Native.RD_VALUE_FLOAT, Double.doubleToRawLongBits(value));
  }

  void put(String name, DType dtype) {
    put(name, present(name, dtype).ordinal());
  }

  void put(String name, Device device) {
    put(name, present(name, device).number);
  }

  void put(String name, Operand operand) {
    if (present(name, operand) instanceof Handle handle) {
      add(handle instanceof Tensor ? Native.RD_VALUE_TENSOR : Native.RD_VALUE_DIM, handle.value);
      borrowed[count - 1] = handle;
    } else {
      Constant constant = (Constant) operand;
      add(constant.kind, constant.bits);
    }
  }

  void put(String name, int[] values) {
    add(Native.RD_VALUE_LIST, present(name, values).length);
    for (int value : values) {
      put(name, value);
    }
  }

  void put(String name, List<? extends Operand> operands) {
    // A snapshot, so that the length agrees with the items.
    Object[] items = present(name, operands).toArray();
    add(Native.RD_VALUE_LIST, items.length);
    for (Object item : items) {
      put(name, (Operand) item);
    }
  }

  void put(String name, Shape shape) {
    put(name, present(name, shape).dims());
  }

  /** Passes one size as itself, which means more than a list of one does. */
  void putPairs(String name, Shape sizes) {
    if (present(name, sizes).rank() == 1) {
      put(name, sizes.get(0));
    } else {
      put(name, sizes);
    }
  }

  void putChoice(String name, String choice, String... choices) {
    int number = Arrays.asList(choices).indexOf(present(name, choice));
    if (number < 0) {
      throw new RondelException.Value(
          "%s: %s is \"%s\", not one of %s".formatted(op, name, choice, Arrays.toString(choices)));
    }
    put(name, number);
  }

  void put(String name, Index index) {
    add(Native.RD_VALUE_LIST, present(name, index).items.length);
    for (Object item : index.items) {
      putItem(name, item, 0);
    }
  }

  private void putItem(String name, Object item, int depth) {
    if (present(name, item) instanceof Operand operand) {
      put(name, operand);
    } else if (isInteger(item)) {
      put(name, ((Number) item).longValue());
    } else if (item instanceof Boolean flag) {
      put(name, flag.booleanValue());
    } else if (item instanceof Slice slice) {
      add(Native.RD_VALUE_SLICE, 0);
      putSlicePart(name, slice.start);
      putSlicePart(name, slice.stop);
      putSlicePart(name, slice.step);
    } else if (item instanceof List<?> list) {
      putItem(name, list.toArray(), depth);
    } else if (!item.getClass().isArray()) {
      throw new RondelException.Type(op + ": cannot index with a " + item.getClass().getName());
    } else if (depth == Native.RD_MAX_RANK) {
      throw new RondelException.Value(op + ": the index nests more than " + depth + " deep");
    } else {
      int length = Array.getLength(item);
      add(Native.RD_VALUE_LIST, length);
      for (int i = 0; i < length; i++) {
        putItem(name, Array.get(item, i), depth + 1);
      }
    }
  }

  private void putSlicePart(String name, Operand part) {
    if (part == null) {
      putNone();
    } else {
      put(name, part);
    }
  }

  private <T> T present(String name, T value) {
    if (value == null) {
      throw new NullPointerException(op + ": " + name + " is or holds null");
    }
    return value;
  }

  private void add(int kind, long bits) {
    if (count == borrowed.length) {
      words = Arrays.copyOf(words, Math.multiplyExact(count, 4));
      borrowed = Arrays.copyOf(borrowed, count * 2);
    }
    words[2 * count] = kind;
    words[2 * count + 1] = bits;
    count++;
  }
}
