/**
 * Traces tensor code, compiles it to native code and replays it.
 *
 * <p>Every op is a method of a {@link rondel.Scope}, which owns the tensors made in it. Plain ops
 * are lazy: reading a value computes it. A {@link rondel.Jit} runs a function as one cached program
 * on each call, and a {@link rondel.Program} is compiled once and run by any number of threads.
 *
 * <p>A failure is a {@link rondel.RondelException}. No argument may be null.
 */
package rondel;
