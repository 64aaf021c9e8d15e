package rondel;

/** A tensor or a scalar. Ops that take one also take a plain {@code long} or {@code double}. */
public sealed interface Operand permits Tensor, Scalar {}
