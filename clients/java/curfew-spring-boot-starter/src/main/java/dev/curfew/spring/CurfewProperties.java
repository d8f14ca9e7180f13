package dev.curfew.spring;

import dev.curfew.Rule;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The settings under "curfew". An unknown one stops the start, so that a typo never turns into the
 * default rule.
 *
 * @param url where Curfew listens, such as http://localhost:8080
 * @param token the bearer token, if Curfew asks for one
 * @param timeout how long one attempt waits for its answer
 * @param retryFor how long a call is retried during an outage
 * @param keyPrefix what every key starts with, before its cache's name
 * @param allowedPackages packages whose classes may be cached, besides the application's own
 * @param defaults the rule of any cache that is not listed
 * @param caches each cache's rule, by name
 */
@ConfigurationProperties(prefix = "curfew", ignoreUnknownFields = false)
public record CurfewProperties(
    String url,
    String token,
    @DefaultValue("5s") Duration timeout,
    @DefaultValue("3s") Duration retryFor,
    @DefaultValue("spring:") String keyPrefix,
    @DefaultValue List<String> allowedPackages,
    @DefaultValue CacheRule defaults,
    @DefaultValue Map<String, CacheRule> caches) {

  /** One cache's rule. Each setting is the parameter of that name in Curfew's manual. */
  public record CacheRule(
      String expires,
      String ttl,
      String at,
      String cron,
      String tz,
      String anchor,
      String until,
      String jitter,
      String stale,
      @DefaultValue List<String> groups,
      String hold,
      String maxAge) {

    Rule toRule() {
      return Rule.expires(expires)
          .with("ttl", ttl)
          .with("at", at)
          .with("cron", cron)
          .tz(tz)
          .anchor(anchor)
          .until(until)
          .jitter(jitter)
          .stale(stale)
          .groups(groups.toArray(String[]::new))
          .hold(hold);
    }
  }

  /** Leaves out the token, since settings end up in logs. */
  @Override
  public String toString() {
    return "CurfewProperties[url=" + url + ", defaults=" + defaults + ", caches=" + caches + "]";
  }
}
