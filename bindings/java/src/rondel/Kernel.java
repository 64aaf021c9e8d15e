package rondel;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * Declares the grid and the memory of the kernel whose body is being recorded. The methods for
 * memory return references: tensors that {@link Ops#getitem} loads from and {@link Ops#setitem}
 * stores to. Names are for messages, and may be empty.
 */
public final class Kernel {
  /** Stands in the shape of a {@link #block} for a size of 1 whose axis the block drops. */
  public static final int DROPPED = -1;

  private static final Tensor NO_TENSOR = new Tensor(0, null);

  private final Scope scope;
  private int axes;

  private Kernel(Scope scope) {
    this.scope = scope;
  }

  /**
   * Records the body, which then runs at each step of its grid, and returns the outputs in the order
   * of their declarations. The body uses the scope's ops, and {@link Control}. The tensors that it
   * declares must be made beforehand, and those that it makes die when it returns.
   */
  public static List<Tensor> run(Scope scope, String name, Consumer<Kernel> body) {
    return run(scope, name, null, body);
  }

  /** Like {@link #run(Scope, String, Consumer)}, under the checker unless check is null. */
  public static List<Tensor> run(Scope scope, String name, Check check, Consumer<Kernel> body) {
    requireNonNull(scope, "the scope is null");
    requireNonNull(body, "the body is null");
    Native.rd_kernel_begin(scope, named(name), check == null ? null : check.toNative());
    scope.inKernel = true;
    try {
      scope.record(
          () -> {
            body.accept(new Kernel(scope));
            return null;
          });
    } finally {
      scope.inKernel = false;
    }
    Native.rd_kernel_end(scope);
    return scope.results();
  }

  /** Adds an axis to the grid, and returns the step's index along it. Steps run in row-major order. */
  public Tensor axis(long size) {
    return axis(Scalar.of(size));
  }

  /** Like {@link #axis(long)}, with a dim or a tensor of one integer as its size. */
  public Tensor axis(Operand size) {
    return addAxis(size, false);
  }

  /** Like {@link #axis(long)}, but its steps may run in any order, or at once. */
  public Tensor parallelAxis(long size) {
    return parallelAxis(Scalar.of(size));
  }

  /** Like {@link #parallelAxis(long)}, with a dim or a tensor of one integer as its size. */
  public Tensor parallelAxis(Operand size) {
    return addAxis(size, true);
  }

  /** Returns a reference to x. A store to it is an error. */
  public Tensor input(String name, Tensor x) {
    return new Tensor(Native.rd_kernel_input(scope, named(name), present(x), 0), scope);
  }

  /** Returns a reference to x, whose stores reach x when the kernel ends. */
  public Tensor writableInput(String name, Tensor x) {
    return new Tensor(Native.rd_kernel_input(scope, named(name), present(x), 1), scope);
  }

  /** Returns a reference to the next result, which starts uninitialised. */
  public Tensor output(Spec spec) {
    return aliasedOutput(spec, NO_TENSOR);
  }

  /**
   * Like {@link #output}, but it starts as a copy of initial, whose memory it takes if nothing needs
   * the old values.
   */
  public Tensor aliasedOutput(Spec spec, Tensor initial) {
    long[] memory = memory(spec);
    return new Tensor(Native.rd_kernel_output(scope, spec.name(), memory, present(initial)), scope);
  }

  /**
   * Returns a reference to uninitialised memory that lasts from step to step. Each combination of
   * the parallel axes' indices has its own.
   */
  public Tensor scratch(Spec spec) {
    long[] memory = memory(spec);
    return new Tensor(Native.rd_kernel_scratch(scope, spec.name(), memory), scope);
  }

  /** Returns a semaphore for {@link Ops#startCopy} and {@link Ops#waitCopy}. It lasts as scratch does. */
  public Tensor semaphore(String name) {
    return semaphores(name, Shape.of());
  }

  /** Returns an array of semaphores, which is indexed to pick one. */
  public Tensor semaphores(String name, Shape shape) {
    long[] memory = memory(Spec.of(DType.INT32, shape));
    return new Tensor(Native.rd_kernel_semaphores(scope, named(name), memory), scope);
  }

  /**
   * Is {@link Ops#blockOf} with an index whose items are tensors, integers or dims. The index counts
   * blocks, and a size may be {@link #DROPPED}.
   */
  public Tensor block(Tensor whole, Shape shape, Object... index) {
    List<Tensor> parts = new ArrayList<>();
    for (Object part : requireNonNull(index, "the block's index is null")) {
      parts.add(part instanceof Tensor x ? x : scope.asTensor(Shape.of(part).get(0), Device.CPU));
    }
    return scope.blockOf(whole, shape, parts);
  }

  /** Returns the slice of size elements from start, for indexing a reference. */
  public Slice slice(Tensor start, long size) {
    return Slice.ALL.from(start).to(scope.add(start, size));
  }

  private Tensor addAxis(Operand size, boolean isParallel) {
    if (requireNonNull(size, "the size is null") instanceof Tensor given) {
      Native.rd_kernel_axis(scope, Dim.of(0), given, isParallel ? 1 : 0);
    } else {
      Object steps = size instanceof Words.Constant number ? number.boxed() : size;
      Native.rd_kernel_axis(scope, Shape.of(steps).get(0), NO_TENSOR, isParallel ? 1 : 0);
    }
    return scope.programId(axes++);
  }

  private static long[] memory(Spec spec) {
    return requireNonNull(spec, "the spec is null").toNative().words;
  }

  private static String named(String name) {
    return requireNonNull(name, "the name is null");
  }

  private static Tensor present(Tensor x) {
    return requireNonNull(x, "the tensor is null");
  }
}
