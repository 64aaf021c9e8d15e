package embedding;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import rondel.Canceller;
import rondel.RondelException;

/** POST /embed takes a sentence on each line, and answers with a JSON array of their vectors. */
record EmbedHandler(Embedder embedder) implements HttpHandler {
  static final Duration MAX_TIMEOUT = Duration.ofSeconds(10);
  private static final int MAX_BYTES = 128 * 1024;
  private static final String TIMEOUT = "timeout_ms=";

  @Override
  public void handle(HttpExchange exchange) throws IOException {
    try (exchange) {
      try {
        String vectors =
            embed(exchange).stream().map(Arrays::toString).collect(Collectors.joining(",\n"));
        send(exchange, 200, "application/json", "[" + vectors + "]");
      } catch (Refusal refusal) {
        send(exchange, refusal.status, "text/plain; charset=utf-8", refusal.getMessage());
      } catch (RuntimeException failure) {
        System.getLogger("embedding").log(System.Logger.Level.ERROR, "a request failed", failure);
        send(exchange, 500, "text/plain; charset=utf-8", "an internal error");
      }
    }
  }

  private List<float[]> embed(HttpExchange exchange) throws IOException, Refusal {
    if (!"/embed".equals(exchange.getRequestURI().getPath())) {
      throw new Refusal(404, "the only path is /embed");
    }
    if (!exchange.getRequestMethod().equals("POST")) {
      exchange.getResponseHeaders().set("Allow", "POST");
      throw new Refusal(405, "/embed takes POST");
    }
    try (Canceller deadline = Canceller.after(timeoutOf(exchange.getRequestURI().getQuery()))) {
      return embedder.embed(textOf(exchange).lines().toList(), deadline);
    } catch (RondelException.Deadline late) {
      throw new Refusal(504, "the deadline passed");
    } catch (RondelException.Value beyondTheModel) {
      throw new Refusal(422, beyondTheModel.getMessage());
    }
  }

  private static Duration timeoutOf(String query) throws Refusal {
    if (query == null || query.isEmpty()) {
      return MAX_TIMEOUT;
    }
    if (!query.matches(TIMEOUT + "\\d{1,18}")) {
      throw new Refusal(400, "the only parameter is timeout_ms, a whole number");
    }
    long asked = Long.parseLong(query.substring(TIMEOUT.length()));
    return Duration.ofMillis(Math.min(asked, MAX_TIMEOUT.toMillis()));
  }

  private static String textOf(HttpExchange exchange) throws IOException, Refusal {
    byte[] body = exchange.getRequestBody().readNBytes(MAX_BYTES + 1);
    if (body.length > MAX_BYTES) {
      throw new Refusal(413, "the request is over " + MAX_BYTES + " bytes");
    }
    try {
      return UTF_8.newDecoder().decode(ByteBuffer.wrap(body)).toString();
    } catch (CharacterCodingException malformed) {
      throw new Refusal(400, "the request is not UTF-8");
    }
  }

  private static void send(HttpExchange exchange, int status, String type, String text)
      throws IOException {
    exchange.getResponseHeaders().set("Content-Type", type);
    if (exchange.getRequestMethod().equals("HEAD")) {
      exchange.sendResponseHeaders(status, -1);
      return;
    }
    byte[] body = (text + "\n").getBytes(UTF_8);
    exchange.sendResponseHeaders(status, body.length);
    exchange.getResponseBody().write(body);
  }
}
