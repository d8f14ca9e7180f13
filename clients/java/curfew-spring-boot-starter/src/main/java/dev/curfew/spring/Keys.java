package dev.curfew.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.temporal.Temporal;
import java.util.HexFormat;
import java.util.UUID;

/**
 * Turns Spring's keys, which may be any object, into one cache's keys in Curfew.
 *
 * <p>Text, numbers, dates and the like stay readable: {@code spring:users:42}. Any other object
 * becomes "@", its class and its fields. What Curfew would refuse becomes "#" and a hash.
 */
final class Keys {
  private static final int MAX_KEY_BYTES = 1024;
  private static final ObjectMapper FIELDS =
      TypedJson.byFields()
          .enable(MapperFeature.SORT_PROPERTIES_ALPHABETICALLY)
          .enable(SerializationFeature.ORDER_MAP_ENTRIES_BY_KEYS)
          .build();

  private final String prefix;

  Keys(String keyPrefix, String cacheName) {
    // With its colons left in, clearing the cache "a" would clear "a:b" too.
    prefix = keyPrefix + cacheName.replace("%", "%25").replace(":", "%3A") + ":";
  }

  String prefix() {
    return prefix;
  }

  String of(Object key) {
    String text = text(key);
    String whole = prefix + text;
    byte[] bytes = whole.getBytes(UTF_8);
    boolean fits = bytes.length <= MAX_KEY_BYTES && new String(bytes, UTF_8).equals(whole);
    return fits && !text.startsWith("#") ? whole : prefix + "#" + hash(text);
  }

  private static String text(Object key) {
    if (key instanceof CharSequence
        || key instanceof Number
        || key instanceof Boolean
        || key instanceof Character
        || key instanceof UUID
        || key instanceof Temporal) {
      String text = key.toString();
      return text.startsWith("@") ? "@" + text : text;
    }
    if (key instanceof Enum<?> constant) {
      return constant.name();
    }
    try {
      // Not toString(): it may leave fields out, and prints ("a, b", "c") as it does ("a", "b, c").
      return "@" + AllowedTypes.standardName(key) + FIELDS.writeValueAsString(key);
    } catch (JsonProcessingException e) {
      // Such as an entity whose fields lead back to itself.
      return "@" + key.getClass().getName() + ":" + key;
    }
  }

  private static String hash(String text) {
    // The chars themselves, since an encoder would turn every lone surrogate into "?".
    ByteBuffer chars = ByteBuffer.allocate(2 * text.length());
    chars.asCharBuffer().put(text);
    try {
      return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(chars.array()));
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("every Java platform has SHA-256", e);
    }
  }
}
