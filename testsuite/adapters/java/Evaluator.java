package adapter;

import static adapter.Syntax.each;
import static adapter.Syntax.from;
import static adapter.Syntax.list;
import static adapter.Syntax.word;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import rondel.Body;
import rondel.Counter;
import rondel.DType;
import rondel.Dim;
import rondel.HostTensor;
import rondel.Index;
import rondel.Jit;
import rondel.Scope;
import rondel.Tensor;

/** One frame of variables, which evaluates the forms of host code. */
final class Evaluator {
  private final Scope scope;
  private final Evaluator parent;
  private final Map<String, Object> variables = new HashMap<>();

  Evaluator(Scope scope, Evaluator parent) {
    this.scope = scope;
    this.parent = parent;
  }

  Object eval(Object expression) {
    if (expression instanceof List<?> form) {
      return special(word(form.get(0)), from(1, form));
    }
    if (!(expression instanceof Syntax.Word word)) {
      return expression;
    }
    return switch (word.text()) {
      case "none" -> null;
      case "true" -> true;
      case "false" -> false;
      case "ellipsis" -> Index.ELLIPSIS;
      default -> holder(word.text()).variables.get(word.text());
    };
  }

  /** Returns the nearest frame that has the name, or null. */
  private Evaluator holder(String name) {
    return variables.containsKey(name) ? this : parent == null ? null : parent.holder(name);
  }

  private void set(String name, Object value) {
    Evaluator holder = holder(name);
    (holder == null ? this : holder).variables.put(name, value);
  }

  /** Evaluates the forms that take some operands as written. */
  private Object special(String name, List<?> operands) {
    switch (name) {
      case "set" -> set(word(operands.get(0)), eval(operands.get(1)));
      case "repeat" -> {
        for (long i = 0, count = (Long) eval(operands.get(1)); i < count; i++) {
          set(word(operands.get(0)), i);
          eval(operands.get(2));
        }
      }
      case "observe" -> {
        String value = Syntax.show(scope, eval(operands.get(1)));
        Adapter.OUTPUT.println("value " + operands.get(0) + " " + value);
      }
      case "attempt" -> {
        try {
          eval(operands.get(1));
          Adapter.OUTPUT.println("ok " + operands.get(0));
        } catch (RuntimeException error) {
          Adapter.OUTPUT.println("error " + operands.get(0) + " " + Adapter.report(error));
        }
      }
      default -> {
        return specialValue(name, operands);
      }
    }
    return null;
  }

  private Object specialValue(String name, List<?> operands) {
    return switch (name) {
      case "dtype" -> constant(DType.class, operands.get(0));
      case "array" ->
          HostArrays.parse(
              constant(DType.class, operands.get(0)),
              list(operands.get(1)),
              (String) operands.get(2));
      case "if" -> eval(operands.get((Boolean) eval(operands.get(0)) ? 1 : 2));
      case "arithmetic" ->
          arithmetic(word(operands.get(0)), eval(operands.get(1)), eval(operands.get(2)));
      case "function" -> closure(list(operands.get(0)), operands.get(1));
      case "op" -> OpCall.call(scope, word(operands.get(0)), from(1, operands), this::eval);
      case "stat" -> Library.stat((Jit) eval(operands.get(0)), word(operands.get(1)));
      case "warnings" -> Library.lines(Adapter.WARNINGS.toString());
      case "counter" -> constant(Counter.class, operands.get(0)).value();
      default -> {
        List<Object> values = new ArrayList<>();
        for (Object operand : operands) {
          values.add(eval(operand));
        }
        yield plain(name, values);
      }
    };
  }

  /** Applies the forms whose operands are all evaluated. */
  private Object plain(String name, List<?> values) {
    return switch (name) {
      case "float" -> Double.longBitsToDouble((Long) values.get(0));
      case "uint" -> new Unsigned((Long) values.get(0));
      case "list" -> values;
      case "choice" -> values.get(0);
      case "do" -> values.isEmpty() ? null : values.get(values.size() - 1);
      case "item" -> list(values.get(0)).get(Math.toIntExact((Long) values.get(1)));
      case "throw" -> throw new Adapter.HostException();
      case "threads" -> {
        threads((Long) values.get(0), each(Body.class, from(1, values)));
        yield null;
      }
      case "scribble" -> {
        HostArrays.scribble((HostTensor) values.get(0));
        yield null;
      }
      default -> Library.apply(scope, name, values);
    };
  }

  /** An integer that is too large for a long. */
  record Unsigned(long bits) {}

  private static <E extends Enum<E>> E constant(Class<E> type, Object name) {
    return Enum.valueOf(type, word(name).toUpperCase(Locale.ROOT));
  }

  private Body closure(List<?> parameters, Object body) {
    return (inner, inputs) -> {
      Evaluator frame = new Evaluator(inner, this);
      for (int i = 0; i < parameters.size(); i++) {
        frame.variables.put(word(parameters.get(i)), inputs.get(i));
      }
      return frame.eval(body) instanceof List<?> results ? each(Tensor.class, results) : List.of();
    };
  }

  private static void threads(long stackBytes, List<Body> functions) {
    Executor newThread = task -> new Thread(null, task, "case", stackBytes).start();
    List<CompletableFuture<Throwable>> outcomes = new ArrayList<>();
    for (Body function : functions) {
      Runnable task =
          () -> {
            try (Scope own = new Scope()) {
              function.apply(own, List.of());
            }
          };
      outcomes.add(CompletableFuture.runAsync(task, newThread).handle((none, error) -> error));
    }
    for (Throwable error : outcomes.stream().map(CompletableFuture::join).toList()) {
      if (error != null) {
        throw Adapter.unchecked(error.getCause());
      }
    }
  }

  private Object arithmetic(String op, Object a, Object b) {
    if (a instanceof Dim || b instanceof Dim) {
      return Library.dimArithmetic(scope, op, a, b);
    }
    if (a instanceof Long x && b instanceof Long y) {
      return switch (op) {
        case "add" -> x + y;
        case "subtract" -> x - y;
        case "multiply" -> x * y;
        case "floor_divide" -> x / y;
        case "remainder" -> x % y;
        case "equal" -> x.equals(y);
        case "less" -> x < y;
        default -> throw new IllegalArgumentException(op);
      };
    }
    double x = ((Number) a).doubleValue();
    double y = ((Number) b).doubleValue();
    return switch (op) {
      case "add" -> x + y;
      case "subtract" -> x - y;
      case "multiply" -> x * y;
      case "equal" -> x == y;
      case "less" -> x < y;
      default -> throw new IllegalArgumentException(op);
    };
  }
}
