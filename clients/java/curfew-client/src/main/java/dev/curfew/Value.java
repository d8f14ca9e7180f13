package dev.curfew;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Base64;
import java.util.Map;

/** A stored value. The caller names the type to read it as; the stored bytes never do. */
public final class Value {
  static final ObjectMapper DEFAULT_MAPPER =
      JsonMapper.builder()
          .findAndAddModules()
          .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
          .disable(SerializationFeature.WRITE_DURATIONS_AS_TIMESTAMPS)
          .disable(DeserializationFeature.ADJUST_DATES_TO_CONTEXT_TIME_ZONE)
          .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
          .build();

  private static final String JSON = "application/json";

  private final byte[] bytes;
  private final String contentType;
  private final ObjectMapper mapper;

  Value(byte[] bytes, String contentType, ObjectMapper mapper) {
    this.bytes = bytes;
    this.contentType = contentType;
    this.mapper = mapper;
  }

  /** Bytes to store as they are, under a content type of the caller's choice. */
  public static Value of(byte[] bytes, String contentType) {
    return new Value(bytes, contentType, DEFAULT_MAPPER);
  }

  static Value encode(Object value, ObjectMapper mapper) {
    if (value instanceof Value encoded) {
      return encoded;
    }
    if (value instanceof byte[] bytes) {
      return new Value(bytes, "application/octet-stream", mapper);
    }
    try {
      return new Value(mapper.writeValueAsBytes(value), JSON, mapper);
    } catch (IOException e) {
      throw new IllegalArgumentException("the value cannot be written as JSON", e);
    }
  }

  /** Reads the value inside a batch's result or an event. */
  static Value fromFields(JsonNode fields, ObjectMapper mapper) {
    byte[] bytes;
    if (fields.hasNonNull("base64")) {
      bytes = Base64.getDecoder().decode(fields.get("base64").textValue());
    } else if (fields.hasNonNull("text")) {
      bytes = fields.get("text").textValue().getBytes(UTF_8);
    } else {
      bytes = Json.write(fields.get("json"));
    }
    return new Value(bytes, fields.path("content_type").asText(JSON), mapper);
  }

  Map<String, Object> toFields() {
    return Map.of("base64", bytes, "content_type", contentType);
  }

  /** The stored bytes, still compressed if their writer gave a content encoding. */
  public byte[] bytes() {
    return bytes;
  }

  /** The type that their writer gave. */
  public String contentType() {
    return contentType;
  }

  /**
   * Reads JSON as this type. {@code byte[]} gives the stored bytes, and {@code String} text too.
   */
  public <T> T as(Class<T> type) {
    return as(mapper.constructType(type));
  }

  /** Reads JSON as a generic type, such as {@code new TypeReference<List<Song>>() {}}. */
  public <T> T as(TypeReference<T> type) {
    return as(mapper.constructType(type));
  }

  @SuppressWarnings("unchecked")
  <T> T as(JavaType type) {
    if (type.hasRawClass(Value.class)) {
      return (T) this;
    }
    if (type.hasRawClass(byte[].class)) {
      return (T) bytes;
    }
    if (type.hasRawClass(String.class) && contentType.regionMatches(true, 0, "text/", 0, 5)) {
      return (T) new String(bytes, UTF_8);
    }
    try {
      return mapper.readValue(bytes, type);
    } catch (IOException e) {
      throw new UncheckedIOException("the stored value is not a " + type.toCanonical(), e);
    }
  }
}
