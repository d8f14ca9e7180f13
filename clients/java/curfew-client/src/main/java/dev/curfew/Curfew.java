package dev.curfew;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.curfew.Increment.Count;
import dev.curfew.Quota.Window;
import dev.curfew.Retries.Effect;
import java.net.URI;
import java.net.http.HttpClient;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.Optional;

/**
 * A client of Curfew. It pools its connections and is safe for threads, so make one and share it. A
 * {@code byte[]} is stored as it is, and any other value as JSON. Calls throw {@link
 * CurfewException}; a many-key call that throws may have changed some of its keys.
 */
public final class Curfew {
  /** How long a call that walks many entries may take, beyond the usual time limit. */
  private static final Duration WALK = Duration.ofMinutes(5);

  private static final String CACHE = "/v1/cache/";

  private final Transport transport;
  private final Params reads;

  /** Makes a client with the default settings. It connects on its first call. */
  public Curfew(String url) {
    this(new Transport(builder(url)), Params.NONE);
  }

  private Curfew(Transport transport, Params reads) {
    this.transport = transport;
    this.reads = reads;
  }

  /** Starts a client that needs a token or other settings. */
  public static Builder builder(String url) {
    return new Builder(url);
  }

  /** This client, but its reads accept a replica's own copy that was confirmed this recently. */
  public Curfew withMaxAge(Duration age) {
    return withMaxAge(age.toString());
  }

  /** The same, for text such as {@code 2s}. Null makes reads exact again. */
  public Curfew withMaxAge(String age) {
    return new Curfew(transport, reads.with("max_age", age));
  }

  /**
   * Returns the cached value, or loads and stores it. One caller in the whole fleet loads, and the
   * others wait for it or get the stand-in that {@link Rule#stale} allows. If the loader fails, the
   * next caller may load at once, and this one gets the stand-in or else the loader's exception. If
   * Curfew is down, this logs a warning and returns what the loader gives.
   */
  public <T, E extends Exception> T remember(
      String key, Class<T> type, Rule rule, Loader<T, E> loader) throws E {
    return new Refill(transport, key, rule, reads)
        .run(transport.mapper.constructType(type), loader);
  }

  /** The same, for a generic type such as {@code new TypeReference<List<Song>>() {}}. */
  public <T, E extends Exception> T remember(
      String key, TypeReference<T> type, Rule rule, Loader<T, E> loader) throws E {
    return new Refill(transport, key, rule, reads)
        .run(transport.mapper.constructType(type), loader);
  }

  /** Gets a value, to be read with {@link Value#as}. */
  public Optional<Value> get(String key) {
    Transport.Call call = transport.call("GET", reads.target(CACHE, key)).tolerating("not_found");
    return Optional.ofNullable(call.send(Effect.READ)).map(transport::value);
  }

  /** Gets a value as this type. A stored null is empty too. */
  public <T> Optional<T> get(String key, Class<T> type) {
    return get(key).map(value -> value.as(type));
  }

  /** Gets the values that are there, by key. */
  public Map<String, Value> getMany(Collection<String> keys) {
    Batch batch = new Batch(transport, "get").add(keys, reads);
    return batch.run(Effect.READ, result -> Value.fromFields(result, transport.mapper));
  }

  /** Stores a value, replacing any entry. */
  public Deadline put(String key, Object value, Rule rule) {
    return Deadline.of(putCall(key, value, rule).json(Effect.REPEATABLE));
  }

  /** Stores a value only if there is no entry, and says whether it did. */
  public boolean putIfAbsent(String key, Object value, Rule rule) {
    Transport.Call call = putCall(key, value, rule).header("If-None-Match", "*");
    return call.tolerating("precondition_failed").send(Effect.ONCE) != null;
  }

  /** Stores many values under one rule. */
  public Map<String, Deadline> putMany(Map<String, ?> values, Rule rule) {
    Batch batch = new Batch(transport, "put");
    values.forEach(
        (key, value) ->
            batch.add(key, rule.params, Value.encode(value, transport.mapper).toFields()));
    return batch.run(Effect.REPEATABLE, Deadline::of);
  }

  /** Deletes an entry and its stand-in, and keeps a load that is under way from being stored. */
  public void delete(String key) {
    transport.call("DELETE", Params.NONE.target(CACHE, key)).send(Effect.REPEATABLE);
  }

  /** Deletes an entry only if it has not ended. True means that it will yield no event. */
  public boolean deleteIfPresent(String key) {
    Transport.Call call = transport.call("DELETE", Params.NONE.target(CACHE, key));
    return call.header("If-Match", "*").tolerating("precondition_failed").send(Effect.ONCE) != null;
  }

  /** Deletes many entries. */
  public void deleteMany(Collection<String> keys) {
    new Batch(transport, "delete").add(keys, Params.NONE).run(Effect.REPEATABLE, result -> result);
  }

  /** Deletes every entry whose key starts with the prefix, and says how many there were. */
  public long deletePrefix(String prefix) {
    String target = Params.NONE.with("prefix", prefix).target("/v1/cache");
    return transport
        .call("DELETE", target)
        .taking(WALK)
        .json(Effect.REPEATABLE)
        .path("deleted")
        .asLong();
  }

  /** Ends every member of a group now, and says how many there were. */
  public long cutOff(String group) {
    return cutOff(group, Duration.ZERO);
  }

  /** Ends every member of a group after a time of grace. */
  public long cutOff(String group, Duration grace) {
    String path = Params.NONE.target("/v1/groups/", group) + "/cutoff";
    Transport.Call call = transport.call("POST", Params.NONE.with("grace", grace).target(path));
    return call.taking(WALK).json(Effect.REPEATABLE).path("members").asLong();
  }

  /** When an entry ends, if there is one. */
  public Optional<Deadline> ttl(String key) {
    return deadline("GET", Params.NONE.target("/v1/ttl/", key), Effect.READ);
  }

  /** The deadlines of the entries that are there, by key. */
  public Map<String, Deadline> ttlMany(Collection<String> keys) {
    return new Batch(transport, "get_ttl").add(keys, Params.NONE).run(Effect.READ, Deadline::of);
  }

  /** Changes only an entry's deadline, if there is an entry. */
  public Optional<Deadline> setTtl(String key, Rule rule) {
    return deadline("PUT", rule.params.target("/v1/ttl/", key), Effect.ONCE);
  }

  /** Changes the deadlines of the entries that are there, and returns them by key. */
  public Map<String, Deadline> setTtlMany(Collection<String> keys, Rule rule) {
    return new Batch(transport, "set_ttl").add(keys, rule.params).run(Effect.ONCE, Deadline::of);
  }

  /** The deadline that a rule would give now. Nothing is stored. */
  public Deadline preview(Rule rule) {
    Params timing = rule.params.with("stale", null).with("groups", null).with("notify", null);
    return Deadline.of(transport.call("GET", timing.target("/v1/expiry")).json(Effect.READ));
  }

  /**
   * Adds to a counter. The rule applies only when this creates the counter.
   *
   * @throws CurfewException.LimitReached if that would pass its limit
   */
  public Count increment(String key, Increment increment, Rule rule) {
    String target = increment.params.and(rule.params).target("/v1/counters/", key);
    JsonNode count = add(target, increment.idempotencyKey);
    return new Count(
        count.path("value").asLong(),
        Json.optionalLong(count.path("remaining")),
        Deadline.of(count));
  }

  /**
   * Charges every window of a quota, and returns them by name.
   *
   * @throws CurfewException.LimitReached if any would pass its limit
   */
  public Map<String, Window> charge(String key, Quota quota) {
    return Window.all(add(quota.params.target("/v1/quotas/", key), quota.idempotencyKey));
  }

  /** Shows a quota's windows, and charges nothing. */
  public Map<String, Window> quota(String key, Quota quota) {
    return Window.all(
        transport.call("GET", quota.params.target("/v1/quotas/", key)).json(Effect.READ));
  }

  /**
   * Follows expiry events, through outages, until the thread is interrupted.
   *
   * @param after a saved cursor, {@code "now"}, or null for the oldest event that is kept
   * @param prefix only keys that start with this, or null for all
   */
  public Iterable<EventPage> events(String after, String prefix) {
    return () -> new Follower(transport, after, prefix);
  }

  private Transport.Call putCall(String key, Object value, Rule rule) {
    Value body = Value.encode(value, transport.mapper);
    return transport.call("PUT", rule.params.target(CACHE, key)).body(body);
  }

  private Optional<Deadline> deadline(String method, String target, Effect effect) {
    JsonNode answer = transport.call(method, target).tolerating("not_found").json(effect);
    return Optional.ofNullable(answer).map(Deadline::of);
  }

  private JsonNode add(String target, String idempotencyKey) {
    Transport.Call call = transport.call("POST", target);
    if (idempotencyKey == null) {
      return call.json(Effect.ONCE);
    }
    if (!idempotencyKey.chars().allMatch(c -> c >= ' ' && c <= '~')) {
      throw CurfewException.invalid("an idempotency key must be printable ASCII");
    }
    return call.header("Idempotency-Key", idempotencyKey).json(Effect.REPEATABLE);
  }

  /** A client's settings. */
  public static final class Builder {
    final String url;
    String token;
    Duration timeout = Duration.ofSeconds(5);
    Duration retryFor = Duration.ofSeconds(3);
    ObjectMapper mapper = Value.DEFAULT_MAPPER;
    HttpClient http;

    private Builder(String url) {
      this.url = url.strip().replaceAll("/+$", "");
      if (!this.url.matches("(?i)https?://[^@?#]+") || URI.create(this.url).getHost() == null) {
        throw new IllegalArgumentException(
            "Curfew's URL must look like http://localhost:8080, with no password, and with no"
                + " underscore in the host's name");
      }
    }

    /** The bearer token, or null for none. */
    public Builder token(String token) {
      this.token = token == null || token.isBlank() ? null : token.strip();
      return this;
    }

    /** How long one attempt waits for its answer; 5 s by default. */
    public Builder timeout(Duration timeout) {
      this.timeout = timeout;
      return this;
    }

    /** How long a call is retried during an outage; 3 s by default. */
    public Builder retryFor(Duration retryFor) {
      this.retryFor = retryFor;
      return this;
    }

    /** The mapper that writes and reads the application's values. */
    public Builder mapper(ObjectMapper mapper) {
      this.mapper = mapper;
      return this;
    }

    /** An HTTP client of the application's own, as for a private certificate authority. */
    public Builder httpClient(HttpClient http) {
      this.http = http;
      return this;
    }

    /** Makes the client, which connects on its first call. */
    public Curfew build() {
      return new Curfew(new Transport(this), Params.NONE);
    }
  }
}
