package rondel;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The values of symbolic dims as C takes them, with one name on each line. */
record DimValues(String names, long[] values) {
  static DimValues of(Map<String, ? extends Number> dims) {
    List<String> names = new ArrayList<>(requireNonNull(dims, "the dims are null").keySet());
    long[] values = new long[names.size()];
    for (int i = 0; i < values.length; i++) {
      String name = checkedName(names.get(i));
      Number value = dims.get(name);
      if (!Words.isInteger(value)) {
        throw new RondelException.Type("dim \"" + name + "\": expected an integer, got " + value);
      }
      values[i] = value.longValue();
    }
    return new DimValues(String.join("\n", names), values);
  }

  static String checkedName(String name) {
    if (requireNonNull(name, "a dim's name is null").indexOf('\n') >= 0) {
      throw new RondelException.Value("the dim's name \"" + name + "\" holds a line break");
    }
    return name;
  }

  int count() {
    return values.length;
  }
}
