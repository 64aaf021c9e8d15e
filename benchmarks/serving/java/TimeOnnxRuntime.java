import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.TensorInfo;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import serving.Timer;

/** ONNX Runtime's quickest form: inputs and "pinned" outputs are made once, on direct buffers. */
public final class TimeOnnxRuntime implements Timer.Engine {
  private static final OrtEnvironment ENVIRONMENT = OrtEnvironment.getEnvironment();

  private final OrtSession session;
  private final Map<String, OnnxTensor> inputs = new LinkedHashMap<>();
  private final Map<String, OnnxTensor> outputs = new LinkedHashMap<>();

  private TimeOnnxRuntime(String form, String model, int threads, List<Timer.Input> given)
      throws OrtException {
    if (!form.equals("pinned")) {
      throw new IllegalArgumentException("there is no form " + form);
    }
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setOptimizationLevel(OrtSession.SessionOptions.OptLevel.ALL_OPT);
    options.setIntraOpNumThreads(threads);
    session = ENVIRONMENT.createSession(model, options);
    Iterator<String> names = session.getInputNames().iterator();
    for (Timer.Input input : given) {
      OnnxJavaType type = typeOf(input.dtype());
      inputs.put(names.next(), OnnxTensor.createTensor(ENVIRONMENT, input.data(), input.shape(), type));
    }
  }

  public static void main(String[] arguments) throws Exception {
    Timer.serve(arguments, TimeOnnxRuntime::new);
  }

  @Override
  public void call() throws OrtException {
    if (outputs.isEmpty()) {
      runAndPinOutputs();
    } else {
      session.run(inputs, outputs).close();
    }
  }

  @Override
  public List<ByteBuffer> outputs() {
    return outputs.values().stream().map(OnnxTensor::getByteBuffer).toList();
  }

  /** Only a run tells the outputs' shapes. */
  private void runAndPinOutputs() throws OrtException {
    try (OrtSession.Result first = session.run(inputs)) {
      for (String name : session.getOutputNames()) {
        TensorInfo info = (TensorInfo) first.get(name).orElseThrow().getInfo();
        ByteBuffer zeros = Timer.directBuffer(Math.toIntExact(info.getNumElements() * info.type.size));
        outputs.put(name, OnnxTensor.createTensor(ENVIRONMENT, zeros, info.getShape(), info.type));
      }
    }
  }

  private static OnnxJavaType typeOf(String dtype) {
    return switch (dtype) {
      case "float32" -> OnnxJavaType.FLOAT;
      case "float64" -> OnnxJavaType.DOUBLE;
      default -> OnnxJavaType.valueOf(dtype.toUpperCase(Locale.ROOT));
    };
  }
}
