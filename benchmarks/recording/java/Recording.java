package benchmarks;

import java.util.Arrays;
import java.util.List;
import rondel.HostTensor;
import rondel.Jit;
import rondel.Scope;
import rondel.Tensor;

/** Measures what each op of a jitted body costs in Java. See docs/benchmarks.md. */
public final class Recording {
  private static final int SHORT_CHAIN = 83;
  private static final int LONG_CHAIN = 830;
  private static final int ROUNDS = 41;
  private static final int CALLS_PER_ROUND = 200;

  private Recording() {}

  public static void main(String[] arguments) {
    double[] shortTimes = new double[ROUNDS];
    double[] longTimes = new double[ROUNDS];
    double[] slopes = new double[ROUNDS];
    try (Jit shorter = chain(SHORT_CHAIN);
        Jit longer = chain(LONG_CHAIN)) {
      // The second pass overwrites the first, which warms up.
      for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        int round = turn % ROUNDS;
        shortTimes[round] = timeCalls(shorter, SHORT_CHAIN);
        longTimes[round] = timeCalls(longer, LONG_CHAIN);
        slopes[round] = (longTimes[round] - shortTimes[round]) / (LONG_CHAIN - SHORT_CHAIN);
      }
    }
    System.out.printf(
        "Java: %.0f ns an op; a call takes %.1f us with %d ops and %.1f us with %d%n",
        median(slopes), median(shortTimes) / 1e3, SHORT_CHAIN, median(longTimes) / 1e3, LONG_CHAIN);
  }

  private static Jit chain(int ops) {
    return Jit.of(
        (s, in) -> {
          Tensor sum = in.get(0);
          for (int i = 0; i < ops; i++) {
            sum = s.add(sum, in.get(1));
          }
          return List.of(sum);
        });
  }

  /** Returns the mean nanoseconds of a call, and checks the last one's result. */
  private static double timeCalls(Jit jit, int ops) {
    try (Scope scope = new Scope()) {
      Tensor zero = scope.fromHost(HostTensor.of(new float[] {0}));
      Tensor one = scope.fromHost(HostTensor.of(new float[] {1}));
      Tensor result = null;
      long start = System.nanoTime();
      for (int call = 0; call < CALLS_PER_ROUND; call++) {
        result = jit.call(scope, zero, one).get(0);
      }
      long elapsed = System.nanoTime() - start;
      float sum = scope.toHost(result).floats()[0];
      if (sum != ops) {
        throw new AssertionError(ops + " additions of 1 gave " + sum);
      }
      return (double) elapsed / CALLS_PER_ROUND;
    }
  }

  private static double median(double[] values) {
    return Arrays.stream(values).sorted().toArray()[values.length / 2];
  }
}
