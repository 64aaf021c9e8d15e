package rondel;

import static java.util.Objects.requireNonNull;

import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Records ops, and owns the tensors made in it until it is closed. One thread uses it at a time;
 * its tensors may be used from any scope. It goes on working after it has thrown.
 */
public final class Scope extends Ops implements AutoCloseable {
  private Canceller canceller;

  /** Opens a scope. */
  public Scope() {
    super(Native.rd_scope_create(0));
    if (value == 0) {
      throw new RondelException.Memory("no room for a scope");
    }
    handToCaller();
    setCanceller(null);
  }

  /** Frees every tensor of the scope that was not kept. Closing it again does nothing. */
  @Override
  public void close() {
    release();
  }

  /**
   * Hands x from the scope to the caller, who should close it, and returns it. A tensor that is
   * kept during a capture is one of that capture's outputs.
   */
  public Tensor keep(Tensor x) {
    Native.rd_keep(this, present(x).value);
    x.handToCaller();
    return x;
  }

  /** Copies host memory into a new tensor on "cpu". */
  public Tensor fromHost(HostTensor host) {
    return fromHost(host, Device.CPU);
  }

  /** Copies host memory into a new tensor on a device. */
  public Tensor fromHost(HostTensor host, Device device) {
    requireNonNull(host, "the host tensor is null");
    requireNonNull(device, "the device is null");
    if (host.isNumber()) {
      throw new RondelException.Type("expected a tensor, got the " + host);
    }
    try (Staging staging = new Staging()) {
      NativeArrays array = new NativeArrays(1);
      array.set(0, host, device, staging.forReading(host));
      return new Tensor(Native.rd_tensor_from_array(this, array.words), this);
    }
  }

  /** Computes x and copies it to a new array. */
  public HostTensor toHost(Tensor x) {
    Spec spec = spec(x);
    long[] shape = spec.shape().dims().stream().mapToLong(this::dimValue).toArray();
    HostTensor host = HostTensor.allocate(spec.dtype(), shape);
    try (Staging staging = new Staging()) {
      long address = staging.forWriting(host);
      locateRead();
      Native.rd_tensor_read(this, x, address, host.byteCount());
      host.copyFrom(address);
    }
    return host;
  }

  /** Returns the dtype, shape and device of x. It computes nothing. */
  public Spec spec(Tensor x) {
    NativeArrays spec = new NativeArrays(1);
    Native.rd_tensor_spec(this, present(x), spec.words);
    return Spec.from("", spec, this);
  }

  /** Returns the dtype of x. */
  @Override
  public DType dtype(Tensor x) {
    return spec(x).dtype();
  }

  /** Returns the shape of x. */
  public Shape shape(Tensor x) {
    return spec(x).shape();
  }

  /** Returns the device of x. */
  public Device device(Tensor x) {
    return spec(x).device();
  }

  /** Reads every tensor of a safetensors file into the scope. */
  public Map<String, Tensor> loadSafetensors(Path path) {
    Native.rd_load_safetensors(this, requireNonNull(path, "the path is null").toFile().getPath());
    return namedResults();
  }

  /** Computes x and shares its value, read-only. Later writes to x do not change it. */
  public DLPack toDLPack(Tensor x) {
    locateRead();
    return DLPack.adopt(Native.rd_tensor_to_dlpack(this, present(x)));
  }

  /** Copies a DLPack tensor, with any strides, into a new tensor. It leaves the source open. */
  public Tensor fromDLPack(DLPack source) {
    return requireNonNull(source, "the DLPack tensor is null").copyInto(this);
  }

  /** Makes whatever the scope computes stop when the canceller says so. Null means none. */
  public void setCanceller(Canceller canceller) {
    Canceller next = Canceller.orDefault(canceller);
    Native.rd_scope_set_canceller(this, next);
    this.canceller = next;
  }

  /** Restarts the process's random sequence. Inside a capture, each call does. */
  public void manualSeed(long seed) {
    Native.rd_manual_seed(this, seed);
  }

  /** Returns the symbol with a value attached: an integer that changes with no new capture. */
  public Dim bind(Dim symbol, long value) {
    long[] bound = new long[1];
    Native.rd_dim_bind(this, present(symbol), value, bound);
    return new Dim(bound[0], this);
  }

  /** Returns the number that a dim stands for. An unbound one is a {@link RondelException.Jit}. */
  public long dimValue(Dim dim) {
    long[] number = new long[1];
    Native.rd_dim_value(this, present(dim), number);
    return number[0];
  }

  /** Returns a + b. */
  public Dim dimAdd(Dim a, Dim b) {
    return combine(Native.RD_DIM_ADD, a, b);
  }

  /** Returns a - b. */
  public Dim dimSubtract(Dim a, Dim b) {
    return combine(Native.RD_DIM_SUBTRACT, a, b);
  }

  /** Returns a times b. */
  public Dim dimMultiply(Dim a, Dim b) {
    return combine(Native.RD_DIM_MULTIPLY, a, b);
  }

  /** Returns a / b, rounded down. */
  public Dim dimFloorDivide(Dim a, Dim b) {
    return combine(Native.RD_DIM_FLOOR_DIVIDE, a, b);
  }

  /** Returns what {@link #dimFloorDivide} leaves over. */
  public Dim dimRemainder(Dim a, Dim b) {
    return combine(Native.RD_DIM_REMAINDER, a, b);
  }

  /** Returns the smaller of a and b. */
  public Dim dimMin(Dim a, Dim b) {
    return combine(Native.RD_DIM_MIN, a, b);
  }

  /** Returns the larger of a and b. */
  public Dim dimMax(Dim a, Dim b) {
    return combine(Native.RD_DIM_MAX, a, b);
  }

  /** Returns whether a equals b, or nothing if that depends on an unbound symbol's value. */
  public Optional<Boolean> dimEqual(Dim a, Dim b) {
    return compare(Native.RD_DIM_EQUAL, a, b);
  }

  /** Returns whether a is less than b, or nothing if that depends on an unbound symbol's value. */
  public Optional<Boolean> dimLess(Dim a, Dim b) {
    return compare(Native.RD_DIM_LESS, a, b);
  }

  /** Makes a call on tensors once there is room. Inside a capture it runs nothing, so needs none. */
  void inTurn(Room room, Runnable call) {
    if (openCaptures > 0) {
      call.run();
      return;
    }
    room.enter(canceller);
    try {
      call.run();
    } finally {
      room.leave();
    }
  }

  /** Makes a number into a tensor on the device. */
  Tensor asTensor(Operand operand, Device device) {
    return operand instanceof Tensor x
        ? x
        : full(Shape.of(), (Scalar) operand, options -> options.device(device));
  }

  Map<String, Tensor> namedResults() {
    Map<String, Tensor> byName = new LinkedHashMap<>();
    List<Tensor> tensors = results();
    for (int i = 0; i < tensors.size(); i++) {
      byName.put(Native.rd_result_name(this, i), tensors.get(i));
    }
    return Collections.unmodifiableMap(byName);
  }

  /** Runs the body of a capture that has begun, and aborts the capture if the body throws. */
  <T> T record(Supplier<T> body) {
    openCaptures++;
    try {
      return body.get();
    } catch (Throwable thrown) {
      try {
        Native.rd_capture_abort(this);
      } catch (RondelException failure) {
        thrown.addSuppressed(failure);
      }
      throw thrown;
    } finally {
      openCaptures--;
    }
  }

  private Dim combine(int op, Dim a, Dim b) {
    long[] result = new long[1];
    Native.rd_dim_apply(this, op, present(a), present(b), result);
    return new Dim(result[0], this);
  }

  private Optional<Boolean> compare(int relation, Dim a, Dim b) {
    long[] answer = new long[1];
    Native.rd_dim_compare(this, relation, present(a), present(b), answer);
    return answer[0] == Native.RD_UNKNOWN
        ? Optional.empty()
        : Optional.of(answer[0] == Native.RD_YES);
  }

  private static Tensor present(Tensor x) {
    return requireNonNull(x, "the tensor is null");
  }

  private static Dim present(Dim dim) {
    return requireNonNull(dim, "the dim is null");
  }
}
