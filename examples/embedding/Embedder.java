package embedding;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import rondel.Canceller;
import rondel.HostTensor;
import rondel.Program;

/** Turns sentences into unit vectors. Any number of threads may use it at once. */
final class Embedder implements AutoCloseable {
  private static final int MAX_SENTENCES = 32;
  private static final int MAX_CHARACTERS = 4096;
  private static final int MAX_TOKENS = 256;

  private final WordPiece tokenizer;
  private final Program program;

  /** Reads the folder that prepare.py writes. */
  Embedder(Path folder) throws IOException {
    tokenizer = new WordPiece(folder.resolve("vocab.txt"));
    // Each call in progress has an arena, so this bounds the memory. Other callers wait.
    program = Program.load(folder.resolve("encoder.rondel"), o -> o.maxConcurrency(2));
  }

  List<float[]> embed(List<String> sentences, Canceller deadline) throws Refusal {
    List<List<Integer>> rows = tokenize(sentences);
    int batch = rows.size();
    int length = rows.stream().mapToInt(List::size).max().orElseThrow();
    long[] ids = new long[batch * length];
    boolean[] mask = new boolean[batch * length];
    for (int row = 0; row < batch; row++) {
      for (int i = 0; i < rows.get(row).size(); i++) {
        ids[row * length + i] = rows.get(row).get(i);
        mask[row * length + i] = true;
      }
    }

    // One program serves every batch size and length, so nothing is padded to a fixed size.
    Map<String, HostTensor> inputs =
        Map.of("ids", HostTensor.of(ids, batch, length), "mask", HostTensor.of(mask, batch, length));
    float[] flat = program.run(inputs, deadline).get("output0").floats();

    int width = flat.length / batch;
    List<float[]> vectors = new ArrayList<>();
    for (int row = 0; row < batch; row++) {
      vectors.add(Arrays.copyOfRange(flat, row * width, (row + 1) * width));
    }
    return vectors;
  }

  /** Calls in progress finish first. */
  @Override
  public void close() {
    program.close();
  }

  private List<List<Integer>> tokenize(List<String> sentences) throws Refusal {
    if (sentences.isEmpty()) {
      throw new Refusal(422, "the request has no sentence");
    }
    requireAtMost(MAX_SENTENCES, sentences.size(), "the request", "sentences");
    List<List<Integer>> rows = new ArrayList<>();
    for (String sentence : sentences) {
      String name = "sentence " + (rows.size() + 1);
      requireAtMost(MAX_CHARACTERS, sentence.length(), name, "characters");
      List<Integer> tokens = tokenizer.tokenize(sentence);
      requireAtMost(MAX_TOKENS, tokens.size(), name, "tokens");
      rows.add(tokens);
    }
    return rows;
  }

  private static void requireAtMost(int limit, int count, String what, String unit) throws Refusal {
    if (count > limit) {
      throw new Refusal(422, what + " has " + count + " " + unit + ", and the limit is " + limit);
    }
  }
}
