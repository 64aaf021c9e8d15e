package adapter;

import static adapter.Syntax.each;
import static adapter.Syntax.from;
import static adapter.Syntax.list;

import java.nio.file.Path;
import java.util.List;
import java.util.TreeMap;
import java.util.function.Consumer;
import rondel.Body;
import rondel.DLPack;
import rondel.DType;
import rondel.Device;
import rondel.Dim;
import rondel.HostTensor;
import rondel.Jit;
import rondel.Program;
import rondel.Rondel;
import rondel.Scope;
import rondel.Shape;
import rondel.Slice;
import rondel.Spec;
import rondel.Tensor;

/** The forms that stand for a call of Rondel's. */
final class Library {
  private Library() {}

  static Object apply(Scope scope, String name, List<?> values) {
    Object first = values.isEmpty() ? null : values.get(0);
    return switch (name) {
      case "slice" -> slice(first, values.get(1), values.get(2));
      case "device" -> Device.of((String) first);
      case "spec" ->
          Spec.of((String) first, (DType) values.get(1), Shape.of(list(values.get(2)).toArray()))
              .on((Device) values.get(3));
      case "tensor" -> scope.fromHost((HostTensor) first, (Device) values.get(1));
      case "number" -> HostArrays.number(scope.toHost((Tensor) first));
      case "shape" -> scope.shape((Tensor) first).dims().stream().map(d -> size(scope, d)).toList();
      case "dtype-of" -> scope.dtype((Tensor) first);
      case "device-of" -> scope.device((Tensor) first).toString();
      case "same" -> first == values.get(1);
      case "keep" -> Adapter.own(scope.keep((Tensor) first));
      case "dim" -> Dim.symbol((String) first, (Long) values.get(1), (Long) values.get(2));
      case "bind" -> scope.bind((Dim) first, (Long) values.get(1));
      case "load-safetensors" ->
          new TreeMap<>(scope.loadSafetensors(Path.of((String) first)))
              .entrySet().stream().map(e -> List.of(e.getKey(), e.getValue())).toList();
      case "dlpack-export" -> Adapter.own(scope.toDLPack((Tensor) first));
      case "dlpack-import" -> scope.fromDLPack((DLPack) first);
      case "dlpack-address" -> ((DLPack) first).dataAddress();
      case "dlpack-read-only" -> ((DLPack) first).isReadOnly();
      case "jit" ->
          jit((Body) first, (Boolean) values.get(1), (Long) values.get(2), from(3, values));
      case "explain" -> lines(((Jit) first).explain());
      case "program-of" -> Adapter.own(((Jit) first).program());
      case "call" -> call(scope, first, each(Tensor.class, from(1, values)));
      case "seed" -> {
        scope.manualSeed(first instanceof Evaluator.Unsigned large ? large.bits() : (Long) first);
        yield null;
      }
      case "set-threads" -> {
        Rondel.setThreads(Math.toIntExact((Long) first));
        yield null;
      }
      default -> Regions.apply(scope, name, values);
    };
  }

  static List<String> lines(String text) {
    return text.replace('"', '\'').lines().toList();
  }

  static long stat(Jit jit, String name) {
    return switch (name) {
      case "captures" -> jit.stats().captures();
      case "replays" -> jit.stats().replays();
      case "body_runs" -> jit.stats().bodyRuns();
      case "graph_breaks" -> jit.stats().graphBreaks();
      case "evictions" -> jit.stats().evictions();
      default -> throw new IllegalArgumentException(name);
    };
  }

  static Object dimArithmetic(Scope scope, String op, Object a, Object b) {
    return size(
        scope,
        switch (op) {
          case "add" -> scope.dimAdd(dim(a), dim(b));
          case "subtract" -> scope.dimSubtract(dim(a), dim(b));
          case "multiply" -> scope.dimMultiply(dim(a), dim(b));
          case "floor_divide" -> scope.dimFloorDivide(dim(a), dim(b));
          case "remainder" -> scope.dimRemainder(dim(a), dim(b));
          default -> throw new IllegalArgumentException(op);
        });
  }

  private static Dim dim(Object size) {
    return size instanceof Long number ? Dim.of(number) : (Dim) size;
  }

  private static Object size(Scope scope, Dim dim) {
    return dim.isNumber() ? scope.dimValue(dim) : dim;
  }

  private static Slice slice(Object start, Object stop, Object step) {
    Slice slice = Slice.ALL;
    if (start instanceof Tensor tensor) {
      slice = slice.from(tensor);
    } else if (start != null) {
      slice = start instanceof Long number ? slice.from(number) : slice.from((Dim) start);
    }
    if (stop instanceof Tensor tensor) {
      slice = slice.to(tensor);
    } else if (stop != null) {
      slice = stop instanceof Long number ? slice.to(number) : slice.to((Dim) stop);
    }
    if (step != null) {
      slice = step instanceof Long number ? slice.by(number) : slice.by((Dim) step);
    }
    return slice;
  }

  private static Jit jit(Body body, boolean fullGraph, long maxCaptures, List<?> dynamic) {
    Consumer<Jit.Options> configure =
        options -> {
          options.fullGraph(fullGraph).maxCaptures(Math.toIntExact(maxCaptures));
          for (List<?> axis : dynamic.stream().map(Syntax::list).toList()) {
            options.dynamic(
                Math.toIntExact((Long) axis.get(0)),
                Math.toIntExact((Long) axis.get(1)),
                (String) axis.get(2));
          }
        };
    return Adapter.own(Jit.of(body, configure));
  }

  private static List<Tensor> call(Scope scope, Object callee, List<Tensor> inputs) {
    if (callee instanceof Jit jit) {
      return jit.call(scope, inputs);
    } else if (callee instanceof Program program) {
      return program.call(scope, inputs);
    }
    return ((Body) callee).apply(scope, inputs);
  }
}
