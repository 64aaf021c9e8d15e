package test;

import static test.Checks.eventually;
import static test.Checks.fails;
import static test.Checks.same;

import com.sun.management.ThreadMXBean;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InvalidObjectException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import rondel.Canceller;
import rondel.Control;
import rondel.Counter;
import rondel.DType;
import rondel.Dim;
import rondel.HostTensor;
import rondel.PreparedCall;
import rondel.Program;
import rondel.RondelException;
import rondel.Scope;
import rondel.Shape;
import rondel.Spec;
import rondel.Tensor;

/** What a service needs of Java alone. Each public method is a test, which gets a scope. */
public final class ServingTest {
  public static void main(String[] arguments) throws ReflectiveOperationException {
    Checks.runAll(new ServingTest());
  }

  public void anInterruptStopsARunAndStays(Scope s) throws Exception {
    try (Program program = compileSpin(s)) {
      Tensor six = s.fromHost(HostTensor.of(new long[] {6}));
      for (Runnable endless : List.<Runnable>of(() -> program.run(from(6)), () -> spin(s, six))) {
        Caller caller = Caller.running(endless);
        caller.thread.interrupt();
        caller.endsWith(RondelException.Cancelled.class, "interrupted");
      }
      Thread.currentThread().interrupt();
      fails(RondelException.Cancelled.class, "interrupted", () -> program.run(from(0)));
      same(Thread.interrupted(), true);
      program.run(from(0));
    }
  }

  public void aWaitEndsAtADeadlineACancelOrAnInterrupt(Scope s) throws Exception {
    try (Program program = compileSpin(s);
        PreparedCall prepared = program.prepare(Map.of(), from(0));
        Canceller canceller = new Canceller()) {
      Tensor zero = s.fromHost(HostTensor.of(new long[] {0}));
      Caller endless = Caller.running(() -> program.run(from(6)));
      Consumer<Canceller> onTensors =
          stop -> {
            s.setCanceller(stop);
            program.call(s, zero);
          };
      for (Consumer<Canceller> call :
          List.<Consumer<Canceller>>of(
              prepared::run, stop -> program.runInto(Map.of(), from(0), stop), onTensors)) {
        canceller.reset(null);
        Caller waiter = Caller.waiting(() -> call.accept(canceller));
        canceller.reset(Duration.ofMillis(1));
        waiter.endsWith(RondelException.Deadline.class, "deadline");
        canceller.reset(null);
        waiter = Caller.waiting(() -> call.accept(canceller));
        canceller.cancel();
        waiter.endsWith(RondelException.Cancelled.class, "cancelled");
        waiter = Caller.waiting(() -> call.accept(null));
        waiter.thread.interrupt();
        waiter.endsWith(RondelException.Cancelled.class, "interrupted");
      }
      Caller patient = Caller.waiting(prepared::run);
      canceller.reset(Duration.ofMillis(1));
      fails(RondelException.Deadline.class, "deadline", () -> prepared.run(canceller));
      endless.thread.interrupt();
      patient.task.get();
    }
  }

  /** The test's scheduler has one carrier, so a second thread starts only if the first let go. */
  public void virtualThreadsThatWaitHoldNoCarrier(Scope s) throws Exception {
    try (Program program = compileSpin(s);
        PreparedCall shared = program.prepare(Map.of(), from(0))) {
      Caller endless = Caller.running(() -> program.run(from(6)));
      List<FutureTask<Void>> tasks = new ArrayList<>();
      for (int i = 0; i < 20; i++) {
        FutureTask<Void> task = new FutureTask<>(i % 2 == 0 ? shared::run : () -> program.run(from(0)), null);
        // The sources are for Java 17, which lacks it.
        Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        eventually("it waits", () -> thread.getState() == Thread.State.WAITING);
        tasks.add(task);
      }
      endless.thread.interrupt();
      for (FutureTask<Void> task : tasks) {
        task.get();
      }
    }
  }

  public void aCollectionOrACloseLeavesACallAlone(Scope s) throws Exception {
    long handles = Counter.HANDLES_LIVE.value();
    float[] y = {0};
    try (PreparedCall call = compileScale(1).prepare(Map.of("output0", HostTensor.of(y)), x(3))) {
      System.gc();
      call.run();
      same(y[0], 3f);
    }
    Program program = compileSpin(s);
    Caller endless = Caller.running(() -> program.run(from(6)));
    Caller waiter = Caller.waiting(() -> program.run(from(0)));
    program.close();
    System.gc(); // It would never end if the call had an array pinned.
    endless.thread.interrupt();
    endless.endsWith(RondelException.Cancelled.class, "interrupted");
    waiter.endsWith(RondelException.Closed.class, "program");
    // But for the total, which belongs to the scope.
    eventually("the cleaner has run", () -> collected() <= handles + 1);
  }

  public void aMillionCallsMakeNoGarbageAndLeaveNothing(Scope s) {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    try (Program program = compileSpin(s);
        PreparedCall call = program.prepare(Map.of(), from(5));
        Canceller canceller = Canceller.after(Duration.ofHours(1))) {
      call.run();
      long handles = Counter.HANDLES_LIVE.value();
      long bytes = Counter.BYTES_LIVE.value();
      long before = threads.getCurrentThreadAllocatedBytes();
      for (int i = 0; i < 1_000_000; i++) {
        call.run(i % 2 == 0 ? null : canceller);
      }
      long garbage = threads.getCurrentThreadAllocatedBytes() - before;
      same(garbage < 10_000 ? 0 : garbage, 0L); // The virtual machine makes a little as it compiles.
      same(Counter.HANDLES_LIVE.value() <= handles && Counter.BYTES_LIVE.value() <= bytes, true);
    }
  }

  public void aPreparedCallRefusesAnOutputThatHasShrunk(Scope unused) {
    Dim n = Dim.symbol("n", 0, 8);
    long[] size = {4};
    try (Program program = Program.compile((s, in) -> List.of(s.ones(Shape.of(n))), Spec.dim("n", n));
        PreparedCall call =
            program.prepare(
                Map.of("output0", HostTensor.of(new float[4], 4)),
                Map.of("n", HostTensor.of(size).asNumber()))) {
      for (long other : new long[] {2, 6}) {
        size[0] = other;
        fails(RondelException.Value.class, "output0", call::run);
      }
    }
  }

  public void aStreamHoldsEachProgramOnceAndRefusesDamage(Scope unused) throws Exception {
    try (Program program = compileScale(100_000)) {
      ByteArrayOutputStream sink = new ByteArrayOutputStream();
      try (ObjectOutputStream out = new ObjectOutputStream(sink)) {
        out.writeObject(new Object[] {program, "between", program});
      }
      byte[] bytes = sink.toByteArray();
      Object[] items = (Object[]) read(bytes, "");
      same(items[0] == items[2] && items[1].equals("between"), true);
      try (Program copy = (Program) items[0]) {
        same(copy.run(x(2)).get("output0").floats()[0], 200_000f);
      }
      same(failureOf(bytes, "!rondel.*").getMessage().contains("REJECTED"), true);
      failureOf(Arrays.copyOf(bytes, bytes.length / 2), "");
      for (int i = bytes.length / 2; i < bytes.length / 2 + 40; i++) {
        bytes[i] = bytes[i] == 0x3f ? 0x3e : bytes[i]; // Only the weights, and not the stream's framing.
      }
      same(failureOf(bytes, "").getClass(), InvalidObjectException.class);
    }
  }

  public void aFileLoadsFromItsBytes(Scope unused) throws IOException {
    Path path = Path.of(System.getenv("TEST_TMPDIR"), "bytes.rondel");
    try (Program program = compileScale(4)) {
      program.save(path);
    }
    byte[] bytes = Files.readAllBytes(path);
    try (Program program = Program.loadBytes(bytes, o -> o.maxTarget("x86-64-v3"))) {
      same(program.target(), "x86-64-v3");
      same(program.run(x(2)).get("output0").floats()[0], 8f);
    }
    fails(NullPointerException.class, "bytes", () -> Program.loadBytes(null, o -> {}));
  }

  /** A call on a thread of its own. */
  private record Caller(Thread thread, FutureTask<Void> task) {
    static Caller running(Runnable call) throws InterruptedException {
      long kernels = Counter.KERNELS.value();
      Caller caller = start(call);
      eventually("it runs", () -> Counter.KERNELS.value() > kernels + 100);
      return caller;
    }

    static Caller waiting(Runnable call) throws InterruptedException {
      Caller caller = start(call);
      eventually("it waits", () -> caller.thread.getState() == Thread.State.WAITING);
      return caller;
    }

    private static Caller start(Runnable call) {
      FutureTask<Void> task = new FutureTask<>(call, null);
      Thread thread = new Thread(task);
      thread.setDaemon(true);
      thread.start();
      return new Caller(thread, task);
    }

    void endsWith(Class<? extends RondelException> type, String fragment) throws InterruptedException {
      try {
        task.get();
      } catch (ExecutionException failure) {
        fails(type, fragment, () -> {
          throw (RuntimeException) failure.getCause();
        });
        return;
      }
      throw new AssertionError("want a " + type + ", but the call worked");
    }
  }

  private static Tensor spin(Scope scope, Tensor start) {
    return Control.whileLoop(
            scope, (s, i) -> s.notEqual(i.get(0), 5), (s, i) -> List.of(s.add(i.get(0), 1)), start)
        .get(0);
  }

  /** Counts from its input to 5, and so from 6 for ever. It has state, so its calls take turns. */
  private static Program compileSpin(Scope scope) {
    Tensor total = scope.fromHost(HostTensor.of(new long[] {0}));
    return Program.compile(
        (s, in) -> {
          s.assign(total, s.add(total, spin(s, in.get(0))));
          return List.of();
        },
        Spec.of("start", DType.INT64, Shape.of()));
  }

  /** Multiplies its input by a sum of that many weights, which are ones. */
  private static Program compileScale(int count) {
    float[] ones = new float[count];
    Arrays.fill(ones, 1);
    try (Scope scope = new Scope()) {
      Tensor weights = scope.fromHost(HostTensor.of(ones, count));
      return Program.compile(
          (s, in) -> List.of(s.multiply(in.get(0), s.sum(weights))),
          Spec.of("x", DType.FLOAT32, Shape.of()));
    }
  }

  private static Map<String, HostTensor> from(long start) {
    return Map.of("start", HostTensor.of(new long[] {start}));
  }

  private static Map<String, HostTensor> x(float value) {
    return Map.of("x", HostTensor.of(new float[] {value}));
  }

  private static long collected() {
    System.gc();
    return Counter.HANDLES_LIVE.value();
  }

  private static Object read(byte[] bytes, String filter) throws IOException, ClassNotFoundException {
    try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(bytes))) {
      in.setObjectInputFilter(ObjectInputFilter.Config.createFilter(filter));
      return in.readObject();
    }
  }

  private static IOException failureOf(byte[] bytes, String filter) throws ClassNotFoundException {
    try {
      read(bytes, filter);
    } catch (IOException failure) {
      return failure;
    }
    throw new AssertionError("the stream was read");
  }
}
