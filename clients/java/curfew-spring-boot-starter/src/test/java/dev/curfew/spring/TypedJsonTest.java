package dev.curfew.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.curfew.Value;
import java.math.BigDecimal;
import java.net.URI;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.Arrays;
import java.util.Collections;
import java.util.Date;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class TypedJsonTest {
  private static final AtomicBoolean TRAP_SPRUNG = new AtomicBoolean();

  private final TypedJson json = allowing("dev.curfew.spring");

  sealed interface Shape {}

  record Circle(double radius) implements Shape {}

  record Page<T>(List<T> items, Map<Long, Shape> byId, Optional<T> first, Set<DayOfWeek> days) {}

  enum Tier {
    GOLD {}
  }

  static class Bean {
    private long id = 7;
    private Object anything = 8L;

    public int getComputed() {
      throw new AssertionError("getters are not state");
    }
  }

  static class SubBean extends Bean {
    private final List<String> tags = List.of("a");
  }

  record Holder(Bean bean, Locale locale) {}

  static final class Immutable {
    private final String name;

    Immutable(String name) {
      this.name = name;
    }
  }

  static class Trap {
    static {
      TRAP_SPRUNG.set(true);
    }
  }

  static Stream<Arguments> values() {
    Circle circle = new Circle(2);
    return Stream.of(
            null,
            "text",
            5,
            5L,
            1.5f,
            'c',
            new BigDecimal("1.10"),
            UUID.randomUUID(),
            URI.create("urn:a"),
            new Date(5),
            Instant.ofEpochSecond(1, 1),
            LocalDate.of(2031, 3, 1),
            Duration.ofNanos(1_000_000_001),
            ZonedDateTime.parse("2031-03-01T00:00+08:00[Asia/Shanghai]"),
            ZoneId.of("Asia/Tokyo"),
            Tier.GOLD,
            circle,
            new byte[] {0, -1},
            new long[][] {{1}},
            new Shape[] {circle},
            List.of(1L, circle),
            Arrays.asList(null, "a"),
            Stream.of(circle).toList(),
            Collections.emptyMap(),
            Set.of(Tier.GOLD),
            EnumSet.of(DayOfWeek.MONDAY),
            EnumSet.noneOf(Tier.class),
            new Page<>(List.of(), Map.of(), Optional.of(1L), EnumSet.of(DayOfWeek.FRIDAY)),
            new EnumMap<>(Map.of(DayOfWeek.MONDAY, 1L)),
            Map.of(1L, circle, "1", 2, "@x", 3, circle, List.of(Map.of(4, 5L))),
            new TreeMap<>(Map.of(10, "a", 9, "b")),
            new Page<>(
                List.of(circle), Map.of(1L, circle), Optional.of(circle), Set.of(DayOfWeek.MONDAY)),
            new Page<>(List.of(1L), Map.of(), Optional.empty(), null))
        .map(value -> Arguments.of(value));
  }

  @ParameterizedTest
  @MethodSource("values")
  void valueComesBackEqual(Object value) {
    assertThat(json.read(json.write(value))).isEqualTo(value);
  }

  @Test
  void mapWithComparatorKeepsItsOrder() {
    Map<Integer, String> ranking = new TreeMap<>(Collections.reverseOrder());
    ranking.putAll(Map.of(1, "low", 2, "high"));
    assertThat(json.read(json.write(ranking))).hasToString("{2=high, 1=low}");
  }

  @Test
  void classesComeBackWithTheirFieldsAndSubclasses() {
    List<Object> value = List.of(new Holder(new SubBean(), Locale.JAPAN), new Immutable("n"));
    List<?> back = (List<?>) json.read(json.write(value));
    assertThat(back).usingRecursiveComparison().isEqualTo(value);
    assertThat(((Holder) back.get(0)).bean()).isInstanceOf(SubBean.class);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "['TRAP',{}]",
        "['[LTRAP;',[]]",
        "['java.util.ArrayList',[['TRAP',{}]]]",
        "['java.util.ArrayList<TRAP>',[{}]]",
        "['java.util.HashMap',{'@{\\'value\\':[\\'TRAP\\',{}]}':1}]",
        "['EnumSet of TRAP',['A']]",
        "['java.lang.Class','TRAP']",
        "['java.util.Timer',{}]",
        "['java.net.URL','file:/']"
      })
  void storedBytesCannotNameOtherClasses(String stored) {
    String text =
        ("{'value':" + stored + "}").replace('\'', '"').replace("TRAP", Trap.class.getName());
    Value value = Value.of(text.getBytes(UTF_8), "application/json");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> allowing("dev.curfew.spr").read(value))
        .withMessageContaining("curfew.allowed-packages");
    assertThat(TRAP_SPRUNG).isFalse();
  }

  @Test
  void valueThatCouldNotBeReadBackIsRefusedWhenWritten() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> allowing("shop").write(List.of(new Circle(1))))
        .withMessageContainingAll("TypedJsonTest$Circle", "curfew.allowed-packages");
  }

  private TypedJson allowing(String name) {
    return new TypedJson(new AllowedTypes(List.of(name), getClass().getClassLoader()));
  }
}
