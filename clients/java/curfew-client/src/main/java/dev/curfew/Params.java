package dev.curfew;

import java.nio.charset.StandardCharsets;
import java.time.ZonedDateTime;
import java.util.Collections;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;

/** A call's parameters, which go into a URL or into a batch's JSON. Immutable. */
record Params(Map<String, Object> fields) {
  static final Params NONE = new Params(Map.of());

  private static final HexFormat HEX = HexFormat.of().withUpperCase();

  /** Sets a parameter, or removes it if the value is null. Curfew reads what java.time prints. */
  Params with(String name, Object value) {
    Map<String, Object> copy = new LinkedHashMap<>(fields);
    if (value == null) {
      copy.remove(name);
    } else if (value instanceof ZonedDateTime time) {
      copy.put(name, time.toOffsetDateTime().toString());
    } else {
      copy.put(
          name, value instanceof Number || value instanceof Boolean ? value : value.toString());
    }
    return new Params(Collections.unmodifiableMap(copy));
  }

  Params and(Params others) {
    Map<String, Object> copy = new LinkedHashMap<>(fields);
    copy.putAll(others.fields);
    return new Params(Collections.unmodifiableMap(copy));
  }

  /** The target of a call on one key or group. */
  String target(String route, String key) {
    return target(route + encode(checkKey(key)));
  }

  String target(String path) {
    StringBuilder target = new StringBuilder(path);
    char separator = '?';
    for (Map.Entry<String, Object> field : fields.entrySet()) {
      target.append(separator).append(field.getKey()).append('=');
      target.append(encode(field.getValue().toString()));
      separator = '&';
    }
    return target.toString();
  }

  /** These three cannot be a URL's last segment: proxies would turn the call into another one. */
  static String checkKey(String key) {
    if (key.isEmpty() || key.equals(".") || key.equals("..")) {
      throw CurfewException.invalid("a key may not be empty, `.` or `..`");
    }
    return key;
  }

  /** URLEncoder will not do: it writes a space as "+", which in a path is another key. */
  static String encode(String text) {
    StringBuilder encoded = new StringBuilder(text.length() + 8);
    for (int i = 0; i < text.length(); ) {
      int c = text.codePointAt(i);
      i += Character.charCount(c);
      if (c < 128 && (Character.isLetterOrDigit(c) || "-._~:".indexOf(c) >= 0)) {
        encoded.append((char) c);
      } else if (Character.getType(c) == Character.SURROGATE) {
        // Java would encode it as "?", and so merge different keys.
        throw CurfewException.invalid("half of a surrogate pair is not Unicode text");
      } else {
        for (byte b : Character.toString(c).getBytes(StandardCharsets.UTF_8)) {
          encoded.append('%').append(HEX.toHexDigits(b));
        }
      }
    }
    return encoded.toString();
  }
}
