package rondel;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Text as C reads and writes it. Null stands for NULL. */
final class Utf8 {
  private Utf8() {}

  static byte[] encode(String text) {
    if (text == null) {
      return null;
    }
    if (text.indexOf(0) >= 0 || !UTF_8.newEncoder().canEncode(text)) {
      throw new RondelException.Value("the text \"" + text + "\" holds a NUL or half a character");
    }
    return (text + '\0').getBytes(UTF_8);
  }

  static String decode(byte[] bytes) {
    return bytes == null ? null : new String(bytes, UTF_8);
  }
}
