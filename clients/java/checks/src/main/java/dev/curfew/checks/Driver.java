package dev.curfew.checks;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.curfew.Curfew;
import dev.curfew.CurfewException;
import dev.curfew.Deadline;
import dev.curfew.EventPage;
import dev.curfew.Increment;
import dev.curfew.Quota;
import dev.curfew.Rule;
import dev.curfew.Value;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.logging.Logger;

/** Makes the Java client's calls for the shared cases, as harness/drivers.py describes. */
public final class Driver {
  private static final ObjectMapper JSON =
      JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
  private static final Logger LOG = Logger.getLogger("dev.curfew");

  private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
  private final AtomicInteger warnings = new AtomicInteger();
  private Curfew client;

  private Driver() {}

  /** Serves until its input ends. */
  public static void main(String[] args) throws Exception {
    new Driver().serve();
  }

  private void serve() throws Exception {
    LOG.setFilter(line -> warnings.incrementAndGet() < 0);
    for (String line; (line = input.readLine()) != null; ) {
      Map<String, Object> answer = new HashMap<>();
      try {
        answer.put("result", plain(perform(JSON.readTree(line))));
      } catch (LoaderException e) {
        answer.put("error", Map.of("code", "loader"));
      } catch (CurfewException e) {
        answer.put("error", describe(e));
      }
      answer.put("warnings", warnings.getAndSet(0));
      System.out.println(JSON.writeValueAsString(answer));
    }
  }

  private Object perform(JsonNode order) throws Exception {
    String key = order.path("key").asText();
    List<String> keys = order.path("keys").valueStream().map(JsonNode::asText).toList();
    Object value = nativeOf(order.path("value"));
    ObjectNode with = (ObjectNode) order.get("with");
    Curfew reads = client;
    if (with.has("max_age")) {
      reads = client.withMaxAge(nativeOf(with.remove("max_age")).toString());
    }
    switch (order.get("call").asText()) {
      case "connect" -> connect(order);
      case "delete" -> client.delete(key);
      case "delete_many" -> client.deleteMany(keys);
      default -> {
        return switch (order.get("call").asText()) {
          case "get" -> reads.get(key);
          case "get_many" -> pairs(reads.getMany(keys));
          case "put" -> client.put(key, value, rule(with));
          case "put_if_absent" -> client.putIfAbsent(key, value, rule(with));
          case "put_many" -> pairs(client.putMany(values(order), rule(with)));
          case "delete_if_present" -> client.deleteIfPresent(key);
          case "delete_prefix" -> client.deletePrefix(key);
          case "cut_off" -> client.cutOff(key, Duration.ofMillis(with.at("/grace/$ms").asLong()));
          case "ttl" -> client.ttl(key);
          case "ttl_many" -> pairs(client.ttlMany(keys));
          case "set_ttl" -> client.setTtl(key, rule(with));
          case "set_ttl_many" -> pairs(client.setTtlMany(keys, rule(with)));
          case "increment" -> client.increment(key, increment(with), rule(with));
          case "charge" -> client.charge(key, quota(with));
          case "quota" -> client.quota(key, quota(with));
          case "remember" -> reads.remember(key, Value.class, rule(with), this::load);
          case "crowd" -> crowd(key, order.get("value").asInt());
          case "events" -> events(with, order.get("value").asInt());
          default -> throw new IllegalArgumentException(order.toString());
        };
      }
    }
    return null;
  }

  private void connect(JsonNode order) {
    client =
        Curfew.builder(order.get("url").asText())
            .token(order.path("token").textValue())
            .timeout(Duration.ofMillis(order.get("timeout_ms").asLong()))
            .retryFor(Duration.ofMillis(order.get("retry_ms").asLong()))
            .build();
  }

  private Value load() throws IOException {
    System.out.println("{\"loading\": true}");
    JsonNode order = JSON.readTree(input.readLine());
    if (order.has("throws")) {
      throw new LoaderException();
    }
    Object value = nativeOf(order.get("returns"));
    return value instanceof byte[] bytes
        ? Value.of(bytes, "application/octet-stream")
        : Value.of(JSON.writeValueAsBytes(value), "application/json");
  }

  private Object crowd(String key, int size) throws Exception {
    AtomicInteger loads = new AtomicInteger();
    Callable<Integer> slowLoad =
        () -> {
          Thread.sleep(300);
          return loads.incrementAndGet();
        };
    Callable<Integer> call =
        () -> client.remember(key, Integer.class, Rule.DEFAULT, slowLoad::call);
    ExecutorService threads = Executors.newFixedThreadPool(size);
    boolean agreed = true;
    for (Future<Integer> value : threads.invokeAll(Collections.nCopies(size, call))) {
      agreed &= value.get() == 1;
    }
    threads.shutdown();
    return Map.of("loads", loads.get(), "agreed", agreed);
  }

  private Object events(JsonNode with, int count) {
    List<Object> seen = new ArrayList<>();
    for (EventPage page :
        client.events(with.path("after").textValue(), with.path("prefix").textValue())) {
      for (EventPage.Event event : page.events()) {
        seen.add(
            Map.of("key", event.key(), "value", event.value(), "expires_at", event.expiresAt()));
      }
      if (seen.size() >= count) {
        return Map.of("events", seen, "cursor", page.cursor());
      }
    }
    return null;
  }

  private static Rule rule(JsonNode with) {
    Rule rule = Rule.DEFAULT;
    for (Map.Entry<String, JsonNode> param : with.properties()) {
      JsonNode value = param.getValue();
      rule =
          switch (param.getKey()) {
            case "by", "max", "min", "idempotency_key" -> rule;
            case "hold" -> rule.hold(nativeOf(value).toString());
            case "notify" -> rule.notifying();
            case "groups" -> rule.groups(JSON.convertValue(value, String[].class));
            default -> rule.with(param.getKey(), nativeOf(value));
          };
    }
    return rule;
  }

  private static Increment increment(JsonNode with) {
    Increment increment = Increment.by(with.get("by").asLong());
    increment = with.has("max") ? increment.max(with.get("max").asLong()) : increment;
    increment = with.has("min") ? increment.min(with.get("min").asLong()) : increment;
    return increment.idempotencyKey(with.path("idempotency_key").textValue());
  }

  private static Quota quota(JsonNode with) {
    Quota quota = Quota.per("day", with.get("day").asLong());
    quota = with.has("month") ? quota.and("month", with.get("month").asLong()) : quota;
    if (with.has("from")) {
      quota = quota.refund(-with.get("by").asLong(), (Instant) nativeOf(with.get("from")));
    } else if (with.has("by")) {
      quota = quota.by(with.get("by").asLong());
    }
    return quota
        .tz(with.path("tz").textValue())
        .anchor(with.path("anchor").textValue())
        .idempotencyKey(with.path("idempotency_key").textValue());
  }

  private static Map<String, Object> values(JsonNode order) {
    Map<String, Object> values = new LinkedHashMap<>();
    order.get("values").forEach(pair -> values.put(pair.get(0).asText(), nativeOf(pair.get(1))));
    return values;
  }

  private static List<?> pairs(Map<String, ?> map) {
    return map.entrySet().stream().map(pair -> List.of(pair.getKey(), pair.getValue())).toList();
  }

  private static Object nativeOf(JsonNode node) {
    if (node.has("$bytes")) {
      return HexFormat.of().parseHex(node.get("$bytes").asText());
    } else if (node.has("$ms")) {
      return Duration.ofMillis(node.get("$ms").asLong());
    } else if (node.has("$instant")) {
      return Instant.ofEpochMilli(node.get("$instant").asLong());
    }
    return node.isMissingNode() ? null : JSON.convertValue(node, Object.class);
  }

  private static Object plain(Object result) {
    if (result instanceof Optional<?> optional) {
      return optional.isPresent() ? plain(optional.get()) : "$miss";
    } else if (result instanceof Value value) {
      if (value.contentType().endsWith("json")) {
        return value.as(Object.class);
      }
      return value.contentType().startsWith("text/")
          ? value.as(String.class)
          : Map.of("$bytes", HexFormat.of().formatHex(value.as(byte[].class)));
    } else if (result instanceof Deadline deadline) {
      return plain(deadline.expiresAt());
    } else if (result instanceof OffsetDateTime time) {
      return time.toInstant().toEpochMilli();
    } else if (result instanceof Increment.Count count) {
      Map<String, Object> fields = new HashMap<>(Map.of("value", count.value()));
      fields.put("remaining", count.remaining().isPresent() ? count.remaining().getAsLong() : null);
      return fields;
    } else if (result instanceof Quota.Window window) {
      return Map.of(
          "max",
          window.max(),
          "value",
          window.value(),
          "remaining",
          window.remaining(),
          "resets_at",
          plain(window.resetsAt()));
    } else if (result instanceof List<?> list) {
      return Arrays.asList(list.stream().map(Driver::plain).toArray());
    } else if (result instanceof Map<?, ?> map) {
      Map<Object, Object> fields = new HashMap<>();
      map.forEach((name, field) -> fields.put(name, plain(field)));
      return fields;
    }
    return result;
  }

  private static Object describe(CurfewException e) {
    Map<String, Object> error = new HashMap<>(Map.of("code", e.code(), "message", e.getMessage()));
    e.retryAfter()
        .ifPresent(wait -> error.put("retry_hours", Math.round(wait.toSeconds() / 3600.0)));
    if (e instanceof CurfewException.LimitReached limit) {
      limit.value().ifPresent(value -> error.put("value", value));
      error.put("windows", plain(limit.windows()));
    }
    return error;
  }

  @SuppressWarnings("serial")
  private static final class LoaderException extends IOException {}
}
