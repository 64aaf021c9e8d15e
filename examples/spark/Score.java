import com.esotericsoftware.kryo.DefaultSerializer;
import com.esotericsoftware.kryo.serializers.JavaSerializer;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import rondel.HostTensor;
import rondel.Program;

/** Scores a Parquet file on Spark, with a broadcast Program. It takes MODEL INPUT OUTPUT. */
public final class Score {
  private static final int BATCH = 4096;

  /**
   * Spark would close a bare Program when it evicts the broadcast, while tasks may still use it. And
   * Kryo, where a job chooses that, would copy its fields rather than its bytes.
   */
  @DefaultSerializer(JavaSerializer.class)
  record Model(Program program) implements Serializable {}

  private Score() {}

  public static void main(String[] arguments) throws IOException {
    // Only the driver reads the file. Spark already has a task on each core, so a call takes one.
    try (Program loaded = Program.load(Path.of(arguments[0]), o -> o.threads(1));
        SparkSession spark = SparkSession.builder().appName("score").getOrCreate()) {
      Broadcast<Model> model = new JavaSparkContext(spark.sparkContext()).broadcast(new Model(loaded));
      MapPartitionsFunction<Row, Row> score = rows -> scoreAll(model.value().program(), rows);
      spark
          .read()
          .parquet(arguments[1])
          .select("id", "features")
          .mapPartitions(score, Encoders.row(StructType.fromDDL("id long, score float")))
          .write()
          .parquet(arguments[2]);
    }
  }

  /** Holds one batch at a time, however large the partition. */
  private static Iterator<Row> scoreAll(Program program, Iterator<Row> rows) {
    return Stream.generate(() -> nextBatch(rows))
        .takeWhile(batch -> !batch.isEmpty())
        .flatMap(batch -> scoreBatch(program, batch).stream())
        .iterator();
  }

  private static List<Row> nextBatch(Iterator<Row> rows) {
    List<Row> batch = new ArrayList<>();
    while (batch.size() < BATCH && rows.hasNext()) {
      batch.add(rows.next());
    }
    return batch;
  }

  private static List<Row> scoreBatch(Program program, List<Row> batch) {
    int width = batch.get(0).getList(1).size();
    float[] features = new float[batch.size() * width];
    int filled = 0;
    for (Row row : batch) {
      List<Number> values = row.getList(1);
      if (values.size() != width) {
        throw new IllegalArgumentException(
            "row " + row.get(0) + " has " + values.size() + " features, and others have " + width);
      }
      for (Number value : values) {
        features[filled++] = value.floatValue();
      }
    }
    Map<String, HostTensor> inputs = Map.of("features", HostTensor.of(features, batch.size(), width));
    float[] scores = program.run(inputs).get("output0").floats();
    List<Row> scored = new ArrayList<>();
    for (int i = 0; i < scores.length; i++) {
      scored.add(RowFactory.create(batch.get(i).get(0), scores[i]));
    }
    return scored;
  }
}
