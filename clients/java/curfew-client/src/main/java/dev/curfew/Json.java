package dev.curfew;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.OffsetDateTime;
import java.util.OptionalLong;

/** The JSON of Curfew's own requests and answers, which the application's mapper never sees. */
final class Json {
  /** Values travel inside batches and events, so their digits must come through untouched. */
  private static final ObjectMapper MAPPER =
      JsonMapper.builder()
          .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
          .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
          .build();

  private Json() {}

  static JsonNode read(byte[] body) {
    try {
      return MAPPER.readTree(body);
    } catch (IOException e) {
      throw new CurfewException(500, "unexpected_answer", "the answer is not JSON", null);
    }
  }

  static JsonNode readOrMissing(byte[] body) {
    try {
      return MAPPER.readTree(body);
    } catch (IOException e) {
      return MissingNode.getInstance();
    }
  }

  static byte[] write(Object tree) {
    try {
      return MAPPER.writeValueAsBytes(tree);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static OffsetDateTime time(JsonNode field) {
    return field.isTextual() ? OffsetDateTime.parse(field.textValue()) : null;
  }

  static OptionalLong optionalLong(JsonNode field) {
    return field.isNumber() ? OptionalLong.of(field.longValue()) : OptionalLong.empty();
  }
}
