package manual;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import rondel.DType;
import rondel.Dim;
import rondel.HostTensor;
import rondel.PreparedCall;
import rondel.Program;
import rondel.Scope;
import rondel.Shape;
import rondel.Spec;
import rondel.Tensor;

/** The manual's Java. It runs in a folder with the files of snippets_test.py. */
public final class Snippets {
  private Snippets() {}

  public static void main(String[] arguments) {
    compile();
    decode(ByteBuffer.allocateDirect(1024 * 768 * 4).order(ByteOrder.nativeOrder()));
    HostTensor ones = HostTensor.of(new long[] {1, 1, 1}, 1, 3);
    loadOnnx(Map.of("input_ids", ones, "attention_mask", ones));
  }

  private static void compile() {
    Dim batch = Dim.symbol("batch", 0, 4096);
    try (Scope scope = new Scope()) {
      Tensor w = scope.fromHost(HostTensor.of(new float[] {1, -1, 2}, 3, 1));
      try (Program program =
          Program.compile(
              (s, in) -> List.of(s.relu(s.add(s.matmul(in.get(0), w), 0.5))),
              o -> o.outputNames("score"),
              Spec.of("features", DType.FLOAT32, Shape.of(batch, 3)))) {
        HostTensor features = HostTensor.of(new float[] {1, 2, 3, 0, 4, 1}, 2, 3);
        float[] scores = program.run(Map.of("features", features)).get("score").floats();
        System.out.println(Arrays.toString(scores)); // [5.5, 0.0]
      }
    }
  }

  private static void decode(ByteBuffer directBuffer) {
    float[] logits = new float[50257];
    long[] position = {0};
    Map<String, HostTensor> inputs =
        Map.of("cache", HostTensor.of(DType.FLOAT32, directBuffer, 1024, 768),
               "token", HostTensor.of(new long[] {1}, 1),
               "position", HostTensor.of(position).asNumber());
    try (Program program = Program.load(Path.of("decoder.rondel"), o -> o.threads(2));
        PreparedCall call = program.prepare(Map.of("logits", HostTensor.of(logits, 50257)), inputs)) {
      for (; position[0] < 1024; position[0]++) {
        call.run(); // No garbage: the names were resolved once.
      }
    }
    System.out.println(logits[0]);
  }

  private static void loadOnnx(Map<String, HostTensor> inputs) {
    try (Program program = Program.loadOnnx(Path.of("model.onnx"), o -> o.dim("sequence", 1, 512).threads(2))) {
      float[] states = program.run(inputs).get("last_hidden_state").floats();
      System.out.println(states.length);
    }
  }
}
