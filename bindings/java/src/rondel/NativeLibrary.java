package rondel;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;

/**
 * Loads the native library at the first call into it. No static initialiser does so, since a class
 * whose initialiser has failed can never be used again, and no longer says why.
 */
final class NativeLibrary {
  private static final String NAME = "rondel_jni";
  private static final String FILE = "lib" + NAME + ".so";
  private static final String FILE_PROPERTY = "rondel.library";
  private static final String FOLDER_PROPERTY = "rondel.tmpdir";

  private static volatile boolean loaded;

  private NativeLibrary() {}

  /** Throws an {@link UnsatisfiedLinkError} that names the cause. The next call tries again. */
  static void require() {
    if (!loaded) {
      load();
    }
  }

  private static synchronized void load() {
    if (loaded) {
      return;
    }
    String platform = System.getProperty("os.name") + " on " + System.getProperty("os.arch");
    if (!platform.equals("Linux on amd64")) {
      throw new UnsatisfiedLinkError("Rondel needs Linux on amd64, and this is " + platform);
    }
    String file = System.getProperty(FILE_PROPERTY);
    if (file != null) {
      loadNamed(file);
    } else {
      loadPacked();
    }
    loaded = true;
  }

  private static void loadNamed(String file) {
    try {
      System.load(Path.of(file).toAbsolutePath().toString());
    } catch (UnsatisfiedLinkError | InvalidPathException cause) {
      throw failure("load the native library that -D" + FILE_PROPERTY + " names", cause);
    }
  }

  private static void loadPacked() {
    String parent = System.getProperty(FOLDER_PROPERTY, System.getProperty("java.io.tmpdir"));
    try (InputStream packed = NativeLibrary.class.getResourceAsStream("linux-x86_64/" + FILE)) {
      if (packed == null) {
        loadFromLibraryPath();
      } else {
        unpackAndLoad(packed, parent);
      }
    } catch (IOException | InvalidPathException cause) {
      throw failure("unpack its native library" + inFolder(parent), cause);
    }
  }

  private static void loadFromLibraryPath() {
    try {
      System.loadLibrary(NAME);
    } catch (UnsatisfiedLinkError cause) {
      throw failure("load its native library, of which its jar has no copy", cause);
    }
  }

  /**
   * The folder is new, has a random name and is open to this user alone, so nobody else can plant a
   * library, and each class loader gets its own. A loaded library needs no file.
   */
  private static void unpackAndLoad(InputStream packed, String parent) throws IOException {
    Path folder = Files.createTempDirectory(Path.of(parent), "rondel-").toAbsolutePath();
    Path file = folder.resolve(FILE);
    try {
      Files.copy(packed, file);
      System.load(file.toString());
    } catch (UnsatisfiedLinkError cause) {
      throw failure("load its native library" + inFolder(parent), cause);
    } finally {
      // NFS keeps a mapped file, and so its folder. That must not undo a load that worked.
      file.toFile().delete();
      folder.toFile().delete();
    }
  }

  private static String inFolder(String parent) {
    return " in %s (if that is read-only, full or mounted noexec, choose another with -D%s)"
        .formatted(parent, FOLDER_PROPERTY);
  }

  private static UnsatisfiedLinkError failure(String attempt, Throwable cause) {
    UnsatisfiedLinkError error = new UnsatisfiedLinkError("Rondel cannot " + attempt + ": " + cause);
    error.initCause(cause);
    return error;
  }
}
