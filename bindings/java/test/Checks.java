package test;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import rondel.Scope;

/** What the tests share. */
final class Checks {
  private Checks() {}

  /** Calls each public method, with a scope. */
  static void runAll(Object tests) throws ReflectiveOperationException {
    for (Method test : tests.getClass().getDeclaredMethods()) {
      if (test.getModifiers() == Modifier.PUBLIC) {
        try (Scope scope = new Scope()) {
          test.invoke(tests, scope);
        }
        System.out.println("passed " + test.getName());
      }
    }
  }

  static void eventually(String what, BooleanSupplier holds) throws InterruptedException {
    for (int tries = 0; !holds.getAsBoolean(); tries++) {
      if (tries == 10_000) {
        throw new AssertionError("gave up waiting until " + what);
      }
      Thread.sleep(1);
    }
  }

  static void same(Object got, Object want) {
    if (!Objects.deepEquals(got, want)) {
      throw new AssertionError("got and want: " + Arrays.deepToString(new Object[] {got, want}));
    }
  }

  static void fails(Class<? extends Throwable> type, String fragment, Runnable action) {
    try {
      action.run();
    } catch (Throwable thrown) {
      if (type.isInstance(thrown) && thrown.getMessage().contains(fragment)) {
        return;
      }
      throw new AssertionError("want a " + type + " that mentions " + fragment, thrown);
    }
    throw new AssertionError("want a " + type + ", but nothing was thrown");
  }
}
