package rondel;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** The options of {@link Program#loadOnnx(java.nio.file.Path, java.util.function.Consumer)}. */
public final class OnnxOptions {
  private final LoadOptions common = new LoadOptions();
  private final Map<String, long[]> dims = new LinkedHashMap<>();

  OnnxOptions() {}

  /** Fixes the size of a dynamic axis. */
  public OnnxOptions dim(String name, long size) {
    return dim(name, size, size);
  }

  /** Sets the least and the greatest size of a dynamic axis, which otherwise may have any. */
  public OnnxOptions dim(String name, long min, long max) {
    dims.put(DimValues.checkedName(name), new long[] {min, max});
    return this;
  }

  /** See {@link LoadOptions#device}. */
  public OnnxOptions device(Device gpu) {
    common.device(gpu);
    return this;
  }

  /** See {@link LoadOptions#threads}. */
  public OnnxOptions threads(int count) {
    common.threads(count);
    return this;
  }

  /** See {@link LoadOptions#maxConcurrency}. */
  public OnnxOptions maxConcurrency(int calls) {
    common.maxConcurrency(calls);
    return this;
  }

  /** See {@link LoadOptions#memoryLimit}. */
  public OnnxOptions memoryLimit(long bytes) {
    common.memoryLimit(bytes);
    return this;
  }

  /** See {@link LoadOptions#maxTarget}. */
  public OnnxOptions maxTarget(String name) {
    common.maxTarget(name);
    return this;
  }

  /** See {@link LoadOptions#freshSeed}. */
  public OnnxOptions freshSeed(boolean enabled) {
    common.freshSeed(enabled);
    return this;
  }

  long load(String path) {
    DimValues given = bounds();
    return common.open(
        struct ->
            Native.rd_program_load_onnx(path, struct, given.names(), given.values(), given.count()));
  }

  long load(byte[] model) {
    DimValues given = bounds();
    int size = requireNonNull(model, "the model is null").length;
    try (Staging staging = new Staging()) {
      long address = staging.forReading(HostTensor.of(model, size));
      return common.open(
          struct ->
              Native.rd_program_load_onnx_bytes(
                  address, size, struct, given.names(), given.values(), given.count()));
    }
  }

  private DimValues bounds() {
    long[] values = dims.values().stream().flatMapToLong(Arrays::stream).toArray();
    return new DimValues(String.join("\n", dims.keySet()), values);
  }
}
