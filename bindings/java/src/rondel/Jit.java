package rondel;

import static java.util.Objects.requireNonNull;

import java.lang.ref.Reference;
import java.util.ArrayList;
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
    private final List<DynamicAxis> dynamic = new ArrayList<>();

    private Options() {}

    /**
     * Sets how many programs to keep, the least recently used going first. Zero means 64. The first
     * time that one is dropped, a warning to the {@link System.Logger} "rondel" names what varies.
     */
    public Options maxCaptures(int count) {
      maxCaptures = count;
      return this;
    }

    /** Makes reading a value in the body an error, instead of splitting the program. */
    public Options fullGraph(boolean required) {
      fullGraph = required;
      return this;
    }

    /**
     * Lets the size of an axis change with no new capture. The body sees it as a bound {@link Dim},
     * and the sizes of the results are plain numbers again.
     *
     * @param argument counted from 0
     * @param axis negative axes count from the end
     * @param name of the dim; axes that always have the same size should share one
     */
    public Options dynamic(int argument, int axis, String name) {
      dynamic.add(new DynamicAxis(argument, axis, requireNonNull(name, "the name is null")));
      return this;
    }
  }

  private record DynamicAxis(int argument, int axis, String name) {
    Tensor view(Scope scope, List<Tensor> arguments) {
      if (argument < 0 || argument >= arguments.size()) {
        throw new RondelException.Value(
            "jit: the dynamic axis \"%s\" is of argument %d, but the call has %d"
                .formatted(name, argument, arguments.size()));
      }
      long given = arguments.get(argument).value;
      return new Tensor(Native.rd_jit_dynamic_axis(scope, given, axis, name), scope);
    }
  }

  /**
   * Counts of calls.
   *
   * @param captures calls that compiled a program
   * @param replays calls that found one
   * @param bodyRuns calls that ran the body
   * @param graphBreaks reads of a value in the body
   * @param evictions programs dropped to stay within {@link Options#maxCaptures}
   */
  public record Stats(
      long captures, long replays, long bodyRuns, long graphBreaks, long evictions) {}

  private final Body body;
  private final List<DynamicAxis> dynamic;
  private volatile boolean warned;

  private Jit(long value, Body body, List<DynamicAxis> dynamic) {
    super(value, null);
    this.body = body;
    this.dynamic = List.copyOf(dynamic);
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
    return new Jit(Native.rd_jit_create(struct), body, set.dynamic);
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
      List<Tensor> results = scope.record(() -> runBody(scope, inputs));
      Native.rd_jit_end(scope, Tensor.handles(results), results.size());
      Reference.reachabilityFence(results);
      warnOnce(scope);
      return results;
    } finally {
      Reference.reachabilityFence(inputs);
      Reference.reachabilityFence(this);
    }
  }

  /** Returns the counts so far. */
  public Stats stats() {
    return new Stats(
        stat(Native.RD_JIT_CAPTURES),
        stat(Native.RD_JIT_REPLAYS),
        stat(Native.RD_JIT_BODY_RUNS),
        stat(Native.RD_JIT_GRAPH_BREAKS),
        stat(Native.RD_JIT_EVICTIONS));
  }

  /** Returns lines that say why the function captured again, and where it broke the graph. */
  public String explain() {
    try (Scope scope = new Scope()) {
      return Native.rd_jit_explain(scope, this);
    }
  }

  /**
   * Returns the last call as a program, which the caller should close. It takes the tensors that
   * the call read and that are not weights, and returns the values that it computed, results first.
   * It writes nothing.
   */
  public Program program() {
    try (Scope scope = new Scope()) {
      return new Program(Native.rd_jit_program(scope, this), scope);
    }
  }

  /** Frees the cached programs. Closing it again does nothing. */
  @Override
  public void close() {
    release();
  }

  /** Gives the body views with the dynamic axes in place of the arguments. */
  private List<Tensor> runBody(Scope scope, List<Tensor> arguments) {
    if (dynamic.isEmpty()) {
      return Tensor.checkedCopy(body.apply(scope, arguments), "result");
    }
    List<Tensor> views = new ArrayList<>(arguments);
    for (DynamicAxis axis : dynamic) {
      Tensor view = axis.view(scope, views);
      views.set(axis.argument, view);
    }
    // An argument that is returned comes back as itself.
    return Tensor.checkedCopy(body.apply(scope, List.copyOf(views)), "result").stream()
        .map(result -> views.contains(result) ? arguments.get(views.indexOf(result)) : result)
        .toList();
  }

  private void warnOnce(Scope scope) {
    String warning = warned ? null : Native.rd_jit_take_warning(scope, this);
    if (warning != null) {
      warned = true;
      System.getLogger("rondel")
          .log(System.Logger.Level.WARNING, warning + " (called at " + Caller.place() + ")");
    }
  }

  private long stat(int stat) {
    long[] count = new long[1];
    Native.rd_jit_get_stat(this, stat, count);
    return count[0];
  }
}
