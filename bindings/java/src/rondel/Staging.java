package rondel;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;

/** The native memory of one call. Heap arrays are copied through it, so none stays pinned. */
final class Staging implements AutoCloseable {
  private final List<Long> blocks = new ArrayList<>();
  private final List<HostTensor> direct = new ArrayList<>();

  /** Returns the address of the tensor's elements, or of a copy. */
  long forReading(HostTensor host) {
    long address = forWriting(host);
    host.copyTo(address);
    return address;
  }

  /** Returns an address to write the tensor's elements to, before {@link HostTensor#copyFrom}. */
  long forWriting(HostTensor host) {
    if (!host.isDirect()) {
      return allocate(host.byteCount());
    }
    direct.add(host);
    return host.address();
  }

  /** Returns the address of a copy of some text. */
  long text(String text) {
    byte[] bytes = Utf8.encode(text);
    return forReading(HostTensor.of(bytes, bytes.length));
  }

  /** Returns the address of a copy of some arrays, one after another. */
  long words(long[]... parts) {
    long count = 0;
    for (long[] part : parts) {
      count += part.length;
    }
    long start = allocate(count * Long.BYTES);
    long next = start;
    for (long[] part : parts) {
      Native.copy_from_array(next, part, (long) part.length * Long.BYTES);
      next += (long) part.length * Long.BYTES;
    }
    return start;
  }

  long allocate(long bytes) {
    long address = Native.malloc(Math.max(bytes, 1));
    if (address == 0) {
      throw new RondelException.Memory("no room for a copy of " + bytes + " bytes");
    }
    blocks.add(address);
    return address;
  }

  @Override
  public void close() {
    blocks.forEach(Native::free);
    Reference.reachabilityFence(direct);
  }
}
