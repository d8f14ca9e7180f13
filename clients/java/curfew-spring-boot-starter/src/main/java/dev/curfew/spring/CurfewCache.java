package dev.curfew.spring;

import dev.curfew.Curfew;
import dev.curfew.CurfewException;
import dev.curfew.Rule;
import dev.curfew.Value;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.cache.Cache;
import org.springframework.cache.support.SimpleValueWrapper;

/**
 * One of Spring's caches. While Curfew is down, a read is a miss and a put is dropped, each with a
 * warning. An eviction throws, since only the application knows whether old data may stay.
 */
record CurfewCache(
    String name, Curfew curfew, Rule rule, Keys keys, TypedJson json, Executor executor)
    implements Cache {
  private static final Log LOG = LogFactory.getLog(CurfewCache.class);

  @Override
  public String getName() {
    return name;
  }

  @Override
  public Curfew getNativeCache() {
    return curfew;
  }

  @Override
  public ValueWrapper get(Object key) {
    try {
      return curfew.get(keys.of(key)).map(this::read).orElse(null);
    } catch (CurfewException e) {
      survive(e);
      return null;
    }
  }

  @Override
  @SuppressWarnings("unchecked")
  public <T> T get(Object key, Class<T> type) {
    ValueWrapper found = get(key);
    Object value = found == null ? null : found.get();
    if (value != null && type != null && !type.isInstance(value)) {
      throw new IllegalStateException("The value in cache " + name + " is not a " + type.getName());
    }
    return (T) value;
  }

  @Override
  @SuppressWarnings("unchecked")
  public <T> T get(Object key, Callable<T> loader) {
    Load load = new Load(key, loader);
    String stored = keys.of(key);
    ValueWrapper found = load.remember(stored);
    if (found == null && load.failure == null) {
      // The stored bytes are unreadable, and would be found again by every caller until they end.
      try {
        curfew.delete(stored);
      } catch (CurfewException e) {
        survive(e);
      }
      found = load.remember(stored);
    }
    if (load.failure != null && found == null) {
      throw load.failure;
    }
    return (T) (found != null ? found.get() : load.call());
  }

  @Override
  public CompletableFuture<ValueWrapper> retrieve(Object key) {
    return CompletableFuture.supplyAsync(() -> get(key), executor);
  }

  @Override
  public <T> CompletableFuture<T> retrieve(Object key, Supplier<CompletableFuture<T>> loader) {
    return CompletableFuture.supplyAsync(
        () -> {
          try {
            return get(key, () -> loader.get().join());
          } catch (ValueRetrievalException e) {
            throw e.getCause() instanceof CompletionException failure
                ? failure
                : new CompletionException(e.getCause());
          }
        },
        executor);
  }

  @Override
  public void put(Object key, Object value) {
    try {
      curfew.put(keys.of(key), json.write(value), rule);
    } catch (CurfewException e) {
      survive(e);
      if (!e.isOutage()) {
        // Curfew is up and refused the new value, so the old one must not be served in its place.
        evict(key);
      }
    }
  }

  @Override
  public ValueWrapper putIfAbsent(Object key, Object value) {
    String stored = keys.of(key);
    Value encoded = json.write(value);
    while (!curfew.putIfAbsent(stored, encoded, rule)) {
      Optional<Value> present = curfew.get(stored);
      ValueWrapper found = present.map(this::read).orElse(null);
      if (found != null) {
        return found;
      }
      present.ifPresent(unreadable -> curfew.delete(stored));
    }
    return null;
  }

  @Override
  public void evict(Object key) {
    curfew.delete(keys.of(key));
  }

  @Override
  public boolean evictIfPresent(Object key) {
    // Spring calls this to evict before a method runs, so it must be as sure as evict: it is
    // retried, and reaches a stand-in or a load under way, which a conditional delete would not.
    boolean present = curfew.ttl(keys.of(key)).isPresent();
    evict(key);
    return present;
  }

  @Override
  public void clear() {
    invalidate();
  }

  @Override
  public boolean invalidate() {
    return curfew.deletePrefix(keys.prefix()) > 0;
  }

  /** Bytes that another version of the application wrote, or anyone else, count as a miss. */
  private ValueWrapper read(Value value) {
    try {
      return new SimpleValueWrapper(json.read(value));
    } catch (IllegalArgumentException e) {
      LOG.warn("Ignoring a value in cache " + name + ": " + e.getMessage());
      return null;
    }
  }

  private void survive(CurfewException e) {
    if (!e.isSurvivable() && e.status() != 422) {
      throw e;
    }
    LOG.warn("Going on without cache " + name + ": " + e.getMessage());
  }

  /** Remembers what the loader did, so that its caller gets the very object or exception. */
  private final class Load {
    private final Object key;
    private final Callable<?> loader;
    private ValueWrapper loaded;
    private ValueRetrievalException failure;
    private IllegalArgumentException unstorable;

    Load(Object key, Callable<?> loader) {
      this.key = key;
      this.loader = loader;
    }

    ValueWrapper remember(String stored) {
      Value value = curfew.remember(stored, Value.class, rule, this::loadAndWrite);
      if (unstorable != null) {
        throw unstorable;
      }
      return loaded != null ? loaded : read(value);
    }

    private Value loadAndWrite() {
      loaded = new SimpleValueWrapper(call());
      try {
        return json.write(loaded.get());
      } catch (IllegalArgumentException e) {
        unstorable = e;
        throw e;
      }
    }

    Object call() {
      try {
        return loader.call();
      } catch (Exception e) {
        if (e instanceof InterruptedException) {
          Thread.currentThread().interrupt();
        }
        failure = new ValueRetrievalException(key, loader, e);
        throw failure;
      }
    }
  }
}
