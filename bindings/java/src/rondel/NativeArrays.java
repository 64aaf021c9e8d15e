package rondel;

import java.util.Arrays;

/** A C array of rd_array. Each starts with its rd_spec, so an array of one serves as that too. */
final class NativeArrays {
  private static final int DTYPE = 0;
  private static final int DEVICE = 1;
  private static final int RANK = 2;
  private static final int SHAPE = 3;
  private static final int DATA = SHAPE + Native.RD_MAX_RANK;
  private static final int BYTES = DATA + 1;
  private static final int STRIDE = BYTES + 1;

  final int count;
  final long[] words;

  NativeArrays(int count) {
    this.count = count;
    words = new long[count * STRIDE];
  }

  void describe(int index, DType dtype, Device device, long[] shape) {
    if (shape.length > Native.RD_MAX_RANK) {
      throw new RondelException.Value(
          "rank " + shape.length + " is over the limit of " + Native.RD_MAX_RANK);
    }
    int start = index * STRIDE;
    words[start + DTYPE] = dtype.ordinal();
    words[start + DEVICE] = device.number;
    words[start + RANK] = shape.length;
    System.arraycopy(shape, 0, words, start + SHAPE, shape.length);
  }

  /** Makes an element stand for a host tensor whose elements are at an address. */
  void set(int index, HostTensor host, Device device, long address) {
    describe(index, host.dtype(), device, host.shape());
    words[index * STRIDE + DATA] = address;
    words[index * STRIDE + BYTES] = host.byteCount();
    if (host.isNumber()) {
      words[index * STRIDE + RANK] = Native.RD_RANK_NUMBER;
    }
  }

  /** Makes an element stand for an input that takes its default. */
  void leaveOut(int index) {
    words[index * STRIDE + RANK] = Native.RD_RANK_ABSENT;
  }

  DType dtype(int index) {
    return DType.of(words[index * STRIDE + DTYPE]);
  }

  Device device(int index) {
    return new Device(words[index * STRIDE + DEVICE]);
  }

  boolean hasShape(int index) {
    return words[index * STRIDE + RANK] != Native.RD_RANK_ABSENT;
  }

  long[] shape(int index) {
    int start = index * STRIDE;
    return Arrays.copyOfRange(words, start + SHAPE, start + SHAPE + (int) words[start + RANK]);
  }

  long address(int index) {
    return words[index * STRIDE + DATA];
  }
}
