package adapter;

import static adapter.Syntax.each;
import static adapter.Syntax.from;
import static adapter.Syntax.list;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Timer;
import java.util.TimerTask;
import rondel.Body;
import rondel.Canceller;
import rondel.Control;
import rondel.CustomOps;
import rondel.HostTensor;
import rondel.Program;
import rondel.Scope;
import rondel.Tensor;

/** The forms for branches, loops, vmap, custom ops, cancelling and the text of programs. */
final class Regions {
  private Regions() {}

  static Object apply(Scope scope, String name, List<?> values) {
    Object first = values.isEmpty() ? null : values.get(0);
    Object second = values.size() > 1 ? values.get(1) : null;
    return switch (name) {
      case "cond" ->
          Control.cond(
              scope, (Tensor) first, (Body) second, (Body) values.get(2), tensors(3, values));
      case "while" ->
          Control.whileLoop(
              scope,
              (s, state) -> ((Body) first).apply(s, state).get(0),
              (Body) second,
              tensors(2, values));
      case "vmap" ->
          Control.vmap((Body) first, axes(second), axes(values.get(2)))
              .apply(scope, List.of(tensors(3, values)));
      case "kernel" -> Kernels.run(scope, values);
      case "finding" -> Kernels.finding(scope, (Body) first);
      case "reparse" ->
          Adapter.own(
              Program.parse(((Program) first).text(), ((Program) first).weightTensors(scope)));
      case "same-text" -> ((Program) first).text().equals(((Program) second).text());
      case "parse" -> parse(Path.of((String) first), list(second));
      case "mappings" -> mappings();
      case "collect" -> {
        System.gc();
        yield null;
      }
      case "load-op", "call-op", "check-ops", "until", "run-until" -> {
        perform(scope, name, values);
        yield null;
      }
      default -> Programs.apply(scope, name, values);
    };
  }

  private static void perform(Scope scope, String name, List<?> values) {
    Object first = values.get(0);
    switch (name) {
      case "load-op" -> {
        List<String> texts = each(String.class, values);
        CustomOps.load(texts.get(0), texts.get(1), Path.of(texts.get(2)), texts.get(3));
      }
      case "call-op" -> CustomOps.call(scope, (String) first, tensors(1, values));
      case "check-ops" -> CustomOps.setChecking((Boolean) first);
      case "until" -> until(scope, (Long) first, (Boolean) values.get(1), (Body) values.get(2));
      default ->
          runUntil((Long) first, (Program) values.get(1), each(HostTensor.class, from(2, values)));
    }
  }

  private static long mappings() {
    try {
      return Files.readAllLines(Path.of("/proc/self/maps")).size();
    } catch (IOException error) {
      throw Adapter.unchecked(error);
    }
  }

  private static Tensor[] tensors(int first, List<?> values) {
    return from(first, values).toArray(Tensor[]::new);
  }

  private static int[] axes(Object given) {
    return given == null
        ? null
        : list(given).stream()
            .mapToInt(axis -> axis == null ? Control.SHARED : Math.toIntExact((Long) axis))
            .toArray();
  }

  private static void until(Scope scope, long milliseconds, boolean cancels, Body function) {
    Canceller canceller =
        Adapter.own(cancels ? new Canceller() : Canceller.after(Duration.ofMillis(milliseconds)));
    Timer timer = new Timer(true);
    if (cancels) {
      timer.schedule(
          new TimerTask() {
            @Override
            public void run() {
              canceller.cancel();
            }
          },
          milliseconds);
    }
    scope.setCanceller(canceller);
    try {
      function.apply(scope, List.of());
    } finally {
      timer.cancel();
      scope.setCanceller(null);
    }
  }

  private static void runUntil(long milliseconds, Program program, List<HostTensor> arrays) {
    Map<String, HostTensor> inputs = new HashMap<>();
    for (HostTensor array : arrays) {
      inputs.put(program.inputs().get(inputs.size()).name(), array);
    }
    try (Canceller canceller = Canceller.after(Duration.ofMillis(milliseconds))) {
      program.run(inputs, canceller);
    }
  }

  private static Program parse(Path path, List<?> pairs) {
    Map<String, Tensor> weights = new HashMap<>();
    for (Object pair : pairs) {
      weights.put((String) list(pair).get(0), (Tensor) list(pair).get(1));
    }
    try {
      return Adapter.own(Program.parse(Files.readString(path), weights));
    } catch (IOException error) {
      throw Adapter.unchecked(error);
    }
  }
}
