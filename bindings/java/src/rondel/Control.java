package rondel;

import static java.util.Objects.requireNonNull;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ObjLongConsumer;

/**
 * Branches, loops and vmap. Each records its bodies as a region of the graph, so they cannot read a
 * value. They may read and write any tensor, and what they make dies when they return.
 */
public final class Control {
  /** Says whether a loop goes on. */
  @FunctionalInterface
  public interface Test {
    /** Returns one bool. */
    Tensor apply(Scope scope, List<Tensor> state);
  }

  /** One trip of a {@link #forLoop}. */
  @FunctionalInterface
  public interface Step {
    /** Returns the next state. */
    List<Tensor> apply(Tensor i, List<Tensor> state);
  }

  /** Stands among the axes of {@link #vmap} for an argument that every example gets whole. */
  public static final int SHARED = Integer.MIN_VALUE;

  private Control() {}

  /**
   * Returns what ifTrue gives for the operands if the predicate holds, and else what ifFalse does.
   * Both are called once, and only the one that is taken runs. Their results must agree in dtype,
   * shape and device.
   */
  public static List<Tensor> cond(
      Scope scope, Tensor predicate, Body ifTrue, Body ifFalse, Tensor... operands) {
    requireNonNull(scope, "the scope is null");
    requireNonNull(ifTrue, "the true branch is null");
    requireNonNull(ifFalse, "the false branch is null");
    List<Tensor> in = Tensor.checkedCopy(operands, "operand");
    Native.rd_cond_begin(scope, present(predicate));
    List<Tensor> results =
        scope.record(
            () -> {
              pass(run(scope, ifTrue, in), (all, count) -> Native.rd_cond_else(scope, all, count));
              return run(scope, ifFalse, in);
            });
    pass(results, (all, count) -> Native.rd_cond_end(scope, all, count));
    return scope.results();
  }

  /**
   * Replaces the state with what body gives for as long as test holds, and returns the last one. The
   * state keeps its dtypes, shapes and devices. The body gets copies of it, which it may write in
   * place. The body is called once, and the test twice.
   */
  public static List<Tensor> whileLoop(Scope scope, Test test, Body body, Tensor... state) {
    record Trip(Tensor goesOn, List<Tensor> next) {}
    requireNonNull(scope, "the scope is null");
    requireNonNull(test, "the test is null");
    requireNonNull(body, "the body is null");
    List<Tensor> first = Tensor.checkedCopy(state, "state tensor");
    Tensor enters = present(test.apply(scope, first));
    pass(first, (all, count) -> Native.rd_while_begin(scope, enters, all, count));
    Trip trip =
        scope.record(
            () -> {
              List<Tensor> next = run(scope, body, scope.results());
              // If their number is wrong, the end has the error.
              boolean fits = next.size() == first.size();
              return new Trip(fits ? present(test.apply(scope, next)) : enters, next);
            });
    pass(trip.next, (all, count) -> Native.rd_while_end(scope, trip.goesOn, all, count));
    return scope.results();
  }

  /** Does what {@code if (predicate) body.run()} would, for the body's writes. */
  public static void when(Scope scope, Tensor predicate, Runnable body) {
    requireNonNull(body, "the body is null");
    Body ifTrue =
        (same, none) -> {
          body.run();
          return none;
        };
    cond(scope, predicate, ifTrue, (same, none) -> none);
  }

  /** Like {@link #forLoop(Scope, Operand, Operand, Step, Tensor...)}. */
  public static List<Tensor> forLoop(
      Scope scope, long lower, long upper, Step body, Tensor... state) {
    return forLoop(scope, Scalar.of(lower), Scalar.of(upper), body, state);
  }

  /**
   * Replaces the state with what body gives for each i from lower up to upper, and returns the last
   * one. It is a {@link #whileLoop}, so the body is called once, with a tensor as i.
   */
  public static List<Tensor> forLoop(
      Scope scope, Operand lower, Operand upper, Step body, Tensor... state) {
    requireNonNull(scope, "the scope is null");
    requireNonNull(lower, "the lower bound is null");
    requireNonNull(upper, "the upper bound is null");
    requireNonNull(body, "the body is null");
    List<Tensor> first = new ArrayList<>(Tensor.checkedCopy(state, "state tensor"));
    Tensor model = upper instanceof Tensor bound ? bound : first.isEmpty() ? null : first.get(0);
    first.add(0, scope.asTensor(lower, model == null ? Device.CPU : scope.device(model)));
    Body trip =
        (same, all) -> {
          // First, as the body may write to its copy of i.
          List<Tensor> next = new ArrayList<>(List.of(scope.add(all.get(0), 1)));
          next.addAll(
              Tensor.checkedCopy(body.apply(all.get(0), all.subList(1, all.size())), "result"));
          return next;
        };
    Test test = (same, all) -> scope.less(all.get(0), upper);
    List<Tensor> last = whileLoop(scope, test, trip, first.toArray(Tensor[]::new));
    return last.subList(1, last.size());
  }

  /** Like {@link #vmap(Body, int[], int[])}, along the first axis of each tensor. */
  public static Body vmap(Body body) {
    return vmap(body, null, null);
  }

  /**
   * Turns a body for one example into one that does what a loop over many would, its writes and
   * random draws included.
   *
   * @param inAxes for each argument, the axis along which its examples lie, or {@link #SHARED}
   * @param outAxes for each result, the axis along which its examples are stacked
   */
  public static Body vmap(Body body, int[] inAxes, int[] outAxes) {
    requireNonNull(body, "the body is null");
    return (scope, arguments) -> {
      List<Tensor> in = Tensor.checkedCopy(arguments, "argument");
      int[] mapped = axes(inAxes, in.size(), "arguments");
      Native.rd_vmap_begin(requireNonNull(scope, "the scope is null"));
      scope.record(
          () -> {
            List<Tensor> examples = new ArrayList<>(in);
            for (int i = 0; i < mapped.length; i++) {
              if (mapped[i] != SHARED) {
                examples.set(i, new Tensor(Native.rd_vmap_input(scope, in.get(i), mapped[i]), scope));
              }
            }
            List<Tensor> results = run(scope, body, List.copyOf(examples));
            int[] stacked = axes(outAxes, results.size(), "results");
            for (int i = 0; i < stacked.length; i++) {
              Native.rd_vmap_output(scope, results.get(i), stacked[i]);
            }
            return null;
          });
      Native.rd_vmap_end(scope);
      return scope.results();
    };
  }

  /** Gives a native call the handles of tensors, which stay reachable until it returns. */
  static void pass(List<Tensor> tensors, ObjLongConsumer<long[]> call) {
    try {
      call.accept(Tensor.handles(tensors), tensors.size());
    } finally {
      Reference.reachabilityFence(tensors);
    }
  }

  private static List<Tensor> run(Scope scope, Body body, List<Tensor> inputs) {
    return Tensor.checkedCopy(body.apply(scope, inputs), "result");
  }

  private static int[] axes(int[] given, int count, String role) {
    if (given != null && given.length != count) {
      throw new RondelException.Value("vmap: " + given.length + " axes for " + count + " " + role);
    }
    return given == null ? new int[count] : given;
  }

  private static Tensor present(Tensor predicate) {
    return requireNonNull(predicate, "the predicate is null");
  }
}
