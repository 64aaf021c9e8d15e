package test;

import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** How the packaged jars load their library. The arguments are the version and the two jars. */
public final class JarTest {
  private static final String LIBRARY = "rondel/linux-x86_64/librondel_jni.so";

  private static String version;
  private static Path full;
  private static Path runtimeOnly;
  private static Path scratch;

  private JarTest() {}

  public static void main(String[] arguments) throws Exception {
    version = arguments[0];
    full = Path.of(arguments[1]);
    runtimeOnly = Path.of(arguments[2]);
    scratch = Path.of(System.getenv("TEST_TMPDIR"));
    everyCallNamesTheCauseUntilItIsMended();
    classLoadersLoadAtOnceAndLeaveNothing();
    eachClassLoaderHasItsOwnEdition();
    aNamedFileNeedsNoFolder();
    anotherPlatformIsNamed();
    theLibraryOutlivesItsClassLoader();
  }

  private static void everyCallNamesTheCauseUntilItIsMended() throws Exception {
    Path missing = scratch.resolve("missing");
    System.setProperty("rondel.tmpdir", missing.toString());
    ClassLoader loader = loaderOf(runtimeOnly);
    try (ZipFile jar = new ZipFile(runtimeOnly.toFile())) {
      for (String name : jar.stream().map(ZipEntry::getName).toList()) {
        if (name.endsWith(".class")) {
          Class.forName(name.replace(".class", "").replace('/', '.'), true, loader);
        }
      }
    }
    List<Method> methods =
        Stream.of(loader.loadClass("rondel.Native").getDeclaredMethods())
            .filter(method -> Modifier.isPublic(method.getModifiers()))
            .toList();
    assert methods.size() > 100 : methods;
    for (Method method : methods) {
      method.setAccessible(true);
      Object[] zeros = Stream.of(method.getParameterTypes()).map(JarTest::zeroOf).toArray();
      expectFailure(() -> method.invoke(null, zeros), "NoSuchFile", missing + " ", "-Drondel.tmpdir");
    }
    Files.createDirectory(missing);
    assert versionIn(loader).equals(version);
  }

  private static void classLoadersLoadAtOnceAndLeaveNothing() throws Exception {
    Path folder = useNewFolder();
    long before = mappedCopies(folder);
    IntStream.range(0, 8)
        .parallel()
        .forEach(
            i -> {
              try {
                assert versionIn(loaderOf(runtimeOnly)).equals(version);
              } catch (Exception failure) {
                throw new AssertionError(failure);
              }
            });
    assert mappedCopies(folder) == before + 8;
    try (Stream<Path> left = Files.list(folder)) {
      assert left.toList().isEmpty();
    }
  }

  private static void eachClassLoaderHasItsOwnEdition() throws Exception {
    useNewFolder();
    try {
      addInPlainCode(loaderOf(runtimeOnly));
      throw new AssertionError("the runtime-only jar made a tensor");
    } catch (InvocationTargetException expected) {
      assert expected.getCause().getClass().getSimpleName().equals("Unsupported") : expected;
    }
    assert Arrays.equals(addInPlainCode(loaderOf(full)), new float[] {2, 4});
  }

  private static void aNamedFileNeedsNoFolder() throws Exception {
    System.setProperty("rondel.tmpdir", scratch.resolve("absent").toString());
    Path file = scratch.resolve("engine.so");
    System.setProperty("rondel.library", file.toString());
    ClassLoader loader = loaderOf(runtimeOnly);
    expectFailure(() -> versionIn(loader), "-Drondel.library", file.toString());
    try (ZipFile jar = new ZipFile(runtimeOnly.toFile())) {
      Files.copy(jar.getInputStream(jar.getEntry(LIBRARY)), file);
    }
    assert versionIn(loader).equals(version);
    System.clearProperty("rondel.library");
  }

  private static void anotherPlatformIsNamed() throws Exception {
    String real = System.setProperty("os.arch", "aarch64");
    expectFailure(() -> versionIn(loaderOf(runtimeOnly)), "Linux on aarch64");
    System.setProperty("os.arch", real);
  }

  private static void theLibraryOutlivesItsClassLoader() throws Exception {
    Path folder = useNewFolder();
    URLClassLoader loader = loaderOf(runtimeOnly);
    versionIn(loader);
    loader.close();
    WeakReference<ClassLoader> gone = new WeakReference<>(loader);
    loader = null;
    for (int i = 0; i < 5 || gone.get() != null; i++) {
      assert i < 500 : "the class loader is never collected";
      System.gc();
      Thread.sleep(10);
    }
    assert mappedCopies(folder) == 1;
  }

  private static float[] addInPlainCode(ClassLoader loader) throws Exception {
    Class<?> host = loader.loadClass("rondel.HostTensor");
    Class<?> tensor = loader.loadClass("rondel.Tensor");
    Class<?> operand = loader.loadClass("rondel.Operand");
    Class<?> type = loader.loadClass("rondel.Scope");
    try (AutoCloseable scope = (AutoCloseable) type.getConstructor().newInstance()) {
      Method of = host.getMethod("of", float[].class, long[].class);
      Object data = of.invoke(null, new float[] {1, 2}, new long[] {2});
      Object x = type.getMethod("fromHost", host).invoke(scope, data);
      Method add = type.getMethod("add", operand, operand);
      add.setAccessible(true);
      Object sum = type.getMethod("toHost", tensor).invoke(scope, add.invoke(scope, x, x));
      return (float[]) host.getMethod("floats").invoke(sum);
    }
  }

  private static Path useNewFolder() throws Exception {
    Path folder = Files.createTempDirectory(scratch, "unpack").toRealPath();
    System.setProperty("rondel.tmpdir", folder.toString());
    return folder;
  }

  private static long mappedCopies(Path folder) throws Exception {
    return Files.readAllLines(Path.of("/proc/self/maps")).stream()
        .filter(line -> line.contains(folder.toString()))
        .map(line -> line.substring(line.indexOf('/')))
        .distinct()
        .count();
  }

  private static URLClassLoader loaderOf(Path jar) throws Exception {
    return new URLClassLoader(new URL[] {jar.toUri().toURL()}, ClassLoader.getPlatformClassLoader());
  }

  private static Object versionIn(ClassLoader loader) throws Exception {
    return loader.loadClass("rondel.Rondel").getMethod("version").invoke(null);
  }

  private static Object zeroOf(Class<?> type) {
    return Array.get(Array.newInstance(type, 1), 0);
  }

  private static void expectFailure(Callable<?> call, String... parts) throws Exception {
    try {
      call.call();
    } catch (InvocationTargetException failure) {
      Throwable error = failure.getCause();
      if (error instanceof UnsatisfiedLinkError
          && Stream.of(parts).allMatch(error.getMessage()::contains)) {
        return;
      }
      throw new AssertionError("expected " + List.of(parts), error);
    }
    throw new AssertionError("expected a failure to load");
  }
}
