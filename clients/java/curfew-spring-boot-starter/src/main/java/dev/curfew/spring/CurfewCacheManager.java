package dev.curfew.spring;

import dev.curfew.Curfew;
import dev.curfew.CurfewException;
import dev.curfew.spring.CurfewProperties.CacheRule;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.cache.Cache;
import org.springframework.cache.support.AbstractCacheManager;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Makes a cache for each name, with its rule from the settings. */
public final class CurfewCacheManager extends AbstractCacheManager implements DisposableBean {
  private static final Log LOG = LogFactory.getLog(CurfewCacheManager.class);

  private final Curfew curfew;
  private final CurfewProperties settings;
  private final TypedJson json;

  /** Runs the calls of methods that return a future, which must not block their own thread. */
  private final ExecutorService executor =
      Executors.newCachedThreadPool(new CustomizableThreadFactory("curfew-"));

  /**
   * Makes a manager, which the starter does by itself unless the application has one.
   *
   * @param packages the application's own packages, whose classes may be cached
   */
  public CurfewCacheManager(
      Curfew curfew, CurfewProperties settings, List<String> packages, ClassLoader classLoader) {
    this.curfew = curfew;
    this.settings = settings;
    List<String> allowed = new ArrayList<>(packages);
    allowed.addAll(settings.allowedPackages());
    json = new TypedJson(new AllowedTypes(allowed, classLoader));
  }

  @Override
  protected Collection<Cache> loadCaches() {
    checkRules();
    return settings.caches().keySet().stream().map(this::getMissingCache).toList();
  }

  @Override
  protected Cache getMissingCache(String name) {
    CacheRule rule = settings.caches().getOrDefault(name, settings.defaults());
    Keys keys = new Keys(settings.keyPrefix(), name);
    return new CurfewCache(
        name, curfew.withMaxAge(rule.maxAge()), rule.toRule(), keys, json, executor);
  }

  @Override
  public void destroy() {
    executor.shutdown();
  }

  /** A wrong rule, token or URL stops the start. A Curfew that is down does not. */
  private void checkRules() {
    Map<String, CacheRule> rules = new LinkedHashMap<>();
    settings.caches().forEach((name, rule) -> rules.put("curfew.caches." + name, rule));
    rules.put("curfew.defaults", settings.defaults());
    for (Map.Entry<String, CacheRule> rule : rules.entrySet()) {
      try {
        curfew.preview(rule.getValue().toRule());
      } catch (CurfewException e) {
        if (e.isOutage()) {
          LOG.warn("Starting without Curfew: " + e.getMessage());
          return;
        }
        // A rule whose one instant has passed is sound, and caches nothing.
        if (e.status() != 422) {
          String culprit = e.status() == 400 ? rule.getKey() : "curfew.url or curfew.token";
          throw new IllegalStateException(culprit + " is wrong: " + e.getMessage(), e);
        }
      }
    }
  }
}
