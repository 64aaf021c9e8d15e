package rondel;

import java.lang.ref.Cleaner;

/** A native handle, which belongs either to a scope or to the caller. */
abstract class Handle {
  static final Cleaner CLEANER = Cleaner.create();

  final long value;

  /** The scope that this dies with, which the cleaner must leave alone while this is in use. */
  private Handle scope;

  private volatile Cleaner.Cleanable cleanable;

  Handle(long value, Handle scope) {
    this.value = value;
    this.scope = scope;
  }

  /** Marks this as the caller's, so that the cleaner releases it if the caller never does. */
  final void handToCaller() {
    if (cleanable == null) {
      long handle = value;
      cleanable = CLEANER.register(this, () -> Native.rd_release(handle));
      scope = null;
    }
  }

  final void release() {
    Cleaner.Cleanable registered = cleanable;
    if (registered == null) {
      Native.rd_release(value);
    } else {
      registered.clean();
    }
  }
}
