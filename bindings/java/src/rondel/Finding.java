package rondel;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * What the checker has found wrong with a {@link Kernel}.
 *
 * @param kind what is wrong
 * @param kernel the kernel's name
 * @param reference the name of its input, output, scratch or semaphore
 * @param element the index in the whole array, not in a block
 * @param accesses two for a race, none for a result that was left unwritten, and otherwise one
 */
public record Finding(
    Kind kind, String kernel, String reference, List<Long> element, List<Access> accesses) {
  /** What is wrong. */
  public enum Kind {
    /** Two accesses, one of them a write, that nothing orders. */
    RACE,
    /** Memory that nothing wrote is read, or is left in a result. */
    UNINITIALIZED,
    /** An index lies outside its block, or a block outside its array. */
    OUT_OF_BOUNDS,
    /** A wait with no copy to wait for. */
    UNMATCHED_WAIT,
    /** A copy that nothing waits for. */
    UNFINISHED_COPY
  }

  /** What a kernel did to memory. */
  public enum AccessKind {
    /** A load. */
    READ,
    /** A store. */
    WRITE,
    /** An asynchronous copy from it. */
    COPY_READ,
    /** An asynchronous copy to it. */
    COPY_WRITE,
    /** A wait on a semaphore. */
    WAIT
  }

  /**
   * One side of a finding. That of an asynchronous copy has the step and the place of its start.
   *
   * @param kind what it did
   * @param step its index along each axis of the grid
   * @param place such as "Model.java:12"
   */
  public record Access(AccessKind kind, List<Long> step, String place) {}

  private static final int INDEX_BYTES = (1 + Native.RD_MAX_RANK) * Long.BYTES;
  private static final int ACCESS_BYTES = Long.BYTES + INDEX_BYTES + Native.RD_MAX_FINDING_TEXT;
  private static final int BYTES =
      3 * Long.BYTES + 2 * Native.RD_MAX_FINDING_TEXT + INDEX_BYTES + 2 * ACCESS_BYTES;

  static Finding read(String message) {
    long[] words = new long[BYTES / Long.BYTES];
    words[0] = BYTES;
    Native.rd_finding_read(message, words);
    ByteBuffer fields = ByteBuffer.allocate(BYTES).order(ByteOrder.nativeOrder());
    fields.asLongBuffer().put(words);
    Kind kind = Kind.values()[(int) fields.position(Long.BYTES).getLong()];
    String kernel = text(fields);
    String reference = text(fields);
    List<Long> element = index(fields);
    List<Access> accesses = new ArrayList<>();
    for (long left = fields.getLong(); left > 0; left--) {
      accesses.add(
          new Access(AccessKind.values()[(int) fields.getLong()], index(fields), text(fields)));
    }
    return new Finding(kind, kernel, reference, element, List.copyOf(accesses));
  }

  private static List<Long> index(ByteBuffer fields) {
    int rank = (int) fields.getLong();
    Long[] index = new Long[Native.RD_MAX_RANK];
    Arrays.setAll(index, axis -> fields.getLong());
    return List.of(Arrays.copyOf(index, rank));
  }

  private static String text(ByteBuffer fields) {
    byte[] bytes = new byte[Native.RD_MAX_FINDING_TEXT];
    fields.get(bytes);
    String padded = Utf8.decode(bytes);
    return padded.substring(0, padded.indexOf(0));
  }
}
