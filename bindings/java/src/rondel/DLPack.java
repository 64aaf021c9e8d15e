package rondel;

import java.lang.ref.Cleaner;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Owns a {@code DLManagedTensorVersioned}, the form in which libraries exchange tensors. Any thread
 * may use it.
 */
public final class DLPack implements AutoCloseable {
  /** The struct's address, or zero once it is gone. The cleaner shares this. */
  private final AtomicLong managed;

  private final Cleaner.Cleanable cleanable;

  private DLPack(AtomicLong managed) {
    this.managed = managed;
    cleanable = Handle.CLEANER.register(this, () -> delete(managed.getAndSet(0)));
  }

  /**
   * Takes over another library's {@code DLManagedTensorVersioned}. The address must be a valid one.
   * A tensor of a major version other than 1 is deleted and refused.
   */
  public static DLPack adopt(long address) {
    if (address == 0) {
      throw new RondelException.Value("the DLPack tensor's address is zero");
    }
    if (Native.dlpack_tensor(address) == 0) {
      delete(address);
      throw new RondelException.Unsupported("the DLPack tensor's major version is not 1");
    }
    return new DLPack(new AtomicLong(address));
  }

  /** Returns the address of the first element, which is valid while this is open and reachable. */
  public synchronized long dataAddress() {
    return Native.dlpack_first_element(address());
  }

  /** Returns whether writing to the elements is forbidden. */
  public synchronized boolean isReadOnly() {
    return Native.dlpack_is_read_only(address()) != 0;
  }

  /** Closes this and returns the struct's address, for a consumer that will call its deleter. */
  public synchronized long detach() {
    long address = address();
    managed.set(0);
    close();
    return address;
  }

  /** Calls the tensor's deleter. Closing it again does nothing. */
  @Override
  public synchronized void close() {
    cleanable.clean();
  }

  // Holding the lock also keeps this reachable.
  synchronized Tensor copyInto(Scope scope) {
    return new Tensor(Native.rd_tensor_from_dlpack(scope, Native.dlpack_tensor(address())), scope);
  }

  private long address() {
    long address = managed.get();
    if (address == 0) {
      throw new RondelException.Closed("the DLPack tensor is closed");
    }
    return address;
  }

  private static void delete(long address) {
    if (address != 0) {
      Native.dlpack_delete(address);
    }
  }
}
