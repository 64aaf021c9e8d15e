package rondel;

/** What Rondel has done and holds, across the process. */
public enum Counter {
  /** Graphs compiled. */
  COMPILES(Native.RD_COUNTER_COMPILES),
  /** Kernels run. */
  KERNELS(Native.RD_COUNTER_KERNELS),
  /** Arithmetic operations of those kernels. */
  OPS(Native.RD_COUNTER_OPS),
  /** Bytes of the buffers that they read and wrote. */
  BYTES_MOVED(Native.RD_COUNTER_BYTES_MOVED),
  /** Bytes now held in buffers and arenas. */
  BYTES_LIVE(Native.RD_COUNTER_BYTES_LIVE),
  /** Scopes, tensors, bound dims, jits and programs not yet closed. */
  HANDLES_LIVE(Native.RD_COUNTER_HANDLES_LIVE),
  /** Partial writes that had to copy their destination first. */
  FALLBACK_COPIES(Native.RD_COUNTER_FALLBACK_COPIES),
  /** Kernels whose code was asked for and in no cache. */
  KERNELS_TO_COMPILE(Native.RD_COUNTER_KERNELS_TO_COMPILE),
  /** Those of them that are done with. */
  KERNELS_COMPILED(Native.RD_COUNTER_KERNELS_COMPILED);

  private final int number;

  Counter(int number) {
    this.number = number;
  }

  /** Returns the count as it stands. */
  public long value() {
    return Native.rd_counter_value(number);
  }
}
