package adapter;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Locale;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.logging.Logger;
import rondel.RondelException;
import rondel.Scope;

/** Runs the shared suite through Rondel's Java API. See testsuite/PROTOCOL.md. */
public final class Adapter {
  /** What the form {@code throw} raises. */
  static final class HostException extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  static final PrintStream OUTPUT =
      new PrintStream(
          new BufferedOutputStream(new FileOutputStream(FileDescriptor.out)), false, UTF_8);

  /** The warnings of the current case, one on each line. */
  static final StringBuffer WARNINGS = new StringBuffer();

  /** Where {@link System.Logger} writes by default. Nothing else keeps it reachable. */
  private static final Logger LOGGER = Logger.getLogger("rondel");

  private static final Queue<AutoCloseable> OWNED = new ConcurrentLinkedQueue<>();

  private Adapter() {}

  /** Closes a thing when the case ends, and returns it. */
  static <T extends AutoCloseable> T own(T thing) {
    OWNED.add(thing);
    return thing;
  }

  static RuntimeException unchecked(Throwable error) {
    return error instanceof RuntimeException same ? same : new IllegalStateException(error);
  }

  /** Returns an error's code and message. */
  static String report(Throwable error) {
    if (error instanceof RondelException) {
      String words = error.getClass().getSimpleName().replaceAll("(?<=.)(?=[A-Z])", "_");
      String code = words.toLowerCase(Locale.ROOT);
      return code + " " + error.getMessage().replace('\n', ' ');
    }
    return (error instanceof HostException ? "host " : "adapter ")
        + error.toString().replace('\n', ' ');
  }

  public static void main(String[] arguments) throws Exception {
    LOGGER.setFilter(
        entry -> {
          WARNINGS.append(entry.getMessage()).append('\n');
          return false;
        });
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      try (Scope scope = new Scope()) {
        new Evaluator(scope, null).eval(Syntax.parse(line));
      } catch (RuntimeException error) {
        OUTPUT.println("failed " + report(error));
      }
      while (!OWNED.isEmpty()) {
        OWNED.remove().close();
      }
      WARNINGS.setLength(0);
      OUTPUT.println("done");
      OUTPUT.flush();
    }
  }
}
