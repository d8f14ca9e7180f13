package dev.curfew;

import java.time.Duration;
import java.time.ZoneId;
import java.time.temporal.Temporal;

/**
 * When an entry ends, and what else a write says about it. Immutable, so keep it in a constant.
 * Curfew resolves the text, and refuses what it does not understand.
 *
 * <pre>{@code Rule.expires("midnight").tz("Asia/Shanghai").stale("10m")}</pre>
 */
public final class Rule {
  /** No rule of the entry's own: its groups' rule applies, or else the service's default. */
  public static final Rule DEFAULT = new Rule(Params.NONE, null);

  final Params params;
  final String hold;

  private Rule(Params params, String hold) {
    this.params = params;
    this.hold = hold;
  }

  /**
   * A word such as {@code midnight}, {@code hour}, {@code month}, {@code never} or {@code keep}.
   */
  public static Rule expires(String word) {
    return DEFAULT.with("expires", word);
  }

  /** Ends after a duration such as {@code 15m}. */
  public static Rule ttl(String duration) {
    return DEFAULT.with("ttl", duration);
  }

  /** Ends after this long. */
  public static Rule ttl(Duration duration) {
    return DEFAULT.with("ttl", duration);
  }

  /** Ends at an instant, or at the next time of day such as {@code 06:00}. */
  public static Rule at(String instant) {
    return DEFAULT.with("at", instant);
  }

  /** Ends at this instant. One with no offset is read in the rule's zone. */
  public static Rule at(Temporal instant) {
    return DEFAULT.with("at", instant);
  }

  /** Ends at the pattern's next match. */
  public static Rule cron(String pattern) {
    return DEFAULT.with("cron", pattern);
  }

  /** The zone whose calendar counts. */
  public Rule tz(String zone) {
    return with("tz", zone);
  }

  /** The zone whose calendar counts. */
  public Rule tz(ZoneId zone) {
    return with("tz", zone);
  }

  /** Counts calendar periods from this date or instant, such as a billing day. */
  public Rule anchor(String instant) {
    return with("anchor", instant);
  }

  /** Counts calendar periods from this date or instant. */
  public Rule anchor(Temporal instant) {
    return with("anchor", instant);
  }

  /** A ceiling: the entry ends by this calendar word or instant, whatever else is said. */
  public Rule until(String wordOrInstant) {
    return with("until", wordOrInstant);
  }

  /** A ceiling: the entry ends by this instant. */
  public Rule until(Temporal instant) {
    return with("until", instant);
  }

  /** Counts the rule from the time when the data was read. */
  public Rule from(Temporal instant) {
    return with("from", instant);
  }

  /** Delays the deadline by a random time up to this. */
  public Rule jitter(String duration) {
    return with("jitter", duration);
  }

  /** Delays the deadline by a random time up to this. */
  public Rule jitter(Duration duration) {
    return with("jitter", duration);
  }

  /** Lets {@code remember} answer with the old value this long past the deadline, during a load. */
  public Rule stale(String duration) {
    return with("stale", duration);
  }

  /** How long past the deadline the old value may stand in. */
  public Rule stale(Duration duration) {
    return with("stale", duration);
  }

  /** The groups that the entry joins. */
  public Rule groups(String... names) {
    return with("groups", names.length == 0 ? null : String.join(",", names));
  }

  /** Makes the entry yield an event when it ends. */
  public Rule notifying() {
    return with("notify", true);
  }

  /** How long {@code remember} makes others wait for a load before one of them loads too. */
  public Rule hold(String duration) {
    return new Rule(params, duration);
  }

  /** How long others wait for a load. */
  public Rule hold(Duration duration) {
    return hold(duration.toString());
  }

  /** Sets any parameter by its name in Curfew's manual, or removes it if the value is null. */
  public Rule with(String name, Object value) {
    return new Rule(params.with(name, value), hold);
  }

  @Override
  public String toString() {
    return params.fields().toString();
  }
}
