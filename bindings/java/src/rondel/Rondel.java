package rondel;

/** What concerns the whole process. */
public final class Rondel {
  private Rondel() {}

  /** Returns the version of the native library, such as "0.1.0". */
  public static String version() {
    return Native.rd_version();
  }

  /** Sets how many threads run a kernel, the caller included. Zero picks one for each core. */
  public static void setThreads(int count) {
    Native.rd_set_threads(count);
  }

  /** Returns how many threads run a kernel. */
  public static int threads() {
    return (int) Native.rd_get_threads();
  }
}
