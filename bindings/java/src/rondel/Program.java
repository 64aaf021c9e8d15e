package rondel;

import static java.util.Objects.requireNonNull;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/**
 * Compiled tensor code with named inputs and outputs. Any number of threads may use it at once, and
 * one may close it meanwhile.
 */
public final class Program extends Handle implements AutoCloseable {
  /**
   * The bytes that a call uses.
   *
   * @param weights captured tensors, and what is prepared from them
   * @param arena intermediates, for each concurrent call
   * @param outputs the results
   */
  public record Memory(long weights, long arena, long outputs) {}

  private final List<Spec> inputs;
  private final List<Spec> outputs;
  private final int kernelCount;

  Program(long value, Scope scope) {
    super(value, null);
    handToCaller();
    inputs = specs(scope, Native.RD_PROGRAM_INPUTS);
    outputs = specs(scope, Native.RD_PROGRAM_OUTPUTS);
    kernelCount = count(scope, Native.RD_PROGRAM_KERNELS);
  }

  /**
   * Runs body once, on tensors that stand for the inputs, and compiles what it records. Other
   * tensors that the body reads or writes are read or written by each call of the program.
   */
  public static Program compile(Body body, Spec... inputs) {
    return compile(body, options -> {}, inputs);
  }

  /** Like {@link #compile(Body, Spec...)}, with options: {@code o -> o.outputNames("score")}. */
  public static Program compile(Body body, Consumer<CompileOptions> options, Spec... inputs) {
    requireNonNull(body, "the body is null");
    requireNonNull(inputs, "the specs are null");
    CompileOptions set = Recorder.configured(new CompileOptions(), options);
    try (Scope scope = new Scope()) {
      set.begin(scope);
      scope.record(
          () -> {
            List<Tensor> in = Arrays.stream(inputs).map(spec -> declare(scope, spec)).toList();
            set.declareOutputs(scope, Tensor.checkedCopy(body.apply(scope, in), "result"));
            return null;
          });
      return new Program(Native.rd_compile_end(scope), scope);
    }
  }

  /** Runs the program and returns new arrays, in the order of its outputs. */
  public Map<String, HostTensor> run(Map<String, HostTensor> inputs) {
    try (Staging staging = new Staging()) {
      NativeArrays in = lend(inputs, staging);
      NativeArrays out = sizeOutputs(in);
      Map<String, HostTensor> results =
          byName(i -> HostTensor.allocate(out.dtype(i), out.shape(i)));
      execute(in, out, List.copyOf(results.values()), staging);
      return results;
    }
  }

  /**
   * Runs the program into the caller's memory. Each must have its output's dtype and shape, and a
   * direct buffer must overlap no input and no other output.
   */
  public void runInto(Map<String, HostTensor> outputs, Map<String, HostTensor> inputs) {
    List<HostTensor> results = inOrder("output", this.outputs, outputs);
    try (Staging staging = new Staging()) {
      NativeArrays in = lend(inputs, staging);
      NativeArrays out = sizeOutputs(in);
      for (int i = 0; i < out.count; i++) {
        checkOutput(this.outputs.get(i), out.shape(i), results.get(i));
      }
      execute(in, out, results, staging);
    }
  }

  /** Like {@link #call(Scope, List)}. */
  public List<Tensor> call(Scope scope, Tensor... arguments) {
    return call(scope, arguments == null ? null : Arrays.asList(arguments));
  }

  /**
   * Runs the program on tensors, in the order of its inputs, and returns results that belong to the
   * scope. Inside a capture, the program becomes part of it.
   */
  public List<Tensor> call(Scope scope, List<Tensor> arguments) {
    requireNonNull(scope, "the scope is null");
    List<Tensor> in = Tensor.checkedCopy(arguments, "argument");
    try {
      Native.rd_program_call(scope, this, Tensor.handles(in), in.size());
    } finally {
      Reference.reachabilityFence(in);
    }
    return scope.results();
  }

  /** Describes the inputs, in order. */
  public List<Spec> inputs() {
    return inputs;
  }

  /** Describes the outputs, in order. */
  public List<Spec> outputs() {
    return outputs;
  }

  /** Returns how many kernels each call runs. */
  public int kernelCount() {
    return kernelCount;
  }

  /** Returns the shapes that inputs of these shapes give. It runs nothing. */
  public Map<String, long[]> outputShapes(Map<String, long[]> inputShapes) {
    return byName(sizeOutputs(describe(inputShapes))::shape);
  }

  /** Returns the bytes that a call on inputs of these shapes uses. It runs nothing. */
  public Memory memory(Map<String, long[]> inputShapes) {
    NativeArrays in = describe(inputShapes);
    long[] struct = {4 * Long.BYTES, 0, 0, 0};
    Native.rd_program_memory(this, in.words, in.count, struct);
    return new Memory(struct[1], struct[2], struct[3]);
  }

  /** Returns the program's graph. */
  public String text() {
    try (Scope scope = new Scope()) {
      return Native.rd_program_text(scope, this);
    }
  }

  /** Returns the assembly of the kernels. */
  public String code() {
    return assembly(null);
  }

  /** Returns the assembly of the kernels for a target that this machine need not be able to run. */
  public String code(String target) {
    return assembly(requireNonNull(target, "the target is null"));
  }

  /** Frees the program once the calls in progress finish. Closing it again does nothing. */
  @Override
  public void close() {
    release();
  }

  private static Tensor declare(Scope scope, Spec spec) {
    String name = requireNonNull(spec, "a spec is null").name().isEmpty() ? null : spec.name();
    return new Tensor(Native.rd_compile_input(scope, name, spec.toNative().words), scope);
  }

  private int count(Scope scope, int part) {
    long[] count = new long[1];
    Native.rd_program_count(scope, this, part, count);
    return (int) count[0];
  }

  private List<Spec> specs(Scope scope, int part) {
    Spec[] specs = new Spec[count(scope, part)];
    NativeArrays spec = new NativeArrays(1);
    for (int i = 0; i < specs.length; i++) {
      Native.rd_program_spec(scope, this, part, i, spec.words);
      specs[i] = Spec.from(Native.rd_program_name(scope, this, part, i), spec, null);
    }
    return List.of(specs);
  }

  private String assembly(String target) {
    try (Scope scope = new Scope()) {
      return Native.rd_program_code(scope, this, target);
    }
  }

  private NativeArrays describe(Map<String, long[]> inputShapes) {
    List<long[]> shapes = inOrder("input", inputs, inputShapes);
    NativeArrays in = new NativeArrays(shapes.size());
    for (int i = 0; i < in.count; i++) {
      Spec spec = inputs.get(i);
      HostTensor.byteCount(spec.dtype(), shapes.get(i)); // Refuses what C would take for a handle.
      in.describe(i, spec.dtype(), spec.device(), shapes.get(i));
    }
    return in;
  }

  private NativeArrays lend(Map<String, HostTensor> arguments, Staging staging) {
    List<HostTensor> hosts = inOrder("input", inputs, arguments);
    NativeArrays in = new NativeArrays(hosts.size());
    for (int i = 0; i < in.count; i++) {
      HostTensor host = hosts.get(i);
      in.set(i, host, inputs.get(i).device(), staging.forReading(host));
    }
    return in;
  }

  private NativeArrays sizeOutputs(NativeArrays in) {
    NativeArrays out = new NativeArrays(outputs.size());
    Native.rd_program_size_outputs(this, in.words, in.count, out.words, out.count);
    return out;
  }

  private void execute(NativeArrays in, NativeArrays out, List<HostTensor> hosts, Staging staging) {
    for (int i = 0; i < out.count; i++) {
      HostTensor host = hosts.get(i);
      out.set(i, host, outputs.get(i).device(), staging.forWriting(host));
    }
    Native.rd_program_run(this, in.words, in.count, out.words, out.count);
    for (int i = 0; i < out.count; i++) {
      hosts.get(i).copyFrom(out.address(i));
    }
  }

  private static void checkOutput(Spec spec, long[] shape, HostTensor host) {
    if (host.isReadOnly()) {
      throw new RondelException.Value("output \"" + spec.name() + "\" is a read-only buffer");
    }
    boolean sameDType = host.dtype() == spec.dtype();
    if (!sameDType || !Arrays.equals(host.shape(), shape)) {
      String message =
          "output \"%s\": expected %s%s, got %s"
              .formatted(spec.name(), spec.dtype(), Arrays.toString(shape), host);
      throw sameDType ? new RondelException.Value(message) : new RondelException.Type(message);
    }
  }

  private <V> Map<String, V> byName(IntFunction<V> forOutput) {
    Map<String, V> values = new LinkedHashMap<>();
    for (int i = 0; i < outputs.size(); i++) {
      values.put(outputs.get(i).name(), forOutput.apply(i));
    }
    return Collections.unmodifiableMap(values);
  }

  /** Returns the value for each spec. The values must have exactly the specs' names. */
  private static <V> List<V> inOrder(String role, List<Spec> specs, Map<String, V> values) {
    requireNonNull(values, () -> "the " + role + "s are null");
    List<V> ordered = new ArrayList<>(specs.size());
    for (Spec spec : specs) {
      V value = values.get(spec.name());
      if (value != null) {
        ordered.add(value);
      } else if (values.containsKey(spec.name())) {
        throw new NullPointerException(role + " \"" + spec.name() + "\" is null");
      }
    }
    if (ordered.size() != specs.size() || values.size() != specs.size()) {
      List<String> names = specs.stream().map(Spec::name).toList();
      throw new RondelException.Type(
          "expected the " + role + "s " + names + ", got " + values.keySet());
    }
    return ordered;
  }
}
