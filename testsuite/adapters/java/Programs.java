package adapter;

import static adapter.Syntax.each;
import static adapter.Syntax.from;
import static adapter.Syntax.list;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import rondel.Body;
import rondel.CompileOptions;
import rondel.DType;
import rondel.Device;
import rondel.Dim;
import rondel.HostTensor;
import rondel.Nested;
import rondel.OnnxOptions;
import rondel.Profile;
import rondel.Program;
import rondel.Scalar;
import rondel.Scope;
import rondel.Spec;
import rondel.Tensor;

/** The forms that make, run and describe programs. */
final class Programs {
  private Programs() {}

  static Object apply(Scope scope, String name, List<?> values) {
    Object first = values.get(0);
    return switch (name) {
      case "writable" -> ((Spec) first).writable();
      case "scalar-input" ->
          withDefault(
              Spec.scalar((String) first, (DType) values.get(1)).on((Device) values.get(2)),
              values.get(3));
      case "dim-input" -> withDefault(Spec.dim((String) first, (Dim) values.get(1)), values.get(2));
      case "compile" -> Adapter.own(compile(values));
      case "load-onnx" -> Adapter.own(loadOnnx(values));
      case "load" -> Adapter.own(load(values));
      default -> use(scope, name, (Program) first, from(1, values));
    };
  }

  private static Object use(Scope scope, String name, Program program, List<?> values) {
    switch (name) {
      case "save" ->
          program.save(Path.of((String) values.get(0)), from(1, values).toArray(String[]::new));
      case "run-into" -> {
        Map<String, HostTensor> inputs = byPlace(program.inputs(), list(values.get(1)));
        byName(Object.class, values.get(2)).forEach((key, value) -> inputs.put(key, host(value)));
        program.runInto(byPlace(program.outputs(), list(values.get(0))), inputs);
      }
      case "replace-weights" -> program.replaceWeights(byName(HostTensor.class, values.get(0)));
      case "close" -> program.close();
      case "seed-program" -> program.manualSeed((Long) values.get(0));
      case "free-intermediates" -> program.freeIntermediates();
      default -> {
        return ask(scope, name, program, values);
      }
    }
    return null;
  }

  private static Object ask(Scope scope, String name, Program program, List<?> values) {
    return switch (name) {
      case "specialize" -> Adapter.own(program.specialize(byPlace(program.inputs(), values)));
      case "run" -> List.copyOf(program.run(byPlace(program.inputs(), values)).values());
      case "send" -> Adapter.own(sent(program));
      case "invoke" ->
          tagged(program.invoke(scope, list(values.get(0)), byName(Object.class, values.get(1))));
      case "names" ->
          Map.of("inputs", program.inputs(), "outputs", program.outputs(), "weights", program.weights())
              .get((String) values.get(0))
              .stream()
              .map(Spec::name)
              .toList();
      case "kernel-count" -> (long) program.kernelCount();
      case "batches" -> program.batches().stream().map(Integer::longValue).toList();
      case "target" -> program.target();
      case "memory" -> {
        Program.Memory memory = program.memoryFor(byName(Long.class, values.get(0)));
        yield List.of(memory.weights(), memory.arena(), memory.outputs());
      }
      case "output-shapes" ->
          program.outputShapesFor(byName(Long.class, values.get(0))).values().stream()
              .map(shape -> Arrays.stream(shape).boxed().toList())
              .toList();
      case "profile" ->
          figures(program.profile(byPlace(program.inputs(), from(1, values)), integer(values, 0)));
      case "draw-graph" -> bytes(program.drawGraph());
      case "draw-memory" -> bytes(program.drawMemory(byName(Long.class, values.get(0))));
      default -> throw new IllegalArgumentException("no form " + name);
    };
  }

  private static Spec withDefault(Spec spec, Object value) {
    if (value instanceof Boolean flag) {
      return spec.withDefault(Scalar.of(flag));
    } else if (value instanceof Long number) {
      return spec.withDefault(number);
    }
    return value == null ? spec : spec.withDefault((Double) value);
  }

  private static Program compile(List<?> values) {
    Consumer<CompileOptions> configure =
        options -> {
          options.interpret((Boolean) values.get(1));
          if (values.get(2) instanceof String target) {
            options.target(target);
          }
          for (String name : each(String.class, list(values.get(3)))) {
            options.switches(CompileOptions.Switch.valueOf(name.toUpperCase(Locale.ROOT)));
          }
          byName(Tensor.class, values.get(4)).forEach(options::weightName);
        };
    Body body = (Body) values.get(0);
    Object nest = values.get(5);
    Spec[] specs = from(6, values).toArray(Spec[]::new);
    return nest == null
        ? Program.compile(body, configure, specs)
        : Program.compileNested((s, in) -> untagged(nest, body.apply(s, in)), configure, specs);
  }

  private static Program loadOnnx(List<?> values) {
    Consumer<OnnxOptions> configure =
        options -> {
          for (Object item : list(values.get(1))) {
            List<?> dim = list(item);
            options.dim((String) dim.get(0), (Long) dim.get(1), (Long) dim.get(2));
          }
          options.device((Device) values.get(2)).threads(integer(values, 3));
          options.maxConcurrency(integer(values, 4)).memoryLimit((Long) values.get(5));
          if (values.get(6) instanceof String target) {
            options.maxTarget(target);
          }
        };
    return values.get(0) instanceof String path
        ? Program.loadOnnx(Path.of(path), configure)
        : Program.loadOnnx(((HostTensor) values.get(0)).bytes(), configure);
  }

  private static Program load(List<?> values) {
    return Program.load(
        Path.of((String) values.get(0)),
        options -> {
          options.device((Device) values.get(1)).threads(integer(values, 2));
          options.maxConcurrency(integer(values, 3)).memoryLimit((Long) values.get(4));
          options.copyWeights((Boolean) values.get(6)).freshSeed((Boolean) values.get(7));
          if (values.get(5) instanceof String target) {
            options.maxTarget(target);
          }
        });
  }

  private static Program sent(Program program) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(program);
      out.flush();
      return (Program) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    } catch (IOException | ClassNotFoundException error) {
      throw Adapter.unchecked(error);
    }
  }

  /** Turns a nest of the protocol into Java's own values, and {@link #tagged} does the reverse. */
  private static Object untagged(Object nest, List<Tensor> results) {
    if (!(nest instanceof List<?> list)) {
      return nest;
    }
    List<Object> items = from(1, list).stream().map(item -> untagged(item, results)).toList();
    Map<Object, Object> pairs = new LinkedHashMap<>();
    for (int i = 0; i + 1 < items.size(); i += 2) {
      pairs.put(items.get(i), items.get(i + 1));
    }
    return switch ((String) list.get(0)) {
      case "result" -> results.get(integer(items, 0));
      case "tuple" -> new Nested.Tuple(items);
      case "list" -> items;
      default -> pairs;
    };
  }

  private static Object tagged(Object result) {
    List<Object> items = new ArrayList<>();
    if (result instanceof Nested.Tuple tuple) {
      items.add("tuple");
      items.addAll(tuple.items());
    } else if (result instanceof List<?> list) {
      items.add("list");
      items.addAll(list);
    } else if (result instanceof Map<?, ?> map) {
      items.add("map");
      map.forEach((key, item) -> items.addAll(Arrays.asList(key, item)));
    } else {
      return result;
    }
    return items.stream().map(Programs::tagged).toList();
  }

  private static List<Object> figures(Profile profile) {
    List<Object> steps = new ArrayList<>();
    for (Profile.Step step : profile.steps()) {
      steps.add(
          List.of(
              bytes(step.label()),
              step.device().toString(),
              step.time().toNanos(),
              step.ops(),
              step.bytesMoved(),
              step.bytesLive()));
    }
    return List.of(
        steps,
        profile.call().toNanos(),
        (long) profile.runs(),
        bytes(profile.table()),
        bytes(profile.trace()));
  }

  private static <T> Map<String, T> byName(Class<T> type, Object pairs) {
    Map<String, T> values = new LinkedHashMap<>();
    for (Object pair : list(pairs)) {
      values.put((String) list(pair).get(0), type.cast(list(pair).get(1)));
    }
    return values;
  }

  /** Gives values the names of their specs, as Java runs a program only by name. */
  private static Map<String, HostTensor> byPlace(List<Spec> specs, List<?> values) {
    Map<String, HostTensor> named = new LinkedHashMap<>();
    for (int i = 0; i < values.size(); i++) {
      if (values.get(i) != null) {
        named.put(i < specs.size() ? specs.get(i).name() : "extra" + i, host(values.get(i)));
      }
    }
    return named;
  }

  private static HostTensor host(Object value) {
    if (value instanceof Boolean flag) {
      return HostTensor.number(flag);
    } else if (value instanceof Long number) {
      return HostTensor.number(number);
    }
    return value instanceof Double number ? HostTensor.number(number) : (HostTensor) value;
  }

  private static int integer(List<?> values, int index) {
    return Math.toIntExact((Long) values.get(index));
  }

  private static HostTensor bytes(String text) {
    byte[] bytes = text.getBytes(UTF_8);
    return HostTensor.of(bytes, bytes.length).as(DType.UINT8);
  }
}
