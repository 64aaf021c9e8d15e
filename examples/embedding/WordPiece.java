package embedding;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The tokenizer of uncased BERT. Text such as "[SEP]" stays text, and is never a special token. */
final class WordPiece {
  private static final int MAX_WORD = 100;
  private static final Pattern UNPRINTABLE =
      Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Co}\\x{FFFD}&&[^\\t\\r\\n]]");
  private static final Pattern ACCENTS = Pattern.compile("\\p{Mn}");

  /** Punctuation and Chinese characters, each of which is a word. */
  private static final String ALONE =
      "\\p{Punct}\\p{P}\\x{3400}-\\x{4DBF}\\x{4E00}-\\x{9FFF}\\x{F900}-\\x{FAFF}"
          + "\\x{20000}-\\x{2A6DF}\\x{2A700}-\\x{2CEAF}\\x{2F800}-\\x{2FA1F}";

  private static final Pattern WORD =
      Pattern.compile("[" + ALONE + "]|[^\\p{IsWhite_Space}" + ALONE + "]+");

  private final Map<String, Integer> ids = new HashMap<>();

  /** Reads a file with a piece on each line, in the order of their ids. */
  WordPiece(Path vocabulary) throws IOException {
    List<String> pieces = Files.readAllLines(vocabulary);
    for (int id = 0; id < pieces.size(); id++) {
      ids.put(pieces.get(id), id);
    }
    if (!ids.keySet().containsAll(List.of("[CLS]", "[SEP]", "[UNK]"))) {
      throw new IOException(vocabulary + " lacks one of [CLS], [SEP] and [UNK]");
    }
  }

  List<Integer> tokenize(String text) {
    List<Integer> tokens = new ArrayList<>(List.of(ids.get("[CLS]")));
    for (Matcher words = WORD.matcher(normalize(text)); words.find(); ) {
      tokens.addAll(split(words.group()));
    }
    tokens.add(ids.get("[SEP]"));
    return tokens;
  }

  private static String normalize(String text) {
    String decomposed =
        Normalizer.normalize(UNPRINTABLE.matcher(text).replaceAll(""), Normalizer.Form.NFD);
    // Letter by letter, since String.toLowerCase has a rule for a Greek word's last letter.
    int[] letters =
        ACCENTS.matcher(decomposed).replaceAll("").codePoints().map(Character::toLowerCase).toArray();
    return new String(letters, 0, letters.length);
  }

  /** Takes the longest known piece, again and again. A word that this cannot spell is unknown. */
  private List<Integer> split(String word) {
    List<Integer> unknown = List.of(ids.get("[UNK]"));
    if (word.codePointCount(0, word.length()) > MAX_WORD) {
      return unknown;
    }
    List<Integer> pieces = new ArrayList<>();
    for (int start = 0, end = word.length(); start < word.length(); ) {
      Integer id = ids.get((start == 0 ? "" : "##") + word.substring(start, end));
      if (id != null) {
        pieces.add(id);
        start = end;
        end = word.length();
      } else if (--end == start) {
        return unknown;
      }
    }
    return pieces;
  }
}
