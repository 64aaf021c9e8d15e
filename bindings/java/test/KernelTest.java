package test;

import static test.Checks.fails;
import static test.Checks.same;

import java.util.List;
import java.util.function.Consumer;
import rondel.Body;
import rondel.Check;
import rondel.Control;
import rondel.DType;
import rondel.Finding;
import rondel.HostTensor;
import rondel.Index;
import rondel.Jit;
import rondel.Kernel;
import rondel.RondelException;
import rondel.Scalar;
import rondel.Scope;
import rondel.Shape;
import rondel.Spec;
import rondel.Tensor;

/** What Java adds to users' kernels. Each public method is a test, which gets a scope. */
public final class KernelTest {
  private String start;
  private String load;

  public static void main(String[] arguments) throws ReflectiveOperationException {
    Checks.runAll(new KernelTest());
  }

  public void theManualsExample(Scope s) {
    Tensor x = s.astype(s.arange(10), DType.FLOAT32);
    List<Tensor> out = Kernel.run(s, "add", k -> {
      Tensor i = k.parallelAxis(3);
      Tensor in = k.block(k.input("x", x), Shape.of(4), i);
      Tensor sum = k.block(k.output(Spec.of(DType.FLOAT32, Shape.of(10))), Shape.of(4), i);
      s.assign(sum, s.add(in, in));
    });
    same(s.toHost(out.get(0)).floats(), new float[] {0, 2, 4, 6, 8, 10, 12, 14, 16, 18});
  }

  public void aFindingNamesBothLines(Scope scope) {
    Body early = (s, in) -> Kernel.run(s, "early", Check.DEFAULT, k -> readEarly(s, k, in.get(0)));
    Tensor x = scope.arange(4);
    try (Jit jitted = Jit.of(early)) {
      Runnable[] calls = {() -> early.apply(scope, List.of(x)), () -> jitted.call(scope, x)};
      for (Runnable call : calls) {
        Finding found = findingOf(call);
        List<Finding.Access> accesses =
            List.of(
                new Finding.Access(Finding.AccessKind.COPY_WRITE, List.of(1L), start),
                new Finding.Access(Finding.AccessKind.READ, List.of(1L), load));
        same(found, new Finding(Finding.Kind.RACE, "early", "pufferß", List.of(2L), accesses));
      }
    }
  }

  public void aLoopSumsMovingSlices(Scope s) {
    Tensor x = s.reshape(s.arange(12), Shape.of(2, 6));
    Consumer<Kernel> body =
        k -> {
          Tensor row = k.block(k.input("", x), Shape.of(Kernel.DROPPED, 6), 1, 0);
          Control.Step add =
              (i, total) ->
                  List.of(s.add(total.get(0), s.getitem(row, Index.of(k.slice(s.multiply(i, 2), 2)))));
          Tensor total = Control.forLoop(s, 1, 3, add, s.full(Shape.of(2), 0)).get(0);
          s.assign(k.output(Spec.of(DType.INT64, Shape.of(2))), total);
        };
    same(s.toHost(Kernel.run(s, "", body).get(0)).longs(), new long[] {18, 20});
  }

  public void mistakesLeaveTheScopeWorking(Scope s) {
    Tensor x = s.fromHost(HostTensor.of(new float[] {1, 2}, 2));
    fails(NullPointerException.class, "body", () -> Kernel.run(s, "", null));
    fails(NullPointerException.class, "tensor", () -> Kernel.run(s, "", k -> k.input("x", null)));
    fails(NullPointerException.class, "spec", () -> Kernel.run(s, "", k -> k.scratch(null)));
    fails(NullPointerException.class, "copies", () -> Check.DEFAULT.withCopies(null));
    fails(RondelException.Type.class, "size", () -> Kernel.run(s, "", k -> k.axis(Scalar.of(1.5))));
    fails(
        RondelException.Value.class,
        "before the kernel",
        () -> Kernel.run(s, "", k -> k.input("x", s.add(x, 1))));
    Kernel[] stale = new Kernel[1];
    Kernel.run(s, "", k -> stale[0] = k);
    fails(RondelException.Jit.class, "kernel", () -> stale[0].input("x", x));
    same(s.toHost(s.add(x, x)).floats(), new float[] {2, 4});
  }

  private void readEarly(Scope s, Kernel k, Tensor x) {
    Tensor i = k.axis(2);
    Tensor done = k.semaphore("done");
    Tensor buffer = k.scratch(Spec.of("pufferß", DType.INT64, Shape.of(4)));
    Tensor result = k.output(Spec.of(DType.INT64, Shape.of()));
    start = nextLine();
    s.startCopy(k.input("x", x), buffer, done);
    Control.when(
        s,
        s.equal(i, 1),
        () -> {
          load = nextLine();
          s.assign(result, s.getitem(buffer, Index.of(2)));
        });
    s.waitCopy(done);
  }

  private static String nextLine() {
    return "KernelTest.java:" + (new Throwable().getStackTrace()[1].getLineNumber() + 1);
  }

  private static Finding findingOf(Runnable call) {
    try {
      call.run();
    } catch (RondelException.KernelCheck error) {
      return error.finding();
    }
    throw new AssertionError("want a finding, but nothing was thrown");
  }
}
