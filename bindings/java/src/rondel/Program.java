package rondel;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Compiled tensor code with named inputs and outputs. Any number of threads may use it at once, and
 * one may close it meanwhile.
 *
 * <p>Its serial form holds what {@link #save} writes, with the current weights and state, and its
 * load options. That includes native code, which deserializing runs: a filter for streams that are
 * not trusted must reject {@code rondel.*}.
 */
@SuppressWarnings("serial") // SerialProgram takes its place.
public final class Program extends Handle implements AutoCloseable, Serializable {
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
  private final boolean specializes;
  private final Room room;

  Program(long value, Scope scope) {
    super(value, null);
    handToCaller();
    inputs = specs(scope, Native.RD_PROGRAM_INPUTS, (spec, i) -> asInput(scope, spec, i));
    outputs = specs(scope, Native.RD_PROGRAM_OUTPUTS, (spec, i) -> spec);
    long[] answer = new long[1];
    Native.rd_program_specializes(this, answer);
    specializes = answer[0] != 0;
    kernelCount = specializes ? 0 : count(scope, Native.RD_PROGRAM_KERNELS);
    long[] places = new long[1];
    Native.rd_program_concurrency(this, places);
    room = new Room(places[0]);
  }

  static Program adopt(long handle) {
    try (Scope scope = new Scope()) {
      return new Program(handle, scope);
    }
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
    CompileOptions set = Recorder.configured(new CompileOptions(), options);
    return record(
        set,
        inputs,
        (scope, in) -> {
          List<Tensor> results = Tensor.checkedCopy(body.apply(scope, in), "result");
          set.declareOutputs(scope, results, Collections.nCopies(results.size(), null));
        });
  }

  /**
   * Like {@link #compile(Body, Spec...)}. The program remembers the structure of the body's result,
   * even in a file. An output inside a map is named by the way to it, such as "scores.0".
   */
  public static Program compileNested(Nested.Body body, Spec... inputs) {
    return compileNested(body, options -> {}, inputs);
  }

  /** Like {@link #compileNested(Nested.Body, Spec...)}, with options. */
  public static Program compileNested(
      Nested.Body body, Consumer<CompileOptions> options, Spec... inputs) {
    requireNonNull(body, "the body is null");
    CompileOptions set = Recorder.configured(new CompileOptions(), options);
    return record(set, inputs, (scope, in) -> Flattener.declare(scope, body.apply(scope, in), set));
  }

  /**
   * Compiles what {@link #text} gives, or a text typed in that form. The program captures those of
   * the weights that the text names. A fault in the text is reported with its line and column.
   */
  public static Program parse(String text, Map<String, Tensor> weights) {
    List<String> names = new ArrayList<>(requireNonNull(weights, "the weights are null").keySet());
    List<Tensor> tensors = Tensor.checkedCopy(names.stream().map(weights::get).toList(), "weight");
    String lines = String.join("\n", names);
    long[] options = {Long.BYTES};
    try (Scope scope = new Scope()) {
      long[] handles = Tensor.handles(tensors);
      return new Program(
          Native.rd_program_parse(scope, text, lines, handles, handles.length, options), scope);
    } finally {
      Reference.reachabilityFence(tensors);
    }
  }

  /**
   * Checks a saved file and makes a program of it. A file holds native code, so trust it as you
   * would a shared library. While the program lives, its file may be deleted or saved over, but not
   * changed in place.
   */
  public static Program load(Path path) {
    return load(path, options -> {});
  }

  /** Like {@link #load(Path)}, with options: {@code o -> o.threads(2)}. */
  public static Program load(Path path, Consumer<LoadOptions> options) {
    String file = fileOf(path);
    LoadOptions set = Recorder.configured(new LoadOptions(), options);
    return adopt(set.open(struct -> Native.rd_program_load(file, struct)));
  }

  /** Like {@link #load(Path, Consumer)}, from the bytes of such a file, such as a jar's resource. */
  public static Program loadBytes(byte[] file, Consumer<LoadOptions> options) {
    HostTensor bytes = HostTensor.of(file, requireNonNull(file, "the bytes are null").length);
    LoadOptions set = Recorder.configured(new LoadOptions(), options);
    try (Staging staging = new Staging()) {
      long address = staging.forReading(bytes);
      return adopt(set.open(struct -> Native.rd_program_from_bytes(address, file.length, struct)));
    }
  }

  /**
   * Compiles an ONNX model, whose dynamic axes become symbolic dims. The file holds no code and needs
   * no trust, and its external data must lie in its folder. A model with operators that Rondel lacks
   * throws one {@link RondelException.Unsupported} that lists them all.
   */
  public static Program loadOnnx(Path path) {
    return loadOnnx(path, options -> {});
  }

  /** Like {@link #loadOnnx(Path)}, with options: {@code o -> o.dim("sequence", 1, 512)}. */
  public static Program loadOnnx(Path path, Consumer<OnnxOptions> options) {
    return adopt(Recorder.configured(new OnnxOptions(), options).load(fileOf(path)));
  }

  /** Like {@link #loadOnnx(Path)}, from the bytes of a model that has no external data. */
  public static Program loadOnnx(byte[] model) {
    return loadOnnx(model, options -> {});
  }

  /** Like {@link #loadOnnx(byte[])}, with options. */
  public static Program loadOnnx(byte[] model, Consumer<OnnxOptions> options) {
    return adopt(Recorder.configured(new OnnxOptions(), options).load(model));
  }

  /**
   * Returns whether the values of an input decide a shape, so that the model is compiled for each
   * such value that it meets. What needs one graph, such as {@link #save} or the shape of one of the
   * {@link #outputs}, then throws {@link RondelException.Unsupported}.
   */
  public boolean specializes() {
    return specializes;
  }

  /**
   * Returns the ordinary program that would serve a call with these inputs, which the caller closes.
   * It does not take the inputs whose values it has built in.
   */
  public Program specialize(Map<String, HostTensor> inputs) {
    try (Staging staging = new Staging()) {
      NativeArrays in = lend(inputsInOrder(inputs), staging);
      return adopt(Native.rd_program_specialize(this, in.words, in.count));
    }
  }

  /**
   * Writes the program, with its weights and its current state, replacing any file in one step.
   *
   * @param targets such as "x86-64-v3" or "sm_90". With none, it holds code for both CPU levels, and
   *     for the GPU of a program whose tensors are on one
   */
  public void save(Path path, String... targets) {
    for (String target : requireNonNull(targets, "the targets are null")) {
      requireNonNull(target, "a target is null");
    }
    try (Scope scope = new Scope()) {
      String names = targets.length == 0 ? null : String.join(",", targets);
      Native.rd_program_save(scope, this, fileOf(path), names);
    }
  }

  /**
   * Runs the program and returns new arrays, in the order of its outputs. A scalar or a dim is a
   * {@link HostTensor#number}, and may be left out if it has a default. The memory of a writable
   * input is updated.
   */
  public Map<String, HostTensor> run(Map<String, HostTensor> inputs) {
    return run(inputs, null);
  }

  /** Like {@link #run(Map)}, until the canceller stops it. Null means none. */
  public Map<String, HostTensor> run(Map<String, HostTensor> inputs, Canceller canceller) {
    return byName(runOnce(null, inputsInOrder(inputs), canceller)::get);
  }

  /**
   * Runs the program into the caller's memory. Each must have its output's dtype and shape, and a
   * direct buffer must overlap no input and no other output.
   */
  public void runInto(Map<String, HostTensor> outputs, Map<String, HostTensor> inputs) {
    runInto(outputs, inputs, null);
  }

  /** Like {@link #runInto(Map, Map)}, until the canceller stops it. Null means none. */
  public void runInto(
      Map<String, HostTensor> outputs, Map<String, HostTensor> inputs, Canceller canceller) {
    runOnce(inOrder("output", this.outputs, outputs), inputsInOrder(inputs), canceller);
  }

  /** Resolves the names and checks the shapes of a {@link #runInto(Map, Map)} once, for many runs. */
  public PreparedCall prepare(Map<String, HostTensor> outputs, Map<String, HostTensor> inputs) {
    List<HostTensor> written = inOrder("output", this.outputs, outputs);
    return new PreparedCall(new HostCall(this, written, inputsInOrder(inputs)), room);
  }

  /** Arranges the outputs of a run as the body's result was. */
  public Object nest(Map<String, HostTensor> results) {
    try (Scope scope = new Scope()) {
      return Nested.build(scope, this, inOrder("output", outputs, results));
    }
  }

  /** Like {@link #invoke(Scope, List, Map)}, with no argument by name. */
  public Object invoke(Scope scope, List<?> positional) {
    return invoke(scope, positional, Map.of());
  }

  /**
   * Like {@link #call(Scope, List)}, but takes numbers too, and returns what the body did, {@link
   * Nested} in the same way. An input that is left out or null takes its default.
   */
  public Object invoke(Scope scope, List<?> positional, Map<String, ?> named) {
    requireNonNull(scope, "the scope is null");
    List<Object> ordered = new ArrayList<>(requireNonNull(positional, "the arguments are null"));
    for (Map.Entry<String, ?> entry : requireNonNull(named, "the names are null").entrySet()) {
      int index = find(Native.RD_PROGRAM_INPUTS, entry.getKey());
      ordered.addAll(Collections.nCopies(Math.max(index + 1 - ordered.size(), 0), null));
      if (ordered.set(index, entry.getValue()) != null) {
        throw new RondelException.Type(
            "got the input \"" + entry.getKey() + "\" twice: by position and by name");
      }
    }
    scope.words.begin("invoke");
    for (int i = 0; i < ordered.size(); i++) {
      String name = i < inputs.size() ? "input \"" + inputs.get(i).name() + "\"" : "argument " + i;
      scope.words.putArgument(name, ordered.get(i));
    }
    scope.inTurn(
        room,
        () -> scope.words.pass((words, n) -> Native.rd_program_call_words(scope, this, words, n)));
    return Nested.build(scope, this, scope.results());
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
      scope.inTurn(room, () -> Native.rd_program_call(scope, this, Tensor.handles(in), in.size()));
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

  /** Returns how many kernels each call runs, or 0 if the program {@link #specializes}. */
  public int kernelCount() {
    return kernelCount;
  }

  /** Returns how many steps each of a call's submissions to a device has. */
  public List<Integer> batches() {
    try (Scope scope = new Scope()) {
      return IntStream.range(0, count(scope, Native.RD_PROGRAM_BATCHES))
          .mapToObj(i -> (int) attribute(scope, Native.RD_ATTRIBUTE_BATCH_STEPS, i))
          .toList();
    }
  }

  /** Returns what the code was made for, such as "x86-64-v4" or "sm_90"; or "interpreter". */
  public String target() {
    try (Scope scope = new Scope()) {
      return Native.rd_program_target(scope, this);
    }
  }

  /** Describes the tensors that the program captured. Those that calls write are writable. */
  public List<Spec> weights() {
    try (Scope scope = new Scope()) {
      return specs(
          scope,
          Native.RD_PROGRAM_WEIGHTS,
          (spec, i) ->
              attribute(scope, Native.RD_ATTRIBUTE_WEIGHT_IS_STATE, i) != 0 ? spec.writable() : spec);
    }
  }

  /** Returns the captured tensors, which belong to the scope, by name. Calls see writes to them. */
  public Map<String, Tensor> weightTensors(Scope scope) {
    Native.rd_program_weights(requireNonNull(scope, "the scope is null"), this);
    return scope.namedResults();
  }

  /**
   * Copies new values into the weights with these names, all at once: each call sees either all the
   * old values or all the new. Dtypes and shapes stay, and nothing is compiled.
   */
  public void replaceWeights(Map<String, HostTensor> weights) {
    List<String> names = new ArrayList<>(requireNonNull(weights, "the weights are null").keySet());
    long[] indices = new long[names.size()];
    NativeArrays arrays = new NativeArrays(names.size());
    try (Staging staging = new Staging()) {
      for (int i = 0; i < arrays.count; i++) {
        indices[i] = find(Native.RD_PROGRAM_WEIGHTS, names.get(i));
        HostTensor host = weights.get(names.get(i));
        requireNonNull(host, "weight \"" + names.get(i) + "\" is null");
        arrays.set(i, host, Device.CPU, staging.forReading(host));
      }
      Native.rd_program_replace_weights(this, indices, arrays.words, arrays.count);
    }
  }

  /**
   * Restarts the program's random sequence. A loaded program has a generator of its own, and a
   * compiled one shares the process's.
   */
  public void manualSeed(long seed) {
    Native.rd_program_manual_seed(this, seed);
  }

  /** Frees the arenas that no call is using. The next call makes one again. */
  public void freeIntermediates() {
    Native.rd_program_free_intermediates(this);
  }

  /** Returns the shapes that input tensors of these shapes give. It runs nothing. */
  public Map<String, long[]> outputShapes(Map<String, long[]> inputShapes) {
    try (Staging staging = new Staging()) {
      return byName(sizeOutputs(describe(inputShapes, staging))::shape);
    }
  }

  /** Returns the bytes that a call on input tensors of these shapes uses. It runs nothing. */
  public Memory memory(Map<String, long[]> inputShapes) {
    try (Staging staging = new Staging()) {
      NativeArrays in = describe(inputShapes, staging);
      return readMemory(struct -> Native.rd_program_memory(this, in.words, in.count, struct));
    }
  }

  /** Like {@link #outputShapes}, from the value of each symbolic dim by name. */
  public Map<String, long[]> outputShapesFor(Map<String, ? extends Number> dims) {
    DimValues given = DimValues.of(dims);
    NativeArrays out = new NativeArrays(outputs.size());
    Native.rd_program_size_outputs_for(
        this, given.names(), given.values(), given.count(), out.words, out.count);
    return byName(out::shape);
  }

  /**
   * Like {@link #memory}, from the value of each symbolic dim by name. One that is itself an input
   * may be left out, and counts as its upper bound.
   */
  public Memory memoryFor(Map<String, ? extends Number> dims) {
    DimValues given = DimValues.of(dims);
    return readMemory(
        struct ->
            Native.rd_program_memory_for(this, given.names(), given.values(), given.count(), struct));
  }

  /** Like {@link #profile(Map, int)}, with as many runs as fit in a fifth of a second. */
  public Profile profile(Map<String, HostTensor> inputs) {
    return profile(inputs, 0);
  }

  /** Times each step. The runs work on copies of the state and of writable inputs. */
  public Profile profile(Map<String, HostTensor> inputs, int runs) {
    try (Staging staging = new Staging()) {
      NativeArrays in = lend(inputsInOrder(inputs), staging);
      return Profile.take(Native.rd_program_profile(this, in.words, in.count, runs));
    }
  }

  /** Returns the program's graph in Graphviz's DOT. */
  public String drawGraph() {
    try (Scope scope = new Scope()) {
      return Native.rd_program_draw_graph(scope, this);
    }
  }

  /** Returns the memory plan in SVG, for dims as in {@link #memoryFor}. */
  public String drawMemory(Map<String, ? extends Number> dims) {
    DimValues given = DimValues.of(dims);
    try (Scope scope = new Scope()) {
      return Native.rd_program_draw_memory(scope, this, given.names(), given.values(), given.count());
    }
  }

  /** Returns the program's graph and signature, which {@link #parse} reads. */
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

  int count(Scope scope, int part) {
    long[] count = new long[1];
    Native.rd_program_count(scope, this, part, count);
    return (int) count[0];
  }

  long attribute(Scope scope, int attribute, int index) {
    long[] value = new long[1];
    Native.rd_program_attribute(scope, this, attribute, index, value);
    return value[0];
  }

  /** Shows the inputs to C. One that is null takes its default. */
  NativeArrays lend(List<HostTensor> hosts, Staging staging) {
    NativeArrays in = new NativeArrays(hosts.size());
    for (int i = 0; i < in.count; i++) {
      HostTensor host = hosts.get(i);
      if (host == null) {
        in.leaveOut(i);
      } else {
        in.set(i, host, inputs.get(i).device(), staging.forReading(host));
      }
    }
    return in;
  }

  NativeArrays sizeOutputs(NativeArrays in) {
    NativeArrays out = new NativeArrays(outputs.size());
    Native.rd_program_size_outputs(this, in.words, in.count, out.words, out.count);
    return out;
  }

  /** It copies nothing until its turn, so the calls that wait hold no native memory. */
  private List<HostTensor> runOnce(
      List<HostTensor> written, List<HostTensor> arguments, Canceller canceller) {
    Canceller watched = Canceller.orDefault(canceller);
    room.enter(watched);
    try (HostCall call = new HostCall(this, written, arguments)) {
      call.run(watched);
      return call.results;
    } finally {
      room.leave();
    }
  }

  /** Returns what a stream holds in the program's place. */
  private Object writeReplace() {
    return new SerialProgram(this);
  }

  private static Program record(
      CompileOptions options, Spec[] inputs, BiConsumer<Scope, List<Tensor>> body) {
    requireNonNull(inputs, "the specs are null");
    try (Scope scope = new Scope()) {
      options.begin(scope);
      scope.record(
          () -> {
            List<Tensor> in = new ArrayList<>();
            for (Spec spec : inputs) {
              requireNonNull(spec, "a spec is null").declare(scope).ifPresent(in::add);
            }
            options.nameWeights(scope);
            body.accept(scope, List.copyOf(in));
            return null;
          });
      return new Program(Native.rd_compile_end(scope), scope);
    }
  }

  private static String fileOf(Path path) {
    return requireNonNull(path, "the path is null").toFile().getPath();
  }

  private static Memory readMemory(Consumer<long[]> fill) {
    long[] struct = {4 * Long.BYTES, 0, 0, 0};
    fill.accept(struct);
    return new Memory(struct[1], struct[2], struct[3]);
  }

  private int find(int part, String name) {
    long[] index = new long[1];
    Native.rd_program_find(this, part, requireNonNull(name, "a name is null"), index);
    return (int) index[0];
  }

  private List<Spec> specs(Scope scope, int part, BiFunction<Spec, Integer, Spec> complete) {
    Spec[] specs = new Spec[count(scope, part)];
    NativeArrays spec = new NativeArrays(1);
    for (int i = 0; i < specs.length; i++) {
      Native.rd_program_spec(scope, this, part, i, spec.words);
      specs[i] = complete.apply(Spec.from(Native.rd_program_name(scope, this, part, i), spec, null), i);
    }
    return List.of(specs);
  }

  private Spec asInput(Scope scope, Spec spec, int i) {
    Spec.Kind kind = Spec.Kind.values()[(int) attribute(scope, Native.RD_ATTRIBUTE_INPUT_KIND, i)];
    long dim = attribute(scope, Native.RD_ATTRIBUTE_INPUT_DIM, i);
    int defaultKind = (int) attribute(scope, Native.RD_ATTRIBUTE_INPUT_DEFAULT_KIND, i);
    long bits = attribute(scope, Native.RD_ATTRIBUTE_INPUT_DEFAULT_BITS, i);
    return spec.as(
        kind,
        kind == Spec.Kind.DIM ? new Dim(dim, null) : null,
        defaultKind == Native.RD_VALUE_NONE ? null : new Words.Constant(defaultKind, bits));
  }

  private String assembly(String target) {
    try (Scope scope = new Scope()) {
      return Native.rd_program_code(scope, this, target);
    }
  }

  /** Takes the shapes of the tensors. No shape depends on a scalar. */
  private NativeArrays describe(Map<String, long[]> inputShapes, Staging staging) {
    List<Spec> tensors = inputs.stream().filter(spec -> !spec.isNumber()).toList();
    Iterator<long[]> shapes = inOrder("input", tensors, inputShapes).iterator();
    NativeArrays in = new NativeArrays(inputs.size());
    for (int i = 0; i < in.count; i++) {
      Spec spec = inputs.get(i);
      if (spec.kind() == Spec.Kind.DIM) {
        in.leaveOut(i);
      } else if (spec.kind() == Spec.Kind.SCALAR) {
        HostTensor zero = HostTensor.allocate(spec.dtype(), new long[0]).asNumber();
        in.set(i, zero, spec.device(), staging.forReading(zero));
      } else {
        long[] shape = shapes.next();
        HostTensor.byteCount(spec.dtype(), shape); // Refuses what C would take for a handle.
        in.describe(i, spec.dtype(), spec.device(), shape);
      }
    }
    return in;
  }

  private List<HostTensor> inputsInOrder(Map<String, HostTensor> arguments) {
    return inOrder("input", inputs, arguments);
  }

  private <V> Map<String, V> byName(IntFunction<V> forOutput) {
    Map<String, V> values = new LinkedHashMap<>();
    for (int i = 0; i < outputs.size(); i++) {
      values.put(outputs.get(i).name(), forOutput.apply(i));
    }
    return Collections.unmodifiableMap(values);
  }

  /**
   * Returns the value for each spec. The values must have exactly the specs' names, but may lack one
   * that has a default, whose value is then null.
   */
  private static <V> List<V> inOrder(String role, List<Spec> specs, Map<String, V> values) {
    requireNonNull(values, () -> "the " + role + "s are null");
    List<V> ordered = new ArrayList<>(specs.size());
    int found = 0;
    for (Spec spec : specs) {
      V value = values.get(spec.name());
      if (value == null && values.containsKey(spec.name())) {
        throw new NullPointerException(role + " \"" + spec.name() + "\" is null");
      }
      found += value == null ? 0 : 1;
      if (value != null || spec.hasDefault()) {
        ordered.add(value);
      }
    }
    if (ordered.size() != specs.size() || values.size() != found) {
      List<String> names = specs.stream().map(Spec::name).toList();
      throw new RondelException.Type(
          "expected the " + role + "s " + names + ", got " + values.keySet());
    }
    return ordered;
  }
}
