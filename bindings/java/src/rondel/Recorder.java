package rondel;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.function.Consumer;
import java.util.stream.LongStream;

/** What the generated {@link Ops} need of their scope. */
abstract class Recorder extends Handle {
  final Words words = new Words();
  int openCaptures;
  boolean inKernel;

  Recorder(long value) {
    super(value, null);
  }

  /** Lets the caller's code set options. It may record ops, so this precedes the op's words. */
  static <T> T configured(T options, Consumer<? super T> configure) {
    requireNonNull(configure, "the options are null").accept(options);
    return options;
  }

  /** Records the op whose arguments are in {@link #words}, and returns its first result. */
  final Tensor apply(int op) {
    return new Tensor(perform(op), this);
  }

  /** Like {@link #apply}, but returns the handle. In a kernel, any op may load or store. */
  final long perform(int op) {
    if (inKernel) {
      Native.rd_kernel_locate(this, Caller.place());
    }
    return words.apply(this, op);
  }

  abstract DType dtype(Tensor x);

  /**
   * Tells the open capture, if any, which line of the user's is about to read a value. That makes
   * the engine record the whole call, so it is only for what would break the graph anyway.
   */
  final void locateRead() {
    if (openCaptures > 0) {
      Native.rd_jit_locate_read(this, Caller.place());
    }
  }

  /** Like {@link #locateRead} for an index, which is read if it holds a mask. */
  final void locateMask(Index index) {
    if (openCaptures > 0 && index != null) {
      for (Object item : index.items) {
        if (item instanceof Tensor x && dtype(x) == DType.BOOL) {
          locateRead();
        }
      }
    }
  }

  /** Returns a tensor that the last native call made. */
  final Tensor result(long index) {
    return new Tensor(Native.rd_result(this, index), this);
  }

  final List<Tensor> results() {
    return LongStream.range(0, Native.rd_result_count(this)).mapToObj(this::result).toList();
  }
}
