package adapter;

import static adapter.Syntax.list;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import rondel.Body;
import rondel.Check;
import rondel.Dim;
import rondel.Finding;
import rondel.Kernel;
import rondel.Operand;
import rondel.RondelException;
import rondel.Scope;
import rondel.Shape;
import rondel.Spec;
import rondel.Tensor;

/** The forms for users' kernels and their checker. */
final class Kernels {
  private Kernels() {}

  static List<Tensor> run(Scope scope, List<?> values) {
    Check check = values.get(2) == null ? null : check(list(values.get(2)));
    return Kernel.run(scope, (String) values.get(0), check, kernel -> record(scope, kernel, values));
  }

  static Object finding(Scope scope, Body function) {
    try {
      function.apply(scope, List.of());
      return null;
    } catch (RondelException.KernelCheck error) {
      Finding found = error.finding();
      List<?> accesses =
          found.accesses().stream().map(side -> List.of(lower(side.kind()), side.step())).toList();
      return List.of(
          lower(found.kind()), found.kernel(), found.reference(), found.element(), accesses);
    }
  }

  private static void record(Scope scope, Kernel kernel, List<?> values) {
    List<Tensor> step = new ArrayList<>();
    for (List<?> axis : rows(values.get(3))) {
      Operand size = axis.get(0) instanceof Long number ? Dim.of(number) : (Operand) axis.get(0);
      step.add((Boolean) axis.get(1) ? kernel.parallelAxis(size) : kernel.axis(size));
    }
    List<Tensor> refs = new ArrayList<>();
    List<List<?>> inputs = rows(values.get(4));
    for (List<?> input : inputs) {
      String name = (String) input.get(0);
      Tensor x = (Tensor) input.get(1);
      Tensor whole = (Boolean) input.get(3) ? kernel.writableInput(name, x) : kernel.input(name, x);
      refs.add(block(scope, kernel, whole, input.get(2), step));
    }
    for (List<?> output : rows(values.get(5))) {
      Spec spec = (Spec) output.get(0);
      Tensor whole =
          output.get(2) instanceof Long alias
              ? kernel.aliasedOutput(spec, (Tensor) inputs.get(alias.intValue()).get(1))
              : kernel.output(spec);
      refs.add(block(scope, kernel, whole, output.get(1), step));
    }
    for (List<?> item : rows(values.get(6))) {
      Spec spec = (Spec) item.get(0);
      refs.add(
          (Boolean) item.get(1) ? kernel.semaphores(spec.name(), spec.shape()) : kernel.scratch(spec));
    }
    ((Body) values.get(1)).apply(scope, refs);
  }

  private static Tensor block(
      Scope scope, Kernel kernel, Tensor whole, Object block, List<Tensor> step) {
    if (block == null) {
      return whole;
    }
    List<Tensor> index = ((Body) list(block).get(1)).apply(scope, step);
    return kernel.block(whole, Shape.of(list(list(block).get(0)).toArray()), index.toArray());
  }

  private static Check check(List<?> fields) {
    return Check.DEFAULT
        .withRaces((Boolean) fields.get(0))
        .withCopies(Check.Copies.valueOf(upper(fields.get(1))))
        .withUninitialized(Check.Uninitialized.valueOf(upper(fields.get(2))))
        .withSkipFloatingPoint((Boolean) fields.get(3))
        .withSeed((Long) fields.get(4));
  }

  private static List<List<?>> rows(Object items) {
    return list(items).stream().<List<?>>map(Syntax::list).toList();
  }

  private static String upper(Object name) {
    return ((String) name).toUpperCase(Locale.ROOT);
  }

  private static String lower(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }
}
