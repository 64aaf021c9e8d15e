package rondel;

/** A number, a boolean or a dim. Beside a tensor it takes that dtype where its kind allows. */
public sealed interface Scalar extends Operand permits Dim, Words.Constant {
  /** Returns a boolean scalar. */
  static Scalar of(boolean value) {
    return new Words.Constant(Native.RD_VALUE_BOOL, value ? 1 : 0);
  }

  /** Returns an integer scalar. */
  static Scalar of(long value) {
    return new Words.Constant(Native.RD_VALUE_INT, value);
  }

  /** Returns a floating-point scalar. */
  static Scalar of(double value) {
    return new Words.Constant(Native.RD_VALUE_FLOAT, Double.doubleToRawLongBits(value));
  }

  /** Returns the integer that these bits stand for when read as unsigned. */
  static Scalar ofUnsigned(long bits) {
    return bits < 0 ? new Words.Constant(Native.RD_VALUE_UINT, bits) : of(bits);
  }
}
