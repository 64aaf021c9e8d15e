package rondel;

import static java.util.Objects.requireNonNull;

import java.util.function.ToLongFunction;

/** The options of {@link Program#load(java.nio.file.Path, java.util.function.Consumer)}. */
public final class LoadOptions {
  private Device device = Device.CPU;
  private int threads;
  private int maxConcurrency;
  private long memoryLimit;
  private String maxTarget;
  private boolean copyWeights;
  private boolean freshSeed;

  LoadOptions() {}

  /** Runs on a GPU, instead of the devices that the program had. */
  public LoadOptions device(Device gpu) {
    device = requireNonNull(gpu, "the device is null");
    return this;
  }

  /** Sets the most threads that one call uses. Zero means all of {@link Rondel#threads}. */
  public LoadOptions threads(int count) {
    threads = count;
    return this;
  }

  /** Makes calls beyond this many wait. Zero means no limit. */
  public LoadOptions maxConcurrency(int calls) {
    maxConcurrency = calls;
    return this;
  }

  /** Makes a call whose {@link Program.Memory} adds up to more fail. Zero means no limit. */
  public LoadOptions memoryLimit(long bytes) {
    memoryLimit = bytes;
    return this;
  }

  /** Uses no code above a CPU level, such as "x86-64-v3". */
  public LoadOptions maxTarget(String name) {
    maxTarget = requireNonNull(name, "the target is null");
    return this;
  }

  /** Reads the file rather than mapping it, so that it may then change. */
  public LoadOptions copyWeights(boolean enabled) {
    copyWeights = enabled;
    return this;
  }

  /** Gives each load, and each deserialized copy, random numbers of its own. */
  public LoadOptions freshSeed(boolean enabled) {
    freshSeed = enabled;
    return this;
  }

  /** Returns the handle that a function makes from these as an rd_load_options. */
  long open(ToLongFunction<long[]> load) {
    try (Staging staging = new Staging()) {
      long target = maxTarget == null ? 0 : staging.text(maxTarget);
      long[] struct = {
        8 * Long.BYTES, device.number, threads, maxConcurrency, memoryLimit, target, copyWeights ? 1 : 0,
        freshSeed ? 1 : 0
      };
      return load.applyAsLong(struct);
    }
  }
}
