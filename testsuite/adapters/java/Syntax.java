package adapter;

import static java.util.stream.Collectors.joining;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import rondel.DType;
import rondel.Dim;
import rondel.HostTensor;
import rondel.Scope;
import rondel.Tensor;

/** Reads expressions, each a list, a word, a string or a long, and prints values. */
final class Syntax {
  record Word(String text) {}

  private Syntax() {}

  static Object parse(String text) {
    Deque<List<Object>> open = new ArrayDeque<>(List.of(new ArrayList<>()));
    for (int start = 0, end; start < text.length(); start = end) {
      end = start + 1;
      switch (text.charAt(start)) {
        case ' ' -> {}
        case '(' -> open.push(new ArrayList<>());
        case ')' -> {
          List<Object> form = open.pop();
          open.element().add(form);
        }
        case '"' -> {
          end = text.indexOf('"', end) + 1;
          open.element().add(text.substring(start + 1, end - 1));
        }
        default -> {
          while (end < text.length() && " ()".indexOf(text.charAt(end)) < 0) {
            end++;
          }
          String token = text.substring(start, end);
          open.element().add(token.matches("-?[0-9]+") ? Long.valueOf(token) : new Word(token));
        }
      }
    }
    return open.element().get(0);
  }

  static String show(Scope scope, Object value) {
    if (value == null) {
      return "none";
    } else if (value instanceof Long || value instanceof Boolean) {
      return value.toString();
    } else if (value instanceof String || value instanceof Dim) {
      return "\"" + value + "\"";
    } else if (value instanceof Double number) {
      return "(float " + Double.doubleToRawLongBits(number) + ")";
    } else if (value instanceof DType) {
      return "(dtype " + value + ")";
    } else if (value instanceof Tensor tensor) {
      return show(scope, scope.toHost(tensor));
    } else if (value instanceof HostTensor array) {
      return HostArrays.show(array);
    }
    return list(value).stream()
        .map(item -> " " + show(scope, item))
        .collect(joining("", "(list", ")"));
  }

  static String word(Object expression) {
    return ((Word) expression).text();
  }

  static List<?> list(Object value) {
    return (List<?>) value;
  }

  static List<?> from(int start, List<?> items) {
    return items.subList(start, items.size());
  }

  static <T> List<T> each(Class<T> type, List<?> items) {
    return items.stream().map(type::cast).toList();
  }
}
