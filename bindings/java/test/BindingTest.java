package test;

import static test.Checks.fails;
import static test.Checks.same;

import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import rondel.Body;
import rondel.Counter;
import rondel.DLPack;
import rondel.DType;
import rondel.Device;
import rondel.Dim;
import rondel.HostTensor;
import rondel.Index;
import rondel.Jit;
import rondel.Nested;
import rondel.PreparedCall;
import rondel.Program;
import rondel.RondelException;
import rondel.Scope;
import rondel.Shape;
import rondel.Slice;
import rondel.Spec;
import rondel.Tensor;

/** What only Java has. Each public method is a test, which gets a scope. */
public final class BindingTest {
  private static final Body DOUBLE = (s, in) -> List.of(s.multiply(in.get(0), 2));
  private static final Spec VECTOR =
      Spec.of("x", DType.FLOAT32, Shape.of(Dim.symbol("n", 0, 1 << 20)));

  public static void main(String[] arguments) throws ReflectiveOperationException {
    Checks.runAll(new BindingTest());
  }

  public void overloadsOptionsAndSlices(Scope s) {
    Tensor x = s.reshape(s.arange(6), Shape.of(2, 3));
    s.setitem(x, Index.of(0, Slice.ALL.from(1)), -1);
    same(s.toHost(s.sum(x, o -> o.axis(1))).longs(), new long[] {-2, 12});
    same(s.toHost(s.getitem(x, Index.of(1, new int[] {2, 0}))).longs(), new long[] {5, 3});
    // Options may record ops of their own.
    Tensor clipped = s.clip(x, o -> o.min(s.add(s.zerosLike(x), 1)).max(4));
    same(s.toHost(clipped).longs(), new long[] {1, 1, 1, 3, 4, 4});
    // More words than the native layer keeps on its stack.
    same(s.shape(s.concat(Collections.nCopies(100, x), o -> o.noAxis())), Shape.of(600));
  }

  public void buffersRunInPlace(Scope s) {
    try (Program program = compileDouble()) {
      for (ByteBuffer memory : List.of(ByteBuffer.allocateDirect(20), ByteBuffer.allocate(20))) {
        memory.order(ByteOrder.nativeOrder());
        HostTensor x = HostTensor.of(DType.FLOAT32, memory.position(4).limit(12), 2);
        HostTensor y = HostTensor.of(DType.FLOAT32, memory.limit(20).position(12), 2);
        memory.putFloat(4, 1).putFloat(8, 2);
        program.runInto(Map.of("y", y), Map.of("x", x));
        same(memory.getFloat(16), 4f);
        same(y.floats(), new float[] {2, 4});
        if (memory.isDirect()) { // The engine could not see the overlap of two copies.
          Runnable overlap = () -> program.runInto(Map.of("y", x), Map.of("x", x));
          fails(RondelException.Value.class, "overlap", overlap);
        }
      }
    }
  }

  public void aPreparedCallOfALoadedProgramMakesNoGarbage(Scope unused) throws IOException {
    Dim position = Dim.symbol("position", 0, 2);
    List<Spec> specs =
        List.of(
            Spec.of("cache", DType.FLOAT32, Shape.of(3, 2)).writable(),
            Spec.dim("at", position),
            Spec.of("row", DType.FLOAT32, Shape.of(2)),
            Spec.scalar("scale", DType.FLOAT32).withDefault(0.5));
    Body step =
        (s, in) -> {
          s.setitem(in.get(0), Index.of(position), s.multiply(in.get(1), in.get(2)));
          return List.of(s.sum(in.get(0)));
        };
    Path file = Files.createTempFile("model", ".rondel");
    try (Program compiled = Program.compile(step, specs.toArray(Spec[]::new))) {
      compiled.save(file);
    }
    float[] cache = new float[6];
    float[] sum = new float[1];
    long[] at = new long[1];
    Map<String, HostTensor> inputs =
        Map.of(
            "cache", HostTensor.of(cache, 3, 2),
            "at", HostTensor.of(at).asNumber(),
            "row", HostTensor.of(new float[] {2, 4}, 2));
    try (Program program = Program.load(file)) {
      Files.delete(file);
      same(program.inputs(), specs);
      PreparedCall call = program.prepare(Map.of("output0", HostTensor.of(sum)), inputs);
      ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
      call.run();
      long before = threads.getCurrentThreadAllocatedBytes();
      int calls = 10_000;
      for (int i = 0; i < calls; i++) {
        at[0] = i % 3;
        call.run();
      }
      same((threads.getCurrentThreadAllocatedBytes() - before) / calls, 0L);
      same(cache, new float[] {1, 2, 1, 2, 1, 2});
      same(sum, new float[] {9});
      call.close();
      fails(RondelException.Closed.class, "prepared", call::run);
    }
  }

  public void structsAndAnyKeysNest(Scope s) {
    Nested.Body body =
        (scope, in) -> new Nested.Struct("Scores", Map.of("ranks", Map.of(7, List.of(in.get(0)))));
    try (Program program = Program.compileNested(body, VECTOR)) {
      Map<String, HostTensor> outputs = program.run(Map.of("x", HostTensor.of(new float[1], 1)));
      Object ranks = Map.of(7L, List.of(outputs.get("ranks.7.0")));
      same(program.nest(outputs), new Nested.Struct("Scores", Map.of("ranks", ranks)));
      fails(RondelException.Type.class, "String", () -> program.invoke(s, List.of("text")));
      fails(RondelException.Type.class, "2.5", () -> program.memoryFor(Map.of("n", 2.5)));
    }
    List<Object> cycle = new ArrayList<>();
    cycle.add(cycle);
    fails(RondelException.Value.class, "deep", () -> Program.compileNested((scope, in) -> cycle));
    fails(RondelException.Type.class, "Scope", () -> Program.compileNested((scope, in) -> scope));
    fails(RondelException.Type.class, "default", () -> VECTOR.withDefault(1));
    fails(RondelException.Type.class, "number", () -> s.fromHost(HostTensor.number(1)));
  }

  public void badHostMemoryIsRefused(Scope s) {
    ByteBuffer bytes = ByteBuffer.allocateDirect(4);
    Class<RondelException.Value> value = RondelException.Value.class;
    Class<RondelException.Type> type = RondelException.Type.class;
    fails(value, "BIG_ENDIAN", () -> HostTensor.of(DType.FLOAT32, bytes, 1));
    fails(value, "8 bytes", () -> HostTensor.of(new float[1], 2));
    fails(value, "negative", () -> HostTensor.of(new float[1], -1, -1));
    fails(value, "overflows", () -> HostTensor.of(new float[0], 1L << 31, 1L << 31));
    fails(value, "rank 17", () -> s.fromHost(HostTensor.of(new float[0], new long[17])));
    fails(type, "float32", () -> HostTensor.of(new float[1]).ints());
    fails(type, "float16", () -> HostTensor.of(new float[1]).as(DType.FLOAT16));
    fails(RondelException.Memory.class, "array", () -> s.toHost(s.zeros(Shape.of(1L << 40))));

    try (Program program = compileDouble()) {
      HostTensor x = HostTensor.of(new float[1], 1);
      ByteBuffer readOnly = bytes.asReadOnlyBuffer().order(ByteOrder.nativeOrder());
      Map<String, HostTensor> inputs = Map.of("x", x);
      HostTensor unwritable = HostTensor.of(DType.FLOAT32, readOnly, 1);
      fails(value, "read-only", () -> program.runInto(Map.of("y", unwritable), inputs));
      fails(value, "[]", () -> program.runInto(Map.of("y", HostTensor.of(new float[1])), inputs));
      HostTensor integers = HostTensor.of(new int[1], 1);
      fails(type, "int32", () -> program.runInto(Map.of("y", integers), inputs));
      fails(type, "[z]", () -> program.run(Map.of("z", x)));
    }
  }

  public void aNullNamesItself(Scope s) {
    Class<NullPointerException> npe = NullPointerException.class;
    Tensor x = s.ones(Shape.of(1));
    fails(npe, "matmul: x2", () -> s.matmul(x, null));
    fails(npe, "concat: arrays", () -> s.concat(Arrays.asList(x, null)));
    fails(npe, "bias", () -> s.linear(x, x, o -> o.bias(null)));
    fails(npe, "tensor", () -> s.toHost(null));
    fails(npe, "result 0", () -> Program.compile((t, in) -> Collections.singletonList(null)));
    try (Program program = compileDouble()) {
      fails(npe, "\"x\"", () -> program.run(Collections.singletonMap("x", null)));
    }
  }

  public void aListThatHoldsItselfIsRefused(Scope s) {
    List<Object> cycle = new ArrayList<>();
    cycle.add(cycle);
    fails(RondelException.Value.class, "deep", () -> s.getitem(s.arange(2), Index.of(cycle)));
  }

  public void textIsRealUtf8(Scope s) {
    String name = "größe𝄞";
    try (Program program = Program.compile(DOUBLE, o -> o.outputNames(name), VECTOR)) {
      same(program.outputs().get(0).name(), name);
    }
    fails(RondelException.Value.class, name, () -> Device.of(name));
    fails(RondelException.Value.class, "NUL", () -> Dim.symbol("a\0b", 0, 1));
    fails(RondelException.Value.class, "half", () -> Dim.symbol("\ud834", 0, 1));
  }

  public void useAfterCloseIsAnError(Scope s) throws Exception {
    Scope other = new Scope();
    Tensor kept = other.keep(other.ones(Shape.of(1)));
    Tensor dropped = other.ones(Shape.of(1));
    DLPack export = other.toDLPack(kept);
    Jit jit = Jit.of(DOUBLE);
    Program program = compileDouble();
    other.close();
    same(s.toHost(kept).floats(), new float[] {1});
    for (AutoCloseable thing : List.of(other, kept, export, jit, program)) {
      thing.close();
      thing.close();
    }
    Tensor live = s.ones(Shape.of(1));
    for (Runnable use :
        List.<Runnable>of(
            () -> other.abs(live),
            () -> s.abs(kept),
            () -> s.abs(dropped),
            () -> s.fromDLPack(export),
            () -> jit.call(s, live),
            () -> program.call(s, live),
            () -> program.run(Map.of("x", HostTensor.of(new float[1], 1))))) {
      fails(RondelException.Closed.class, "", use);
    }
  }

  public void anErrorInABodyAbortsItsCapture(Scope s) {
    Body overflow =
        (t, in) -> {
          throw new StackOverflowError("from the body");
        };
    try (Jit jit = Jit.of(overflow, o -> o.fullGraph(true))) {
      fails(StackOverflowError.class, "from the body", () -> jit.call(s));
    }
    // Reading would be an error if a full-graph capture were still open.
    same(s.toHost(s.arange(2)).longs(), new long[] {0, 1});
  }

  public void dynamicAxes(Scope s) {
    Body both = (scope, in) -> List.of(scope.multiply(in.get(0), 2), in.get(0));
    try (Jit jit = Jit.of(both, o -> o.dynamic(0, 0, "rows").dynamic(0, -1, "columns"))) {
      for (int size = 2; size < 5; size++) {
        Tensor x = s.fromHost(HostTensor.of(new float[size * 7], size, 7));
        List<Tensor> out = jit.call(s, x);
        same(s.shape(out.get(0)), Shape.of(size, 7));
        same(out.get(1), x);
      }
      same(jit.stats(), new Jit.Stats(1, 2, 3, 0, 0));
    }
    for (int argument = -1; argument <= 1; argument++) {
      int place = argument;
      try (Jit bad = Jit.of(DOUBLE, o -> o.dynamic(place, 1, "n"))) {
        String fragment = place == 0 ? "axis 1" : "argument " + place;
        fails(RondelException.Value.class, fragment, () -> bad.call(s, s.arange(3)));
      }
    }
  }

  public void theLastCallIsAProgram(Scope s) {
    try (Jit jit = Jit.of(DOUBLE)) {
      fails(RondelException.Jit.class, "until it has been called", jit::program);
      jit.call(s, s.fromHost(HostTensor.of(new float[] {1, 2}, 2)));
      try (Program program = jit.program()) {
        Tensor x = s.fromHost(HostTensor.of(new float[] {3, 4}, 2));
        same(s.toHost(program.call(s, x).get(0)).floats(), new float[] {6, 8});
      }
    }
  }

  public void aGraphBreakNamesItsLine(Scope scope) {
    List<Integer> lines = new ArrayList<>();
    Consumer<Object> here = read -> lines.add(new Throwable().getStackTrace()[1].getLineNumber());
    Body body =
        (s, in) -> {
          Tensor x = in.get(0);
          here.accept(s.toHost(x));
          here.accept(s.getitem(x, Index.of(s.greater(x, 0))));
          here.accept(s.nonzero(x));
          here.accept(s.uniqueValues(x));
          here.accept(s.repeat(x, x));
          return List.of();
        };
    try (Jit jit = Jit.of(body)) {
      jit.call(scope, scope.arange(3));
      List<String> places =
          jit.explain().lines().filter(l -> l.contains(" at ")).map(l -> l.split(" at ")[1]).toList();
      same(places, lines.stream().map(line -> "BindingTest.java:" + line).toList());
    }
  }

  public void threadsShareAJitAndAProgram(Scope unused) {
    try (Jit jit = Jit.of(DOUBLE);
        Program program = compileDouble()) {
      long handles = Counter.HANDLES_LIVE.value();
      IntStream.range(0, 400)
          .parallel()
          .forEach(
              i -> {
                HostTensor x = HostTensor.of(new float[] {i}, 1);
                float[] twice = {2 * i};
                same(program.run(Map.of("x", x)).get("y").floats(), twice);
                try (Scope s = new Scope()) {
                  same(s.toHost(jit.call(s, s.fromHost(x)).get(0)).floats(), twice);
                }
              });
      same(jit.stats().captures() + jit.stats().replays(), 400L);
      same(Counter.HANDLES_LIVE.value(), handles);
    }
  }

  public void theCleanerFreesOnlyWhatIsUnreachable(Scope s) throws InterruptedException {
    Tensor survivor = new Scope().arange(2);
    long handles = Counter.HANDLES_LIVE.value();
    s.keep(s.arange(1));
    new Scope().arange(1);
    compileDouble();
    Jit.of(DOUBLE);
    collectDownTo(handles);
    same(s.toHost(survivor).longs(), new long[] {0, 1});
    survivor = null;
    collectDownTo(handles - 2);
  }

  public void dlpackChangesHands(Scope s) {
    try (DLPack adopted = DLPack.adopt(s.toDLPack(s.arange(3)).detach())) {
      same(s.toHost(s.fromDLPack(adopted)).longs(), new long[] {0, 1, 2});
    }
  }

  public void aProgramDescribesItself(Scope s) {
    try (Program program = compileDouble()) {
      same(program.inputs(), List.of(VECTOR));
      same(program.outputs().toString(), "[y: float32[n] on cpu]");
      same(program.outputShapes(Map.of("x", new long[] {7})).get("y"), new long[] {7});
      same(program.memory(Map.of("x", new long[] {16})).outputs(), 64L);
      same(program.text().contains("float32"), true);
      same(program.kernelCount(), 1);
      same(program.code("x86-64-v3").contains("ymm"), true);
    }
  }

  private static Program compileDouble() {
    return Program.compile(DOUBLE, o -> o.outputNames("y"), VECTOR);
  }

  private static void collectDownTo(long handles) throws InterruptedException {
    for (int tries = 0; tries < 1000 && Counter.HANDLES_LIVE.value() > handles; tries++) {
      System.gc();
      Thread.sleep(10);
    }
    same(Counter.HANDLES_LIVE.value(), handles);
  }
}
