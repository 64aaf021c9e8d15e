package serving;

import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.LongStream;
import rondel.DType;
import rondel.HostTensor;
import rondel.PreparedCall;
import rondel.Program;
import rondel.Rondel;
import rondel.Spec;

/** A saved program: prepared on "buffers" or on "arrays", or by a plain "run" on arrays. */
public final class TimeRondel implements Timer.Engine {
  private final Program program;
  private final Map<String, HostTensor> inputs = new HashMap<>();
  private final PreparedCall prepared;
  private Map<String, HostTensor> outputs = new HashMap<>();

  private TimeRondel(String form, String model, int threads, List<Timer.Input> given) {
    if (!List.of("buffers", "arrays", "run").contains(form)) {
      throw new IllegalArgumentException("there is no form " + form);
    }
    Rondel.setThreads(threads);
    program = Program.load(Path.of(model));
    boolean direct = form.equals("buffers");
    Map<String, long[]> shapes = new HashMap<>();
    for (int i = 0; i < given.size(); i++) {
      Timer.Input input = given.get(i);
      DType dtype = DType.valueOf(input.dtype().toUpperCase(Locale.ROOT));
      inputs.put(program.inputs().get(i).name(), tensor(dtype, input.data(), input.shape(), direct));
      shapes.put(program.inputs().get(i).name(), input.shape());
    }
    for (Spec spec : program.outputs()) {
      long[] shape = program.outputShapes(shapes).get(spec.name());
      long bytes = LongStream.of(shape).reduce(spec.dtype().size(), Math::multiplyExact);
      ByteBuffer zeros = Timer.directBuffer(Math.toIntExact(bytes));
      outputs.put(spec.name(), tensor(spec.dtype(), zeros, shape, direct));
    }
    prepared = form.equals("run") ? null : program.prepare(outputs, inputs);
  }

  public static void main(String[] arguments) throws Exception {
    Rondel.version(); // Loading the library is not timed.
    Timer.serve(arguments, TimeRondel::new);
  }

  @Override
  public void call() {
    if (prepared == null) {
      outputs = program.run(inputs);
    } else {
      prepared.run();
    }
  }

  @Override
  public List<ByteBuffer> outputs() {
    return program.outputs().stream().map(spec -> outputs.get(spec.name()).toByteBuffer()).toList();
  }

  private static HostTensor tensor(DType dtype, ByteBuffer data, long[] shape, boolean direct) {
    HostTensor tensor = HostTensor.of(dtype, data, shape);
    if (direct) {
      return tensor;
    }
    return switch (dtype) {
      case BOOL -> HostTensor.of(tensor.booleans(), shape);
      case INT8, UINT8 -> HostTensor.of(tensor.bytes(), shape).as(dtype);
      case INT16, UINT16, FLOAT16, BFLOAT16 -> HostTensor.of(tensor.shorts(), shape).as(dtype);
      case INT32, UINT32 -> HostTensor.of(tensor.ints(), shape).as(dtype);
      case INT64, UINT64 -> HostTensor.of(tensor.longs(), shape).as(dtype);
      case FLOAT32 -> HostTensor.of(tensor.floats(), shape);
      case FLOAT64 -> HostTensor.of(tensor.doubles(), shape);
    };
  }
}
