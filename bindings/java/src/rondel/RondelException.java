package rondel;

/** A failure of Rondel. Each kind is a subclass, and later versions may add kinds. */
public abstract class RondelException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private RondelException(String message) {
    super(message);
  }

  /** The native layer calls this to make what it throws. */
  static RondelException of(int code, byte[] utf8) {
    String message = Utf8.decode(utf8);
    return switch (code) {
      case Native.RD_ERROR_VALUE -> new Value(message);
      case Native.RD_ERROR_TYPE -> new Type(message);
      case Native.RD_ERROR_INDEX -> new Index(message);
      case Native.RD_ERROR_MEMORY -> new Memory(message);
      case Native.RD_ERROR_JIT -> new Jit(message);
      case Native.RD_ERROR_CLOSED -> new Closed(message);
      case Native.RD_ERROR_IO -> new Io(message);
      case Native.RD_ERROR_UNSUPPORTED -> new Unsupported(message);
      case Native.RD_ERROR_CANCELLED -> new Cancelled(Thread.currentThread().isInterrupted() ? message + "; its thread is interrupted" : message);
      case Native.RD_ERROR_DEADLINE -> new Deadline(message);
      case Native.RD_ERROR_KERNEL_CHECK -> new KernelCheck(message);
      default -> new Internal(message);
    };
  }

  /** A wrong shape, axis, number or file content. */
  public static final class Value extends RondelException {
    private static final long serialVersionUID = 1;

    Value(String message) {
      super(message);
    }
  }

  /** A wrong dtype, or a wrong kind of argument. */
  public static final class Type extends RondelException {
    private static final long serialVersionUID = 1;

    Type(String message) {
      super(message);
    }
  }

  /** An index out of range. */
  public static final class Index extends RondelException {
    private static final long serialVersionUID = 1;

    Index(String message) {
      super(message);
    }
  }

  /** An allocation failed. */
  public static final class Memory extends RondelException {
    private static final long serialVersionUID = 1;

    Memory(String message) {
      super(message);
    }
  }

  /** A capture that cannot be made. */
  public static final class Jit extends RondelException {
    private static final long serialVersionUID = 1;

    Jit(String message) {
      super(message);
    }
  }

  /** Something was used after it was closed, or after its scope or capture ended. */
  public static final class Closed extends RondelException {
    private static final long serialVersionUID = 1;

    Closed(String message) {
      super(message);
    }
  }

  /** A file that cannot be read. */
  public static final class Io extends RondelException {
    private static final long serialVersionUID = 1;

    Io(String message) {
      super(message);
    }
  }

  /** A device or a CPU that this build cannot use. */
  public static final class Unsupported extends RondelException {
    private static final long serialVersionUID = 1;

    Unsupported(String message) {
      super(message);
    }
  }

  /** A call that its {@link Canceller}, or an interrupt of its thread, stopped. */
  public static final class Cancelled extends RondelException {
    private static final long serialVersionUID = 1;

    Cancelled(String message) {
      super(message);
    }
  }

  /** A call that was still running at its deadline. */
  public static final class Deadline extends RondelException {
    private static final long serialVersionUID = 1;

    Deadline(String message) {
      super(message);
    }
  }

  /** The checker has found something wrong with a {@link Kernel}. */
  public static final class KernelCheck extends RondelException {
    private static final long serialVersionUID = 1;

    KernelCheck(String message) {
      super(message);
    }

    /** Returns what is wrong, with the element and the accesses. */
    public Finding finding() {
      return Finding.read(getMessage());
    }
  }

  /** A bug in Rondel. */
  public static final class Internal extends RondelException {
    private static final long serialVersionUID = 1;

    Internal(String message) {
      super(message);
    }
  }
}
