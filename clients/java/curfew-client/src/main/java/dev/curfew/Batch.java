package dev.curfew;

import com.fasterxml.jackson.databind.JsonNode;
import dev.curfew.Retries.Effect;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** One operation on many keys, sent in as many requests as Curfew's limits call for. */
final class Batch {
  private static final int MAX_OPERATIONS = 1000;
  private static final int MAX_BYTES = 4 << 20;

  private final Transport transport;
  private final String op;

  /** The JSON of each operation that has no result yet, by key. */
  private final Map<String, byte[]> pending = new LinkedHashMap<>();

  private final Map<String, JsonNode> found = new LinkedHashMap<>();

  Batch(Transport transport, String op) {
    this.transport = transport;
    this.op = op;
  }

  Batch add(Collection<String> keys, Params params) {
    keys.forEach(key -> add(key, params, Map.of()));
    return this;
  }

  void add(String key, Params params, Map<String, Object> value) {
    Map<String, Object> fields = new HashMap<>(params.fields());
    fields.putAll(value);
    fields.put("op", op);
    fields.put("key", Params.checkKey(key));
    fields.computeIfPresent("groups", (name, groups) -> List.of(groups));
    pending.put(key, Json.write(fields));
  }

  /** Runs the operations, and reads each result. Keys that were not found are left out. */
  <T> Map<String, T> run(Effect effect, Function<JsonNode, T> reader) {
    while (!pending.isEmpty()) {
      transport.retries.run(effect, this::sendSome);
    }
    Map<String, T> results = new LinkedHashMap<>();
    found.forEach((key, result) -> results.put(key, reader.apply(result)));
    return results;
  }

  private Void sendSome() {
    List<String> keys = new ArrayList<>();
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    body.writeBytes("{\"operations\":[".getBytes(StandardCharsets.UTF_8));
    for (Map.Entry<String, byte[]> operation : pending.entrySet()) {
      if (!keys.isEmpty()) {
        if (keys.size() == MAX_OPERATIONS
            || body.size() + operation.getValue().length > MAX_BYTES) {
          break;
        }
        body.write(',');
      }
      keys.add(operation.getKey());
      body.writeBytes(operation.getValue());
    }
    body.writeBytes("]}".getBytes(StandardCharsets.UTF_8));
    Value json = Value.of(body.toByteArray(), "application/json");
    settle(keys, Json.read(transport.call("POST", "/v1/batch").body(json).attempt().body()));
    return null;
  }

  /** Keeps the results that are final, and throws for the others so that only they are retried. */
  private void settle(List<String> keys, JsonNode answer) {
    int before = pending.size();
    CurfewException outage = null;
    CurfewException leftOut = null;
    for (int i = 0; i < keys.size(); i++) {
      JsonNode result = answer.path("results").path(i);
      int status = result.path("status").asInt(500);
      if (status < 300) {
        found.put(keys.get(i), result);
      } else if (!result.path("code").asText().equals("not_found")) {
        CurfewException error = CurfewException.of(status, result, null);
        if (status == 413 && op.equals("get")) {
          // The answer was full, so the next request asks for this value again.
          leftOut = error;
        } else if (!error.isOutage()) {
          throw error;
        } else if (outage == null || status == 504) {
          outage = error;
        }
        continue;
      }
      pending.remove(keys.get(i));
    }
    if (outage != null) {
      throw outage;
    }
    if (pending.size() == before) {
      throw leftOut;
    }
  }
}
