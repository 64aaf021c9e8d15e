package rondel;

import java.util.List;

/** Tensor code to capture, for a {@link Jit} or a {@link Program}. */
@FunctionalInterface
public interface Body {
  /**
   * Records ops on the scope and returns the results. The other tensors that it makes die when it
   * returns, unless it keeps them. An exception abandons the capture and reaches the caller.
   */
  List<Tensor> apply(Scope scope, List<Tensor> inputs);
}
