package adapter;

import static adapter.Syntax.list;
import static adapter.Syntax.word;
import static java.util.stream.Collectors.groupingBy;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import rondel.Dim;
import rondel.Index;
import rondel.Ops;
import rondel.Scalar;
import rondel.Scope;
import rondel.Shape;

/** Calls the typed method of an op, which it finds by reflection. */
final class OpCall {
  private static final Map<String, List<Method>> OVERLOADS =
      Arrays.stream(Ops.class.getMethods()).collect(groupingBy(Method::getName));

  private static final Pattern WORD_BREAK = Pattern.compile("_(.)");

  private OpCall() {}

  static Object call(Scope scope, String op, List<?> arguments, UnaryOperator<Object> eval) {
    List<Method> overloads = OVERLOADS.get(camelCase(op));
    int required = overloads.stream().mapToInt(Method::getParameterCount).min().orElseThrow();
    List<Object> values = new ArrayList<>();
    Map<String, Object> options = new LinkedHashMap<>();
    for (Object item : arguments) {
      List<?> argument = list(item);
      Object value = eval.apply(argument.get(1));
      if (values.size() < required) {
        values.add(value);
      } else if (argument.size() == 2) {
        options.put(word(argument.get(0)), value);
      }
    }
    if (!options.isEmpty()) {
      Consumer<Object> configure = set -> options.forEach((name, v) -> set(scope, set, name, v));
      values.add(configure);
    }
    Object result = invokeBest(scope, overloads, scope, values);
    if (result instanceof Record) {
      Stream<RecordComponent> fields = Arrays.stream(result.getClass().getRecordComponents());
      return fields.map(field -> invoke(field.getAccessor(), result)).toList();
    }
    return result;
  }

  /** None is the default of a parameter that has no setter for it. */
  private static void set(Scope scope, Object options, String parameter, Object value) {
    String name = camelCase(value == null ? "no_" + parameter : parameter);
    List<Method> setters =
        Arrays.stream(options.getClass().getMethods())
            .filter(method -> method.getName().equals(name))
            .toList();
    if (value != null) {
      invokeBest(scope, setters, options, List.of(value));
    } else if (!setters.isEmpty()) {
      invoke(setters.get(0), options);
    }
  }

  /** Calls the overload that a programmer with these values would reach. */
  private static Object invokeBest(Scope scope, List<Method> all, Object target, List<?> values) {
    Method method =
        all.stream()
            .filter(overload -> overload.getParameterCount() == values.size())
            .max(Comparator.comparingInt(overload -> fit(overload, values)))
            .orElseThrow();
    Class<?>[] types = method.getParameterTypes();
    Object[] converted = new Object[types.length];
    Arrays.setAll(converted, i -> convert(scope, types[i], values.get(i)));
    return invoke(method, target, converted);
  }

  /** Counts the primitive parameters, or is negative if one does not suit its value. */
  private static int fit(Method overload, List<?> values) {
    Class<?>[] types = overload.getParameterTypes();
    return IntStream.range(0, types.length)
        .filter(i -> types[i].isPrimitive())
        .map(i -> suits(types[i], values.get(i)) ? 1 : -types.length)
        .sum();
  }

  private static boolean suits(Class<?> primitive, Object value) {
    if (value instanceof Long) {
      return primitive == long.class || primitive == int.class;
    }
    return value instanceof Double ? primitive == double.class : primitive == boolean.class;
  }

  private static Object convert(Scope scope, Class<?> type, Object value) {
    if (type == long.class) {
      return integer(scope, value);
    } else if (type == int.class) {
      return Math.toIntExact(integer(scope, value));
    } else if (type == int[].class) {
      return flatten(value).mapToInt(item -> Math.toIntExact(integer(scope, item))).toArray();
    } else if (type == Shape.class) {
      return Shape.of(flatten(value).toArray());
    } else if (type == Index.class) {
      return Index.of(list(value).stream().map(i -> i == null ? Index.NEW_AXIS : i).toArray());
    }
    return type.isAssignableFrom(Scalar.class) ? operand(value) : value;
  }

  private static Object operand(Object value) {
    if (value instanceof Boolean flag) {
      return Scalar.of(flag);
    } else if (value instanceof Long number) {
      return Scalar.of(number);
    } else if (value instanceof Double number) {
      return Scalar.of(number);
    }
    return value instanceof Evaluator.Unsigned large ? Scalar.ofUnsigned(large.bits()) : value;
  }

  private static long integer(Scope scope, Object value) {
    return value instanceof Dim dim ? scope.dimValue(dim) : (Long) value;
  }

  private static Stream<Object> flatten(Object value) {
    return value instanceof List<?> items
        ? items.stream().flatMap(OpCall::flatten)
        : Stream.of(value);
  }

  private static Object invoke(Method method, Object target, Object... arguments) {
    try {
      return method.invoke(target, arguments);
    } catch (InvocationTargetException thrown) {
      throw Adapter.unchecked(thrown.getCause());
    } catch (IllegalAccessException error) {
      throw Adapter.unchecked(error);
    }
  }

  private static String camelCase(String name) {
    return WORD_BREAK.matcher(name).replaceAll(match -> match.group(1).toUpperCase(Locale.ROOT));
  }
}
