package embedding;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import rondel.RondelException;

/** An HTTP service that embeds sentences with a saved Rondel program. */
public final class Server {
  private static final long GRACE_SECONDS = EmbedHandler.MAX_TIMEOUT.toSeconds() + 5;

  /** The JDK's server has no limits unless these properties set them. Times are in seconds. */
  private static final Map<String, String> SETTINGS =
      Map.of(
          "jdk.httpserver.maxConnections", "256",
          "sun.net.httpserver.maxReqTime", "10",
          "sun.net.httpserver.maxRspTime", "30",
          "sun.net.httpserver.nodelay", "true");

  private Server() {}

  public static void main(String[] arguments) {
    if (arguments.length < 1 || arguments.length > 3) {
      System.err.println("usage: server FOLDER [PORT [HOST]]");
      System.exit(2);
    }
    try {
      int port = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 8080;
      String host = arguments.length > 2 ? arguments[2] : "127.0.0.1";
      start(Path.of(arguments[0]), new InetSocketAddress(host, port));
    } catch (IOException | IllegalArgumentException | RondelException failure) {
      System.err.println("cannot start: " + failure);
      System.exit(1);
    }
  }

  private static void start(Path folder, InetSocketAddress address) throws IOException {
    SETTINGS.forEach(System.getProperties()::putIfAbsent);
    Embedder embedder = new Embedder(folder);
    ExecutorService requests = Executors.newCachedThreadPool();
    HttpServer server = HttpServer.create(address, 256);
    server.createContext("/", new EmbedHandler(embedder));
    server.setExecutor(requests);
    server.start();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(server, requests, embedder)));
    System.out.println(
        "http://" + address.getHostString() + ":" + server.getAddress().getPort() + "/embed");
  }

  /** Takes no more requests, and lets those in progress finish. */
  private static void stop(HttpServer server, ExecutorService requests, Embedder embedder) {
    requests.shutdown();
    try (embedder) {
      // Unlike the server's own wait, this one ends as soon as there is nothing to wait for.
      requests.awaitTermination(GRACE_SECONDS, TimeUnit.SECONDS);
      server.stop(0);
    } catch (InterruptedException impatient) {
      Thread.currentThread().interrupt();
    }
  }
}
