package rondel;

import static java.util.Objects.requireNonNull;

import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/**
 * Runs a {@link Body} as one compiled program. The body runs on every call, so it always sees the
 * host's current state, but only to record ops and so to pick a program from the cache. Any number
 * of threads may call it at once, each with its own scope.
 */
public final class Jit extends Handle implements AutoCloseable {
  /** The options of {@link Jit#of(Body, Consumer)}. */
  public static final class Options {
    private int maxCaptures;
    private boolean fullGraph;

    private Options() {}

    /** Sets how many programs to keep, the least recently used going first. Zero means 64. */
    public Options maxCaptures(int count) {
      maxCaptures = count;
      return this;
    }

    /** Makes reading a value in the body an error, instead of splitting the program. */
    public Options fullGraph(boolean required) {
      fullGraph = required;
      return this;
    }
  }

  /**
   * Counts of calls.
   *
   * @param captures calls that compiled a program
   * @param replays calls that found one
   * @param bodyRuns calls that ran the body
   */
  public record Stats(long captures, long replays, long bodyRuns) {}

  private final Body body;

  private Jit(long value, Body body) {
    super(value, null);
    this.body = body;
    handToCaller();
  }

  /** Returns a function that gives what body gives, compiled. */
  public static Jit of(Body body) {
    return of(body, options -> {});
  }

  /** Like {@link #of(Body)}, with options: {@code o -> o.fullGraph(true)}. */
  public static Jit of(Body body, Consumer<Options> options) {
    requireNonNull(body, "the body is null");
    Options set = Recorder.configured(new Options(), options);
    long[] struct = {3 * Long.BYTES, set.maxCaptures, set.fullGraph ? 1 : 0};
    return new Jit(Native.rd_jit_create(struct), body);
  }

  /** Like {@link #call(Scope, List)}. */
  public List<Tensor> call(Scope scope, Tensor... arguments) {
    return call(scope, arguments == null ? null : Arrays.asList(arguments));
  }

  /**
   * Runs the function and returns its results, which belong to the scope. Inside another capture,
   * the body becomes part of that one.
   */
  public List<Tensor> call(Scope scope, List<Tensor> arguments) {
    requireNonNull(scope, "the scope is null");
    List<Tensor> inputs = Tensor.checkedCopy(arguments, "argument");
    try {
      Native.rd_jit_begin(scope, this, Tensor.handles(inputs), inputs.size());
      List<Tensor> results =
          scope.record(() -> Tensor.checkedCopy(body.apply(scope, inputs), "result"));
      Native.rd_jit_end(scope, Tensor.handles(results), results.size());
      Reference.reachabilityFence(results);
      return results;
    } finally {
      Reference.reachabilityFence(inputs);
      Reference.reachabilityFence(this);
    }
  }

  /** Returns the counts so far. */
  public Stats stats() {
    return new Stats(
        stat(Native.RD_JIT_CAPTURES), stat(Native.RD_JIT_REPLAYS), stat(Native.RD_JIT_BODY_RUNS));
  }

  /** Frees the cached programs. Closing it again does nothing. */
  @Override
  public void close() {
    release();
  }

  private long stat(int stat) {
    long[] count = new long[1];
    Native.rd_jit_get_stat(this, stat, count);
    return count[0];
  }
}
