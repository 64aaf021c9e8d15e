package serving;

import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Times an engine from Java. timers.py has the protocol. */
public final class Timer {
  /** An input, whose elements are in a direct buffer. */
  public record Input(String dtype, long[] shape, ByteBuffer data) {}

  /** A loaded model. */
  public interface Engine {
    void call() throws Exception;

    /** Returns the elements of each output of the last call. */
    List<ByteBuffer> outputs() throws Exception;
  }

  /** Loads a model. */
  public interface Loader {
    Engine load(String form, String model, int threads, List<Input> inputs) throws Exception;
  }

  private Timer() {}

  public static ByteBuffer directBuffer(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
  }

  public static void serve(String[] arguments, Loader loader) throws Exception {
    List<Input> inputs = new ArrayList<>();
    for (int i = 3; i < arguments.length; i++) {
      inputs.add(readInput(inputs.size(), arguments[i].split(",")));
    }
    long begin = System.nanoTime();
    Engine engine = loader.load(arguments[0], arguments[1], Integer.parseInt(arguments[2]), inputs);
    engine.call();
    System.out.println((System.nanoTime() - begin) * 1e-9);

    ThreadMXBean thread = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = orders.readLine()) != null; ) {
      long times = Long.parseLong(line);
      long allocated = thread.getCurrentThreadAllocatedBytes();
      long nanoseconds = time(engine, times);
      allocated = thread.getCurrentThreadAllocatedBytes() - allocated;
      System.out.println(nanoseconds * 1e-9 + " " + allocated);
    }
    int index = 0;
    for (ByteBuffer output : engine.outputs()) {
      byte[] bytes = new byte[output.remaining()];
      output.get(bytes);
      Files.write(Path.of("output" + index++), bytes);
    }
  }

  private static long time(Engine engine, long times) throws Exception {
    long begin = System.nanoTime();
    for (long i = 0; i < times; i++) {
      engine.call();
    }
    return System.nanoTime() - begin;
  }

  private static Input readInput(int index, String[] words) throws IOException {
    byte[] bytes = Files.readAllBytes(Path.of("input" + index));
    long[] shape = Stream.of(words).skip(1).mapToLong(Long::parseLong).toArray();
    return new Input(words[0], shape, directBuffer(bytes.length).put(0, bytes));
  }
}
