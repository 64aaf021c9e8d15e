package rondel;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A call of a program on host memory, laid out for C. One thread uses it at a time. */
final class HostCall implements AutoCloseable {
  final List<HostTensor> results;

  private final Program program;
  private final List<HostTensor> arguments;
  private final Staging staging = new Staging();
  private final NativeArrays in;
  private final NativeArrays out;
  private final long arrays;

  /**
   * Copies the inputs, and makes new outputs if there are none. An argument that is null takes its
   * default.
   */
  HostCall(Program program, List<HostTensor> outputs, List<HostTensor> arguments) {
    this.program = program;
    this.arguments = arguments;
    try {
      in = program.lend(arguments, staging);
      out = program.sizeOutputs(in);
      results = new ArrayList<>(out.count);
      for (int i = 0; i < out.count; i++) {
        Spec spec = program.outputs().get(i);
        HostTensor host =
            outputs == null ? HostTensor.allocate(spec.dtype(), out.shape(i)) : outputs.get(i);
        checkOutput(spec, out.shape(i), host);
        results.add(host);
        out.set(i, host, spec.device(), staging.forWriting(host));
      }
      checkWritten();
      arrays = staging.words(in.words, out.words, out.words);
    } catch (RuntimeException | Error failure) {
      staging.close();
      throw failure;
    }
  }

  void copyInputs() {
    for (int i = 0; i < in.count; i++) {
      if (arguments.get(i) != null) {
        arguments.get(i).copyTo(in.address(i));
      }
    }
  }

  /** Runs on the inputs as they were last copied. */
  void run(Canceller canceller) {
    int resized = (int) Native.run_arrays(program, canceller, arrays, in.count, out.count);
    if (resized >= 0) {
      throw new RondelException.Value(
          describe(resized) + " no longer has the shape of " + results.get(resized));
    }
    for (int i = 0; i < out.count; i++) {
      results.get(i).copyFrom(out.address(i));
    }
    for (int i = 0; i < in.count; i++) {
      if (isWritable(i)) {
        arguments.get(i).copyFrom(in.address(i));
      }
    }
  }

  @Override
  public void close() {
    staging.close();
  }

  private boolean isWritable(int input) {
    return program.inputs().get(input).kind() == Spec.Kind.WRITABLE;
  }

  private static void checkOutput(Spec spec, long[] shape, HostTensor host) {
    boolean sameKind = host.dtype() == spec.dtype() && !host.isNumber();
    if (!sameKind || !Arrays.equals(host.shape(), shape)) {
      String message =
          "output \"%s\": expected %s%s, got %s"
              .formatted(spec.name(), spec.dtype(), Arrays.toString(shape), host);
      throw sameKind ? new RondelException.Value(message) : new RondelException.Type(message);
    }
  }

  /** The engine sees copies of what is on the heap, so it cannot tell that two are one. */
  private void checkWritten() {
    int count = out.count + in.count;
    for (int i = 0; i < count; i++) {
      HostTensor host = written(i);
      if (host != null && host.isReadOnly()) {
        throw new RondelException.Value(describe(i) + " is a read-only buffer");
      }
      for (int j = 0; host != null && j < i; j++) {
        if (written(j) != null && host.sharesStorage(written(j))) {
          throw new RondelException.Value(describe(i) + " overlaps " + describe(j) + " in memory");
        }
      }
    }
  }

  /** Counts the outputs, then the inputs. Returns null for an input that is only read. */
  private HostTensor written(int place) {
    if (place < out.count) {
      return results.get(place);
    }
    return isWritable(place - out.count) ? arguments.get(place - out.count) : null;
  }

  private String describe(int place) {
    return place < out.count
        ? "output \"" + program.outputs().get(place).name() + "\""
        : "input \"" + program.inputs().get(place - out.count).name() + "\"";
  }
}
