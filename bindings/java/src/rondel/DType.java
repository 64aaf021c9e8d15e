package rondel;

/** The type of a tensor's elements. */
public enum DType {
  // In the order of rd_dtype.
  BOOL(boolean.class),
  INT8(byte.class),
  INT16(short.class),
  INT32(int.class),
  INT64(long.class),
  UINT8(byte.class),
  UINT16(short.class),
  UINT32(int.class),
  UINT64(long.class),
  FLOAT16(short.class),
  BFLOAT16(short.class),
  FLOAT32(float.class),
  FLOAT64(double.class);

  private static final DType[] BY_NUMBER = values();

  /** The primitive that holds an element's bits. */
  final Class<?> carrier;

  /** Zero until it is first needed, so that loading this class loads no native library. */
  private int size;

  DType(Class<?> carrier) {
    this.carrier = carrier;
  }

  /**
   * The extremes of a dtype.
   *
   * @param minInteger of an integer dtype
   * @param maxInteger of an integer dtype, to be read as unsigned
   * @param max the largest finite float
   * @param epsilon the gap between 1 and the next float
   * @param smallestNormal the smallest positive float with full precision
   */
  public record Limits(
      long minInteger, long maxInteger, double max, double epsilon, double smallestNormal) {}

  static DType of(long number) {
    return BY_NUMBER[(int) number];
  }

  /** Returns the bytes in one element. */
  public int size() {
    int known = size;
    return known != 0 ? known : (size = (int) Native.rd_dtype_size(ordinal()));
  }

  /** Returns the extremes of this dtype. */
  public Limits limits() {
    long[] limits = new long[5];
    Native.rd_dtype_get_limits(ordinal(), limits);
    return new Limits(
        limits[0],
        limits[1],
        Double.longBitsToDouble(limits[2]),
        Double.longBitsToDouble(limits[3]),
        Double.longBitsToDouble(limits[4]));
  }

  /** Returns the dtype in which an op on tensors of this dtype and the other computes. */
  public DType promote(DType other) {
    long[] result = new long[1];
    Native.rd_dtype_promote(ordinal(), other.ordinal(), result);
    return of(result[0]);
  }

  /** Returns a name such as "float32". */
  @Override
  public String toString() {
    return Native.rd_dtype_name(ordinal());
  }
}
