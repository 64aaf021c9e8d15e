package rondel;

import static java.util.Objects.requireNonNull;

import java.util.List;

/** The options of {@link Program#compile(Body, java.util.function.Consumer, Spec...)}. */
public final class CompileOptions {
  private List<String> outputNames;
  private String target;
  private boolean interpret;

  CompileOptions() {}

  /** Names the body's results, which are otherwise output0, output1 and so on. */
  public CompileOptions outputNames(String... names) {
    for (String name : requireNonNull(names, "the output names are null")) {
      requireNonNull(name, "an output name is null");
    }
    outputNames = List.of(names);
    return this;
  }

  /** Compiles for "x86-64-v3" or "x86-64-v4", instead of the best that this CPU runs. */
  public CompileOptions target(String name) {
    target = requireNonNull(name, "the target is null");
    return this;
  }

  /** Runs the program on the slow reference interpreter. */
  public CompileOptions interpret(boolean enabled) {
    interpret = enabled;
    return this;
  }

  void begin(Scope scope) {
    try (Staging staging = new Staging()) {
      long targetAddress = target == null ? 0 : staging.text(target);
      long[] struct = {3 * Long.BYTES, targetAddress, interpret ? 1 : 0};
      Native.rd_compile_begin(scope, struct);
    }
  }

  void declareOutputs(Scope scope, List<Tensor> results) {
    if (outputNames != null && outputNames.size() != results.size()) {
      throw new RondelException.Value(
          "compile: " + outputNames.size() + " output names for " + results.size() + " results");
    }
    for (int i = 0; i < results.size(); i++) {
      Native.rd_compile_output(
          scope, outputNames == null ? null : outputNames.get(i), results.get(i));
    }
  }
}
