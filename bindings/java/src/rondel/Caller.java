package rondel;

/** Finds the user's code on the stack. */
final class Caller {
  private Caller() {}

  /** Returns the file and line that called into this package, such as "Model.java:12". */
  static String place() {
    StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
    return walker
        .walk(frames -> frames.filter(Caller::isOutside).findFirst())
        .map(frame -> frame.getFileName() + ":" + frame.getLineNumber())
        .orElse("");
  }

  private static boolean isOutside(StackWalker.StackFrame frame) {
    return !frame.getDeclaringClass().getPackageName().equals(Caller.class.getPackageName());
  }
}
