package shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.curfew.Curfew;
import dev.curfew.CurfewException;
import dev.curfew.Rule;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.SpringApplication;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;
import org.springframework.cache.interceptor.SimpleKey;
import org.springframework.context.ConfigurableApplicationContext;
import shop.Shop.Charts;
import shop.Shop.Song;

/** Two copies of a Boot application on one Curfew, which runs at CURFEW_URL with a test clock. */
@Tag("service")
class ShopTest {
  private static final Song SONG = new Song("Nocturne", 5);
  private static final List<Song> OLD = List.of(SONG);
  private static final List<Song> NEW = List.of(new Song("Aubade", 6));

  private static ConfigurableApplicationContext first;
  private static ConfigurableApplicationContext second;

  private final Charts here = first.getBean(Charts.class);
  private final Charts there = second.getBean(Charts.class);
  private final Curfew curfew = first.getBean(Curfew.class);

  @BeforeAll
  static void startBoth() {
    Objects.requireNonNull(System.getenv("CURFEW_URL"), "CURFEW_URL is not set; run clients/check");
    first = start();
    second = start();
  }

  @AfterAll
  static void stopBoth() {
    first.close();
    second.close();
  }

  @BeforeEach
  void startAfresh() throws Exception {
    curfew.deletePrefix("spring:");
    moveClock("2031-03-01T20:00:00+08:00");
  }

  @Test
  void crowdOverBothApplicationsLoadsOnce() throws Exception {
    AtomicInteger loads = new AtomicInteger();
    Callable<List<Song>> slow =
        () -> {
          loads.incrementAndGet();
          Thread.sleep(300);
          return OLD;
        };
    List<Callable<List<Song>>> calls = new ArrayList<>();
    for (int i = 0; i < 32; i++) {
      calls.addAll(List.of(() -> here.top("Lima", slow), () -> there.top("Lima", slow)));
    }
    ExecutorService threads = Executors.newCachedThreadPool();
    for (Future<List<Song>> result : threads.invokeAll(calls)) {
      assertThat(result.get()).isEqualTo(OLD);
    }
    threads.shutdown();
    assertThat(loads).hasValue(1);
    assertThat(curfew.ttl("spring:ranking:Lima").orElseThrow().expiresAt())
        .isEqualTo("2031-03-02T00:00:00+08:00");
  }

  @Test
  void afterMidnightOthersGetTheOldValueWhileOneLoads() throws Exception {
    here.top("Lima", () -> OLD);
    moveClock("2031-03-02T00:00:01+08:00");
    assertThat(there.top("Lima", ShopTest::failing)).isEqualTo(OLD);
    Callable<List<Song>> load =
        () -> {
          assertThat(there.top("Lima", ShopTest::never)).isEqualTo(OLD);
          return NEW;
        };
    assertThat(here.top("Lima", load)).isEqualTo(NEW);
    assertThat(there.top("Lima", ShopTest::never)).isEqualTo(NEW);
  }

  @Test
  void methodsOwnExceptionReachesItsCaller() throws Exception {
    assertThatThrownBy(() -> here.top("Lima", ShopTest::failing)).isInstanceOf(IOException.class);
    CompletableFuture<Song> failed = CompletableFuture.failedFuture(new IOException());
    assertThatThrownBy(() -> here.later("Lima", () -> failed).get())
        .hasCauseInstanceOf(IOException.class);
    assertThat(there.top("Lima", () -> NEW)).isEqualTo(NEW);
  }

  @Test
  void nullsAreCached() throws Exception {
    assertThat(here.top("Atlantis", () -> null)).isNull();
    assertThat(there.top("Atlantis", ShopTest::never)).isNull();
    assertThat(here.song(1, () -> null)).isEmpty();
    assertThat(there.song(1, ShopTest::never)).isEmpty();
  }

  @Test
  void putsAndEvictionsShowInTheOtherApplication() {
    here.save(1, SONG);
    assertThat(there.song(1, ShopTest::never)).contains(SONG);
    assertThat(curfew.ttl("spring:songs:1").orElseThrow().expiresAt())
        .isEqualTo("2031-04-01T00:00:00Z");
    here.remove(1);
    assertThat(there.song(1, () -> null)).isEmpty();
  }

  @Test
  void futuresAreCachedByTheirValues() throws Exception {
    assertThat(here.later("Lima", () -> CompletableFuture.completedFuture(SONG)).get())
        .isEqualTo(SONG);
    assertThat(there.later("Lima", ShopTest::never).get()).isEqualTo(SONG);
    assertThat(here.songLater(1, () -> SONG).get()).isEqualTo(SONG);
    assertThat(there.songLater(1, ShopTest::never).get()).isEqualTo(SONG);
  }

  @Test
  void allEntriesRemovesOnlyThatCacheAndItsStandIns() throws Exception {
    here.top("Lima", () -> OLD);
    cache("ranking:weekly").put("Lima", 1);
    cache("ranking2").put("Lima", 2);
    curfew.put("ranking:Lima", 3, Rule.expires("month"));
    moveClock("2031-03-02T00:00:01+08:00");
    here.top("Oslo", () -> OLD);
    there.reset();
    assertThatThrownBy(() -> here.top("Lima", ShopTest::failing)).isInstanceOf(IOException.class);
    assertThat(here.top("Oslo", () -> NEW)).isEqualTo(NEW);
    assertThat(cache("ranking:weekly").get("Lima", Integer.class)).isEqualTo(1);
    assertThat(cache("ranking2").get("Lima", Integer.class)).isEqualTo(2);
    assertThat(curfew.get("ranking:Lima", Integer.class)).contains(3);
  }

  @Test
  void anyObjectIsKeyOfItsOwn() {
    String half = String.valueOf(Character.MIN_SURROGATE);
    List<Object> keys =
        List.of(
            "",
            " ",
            ".",
            "..",
            "a b",
            "a+b",
            "#",
            "@",
            "?",
            half,
            "日".repeat(400),
            "日".repeat(401),
            SimpleKey.EMPTY,
            new SimpleKey("a, b", "c"),
            new SimpleKey("a", "b, c"),
            SONG,
            OLD,
            NEW,
            Map.of("a", 1),
            new int[] {1},
            new Object[] {2},
            String.class);
    keys.forEach(key -> cache("any").put(key, keys.indexOf(key)));
    Cache other = second.getBean(CacheManager.class).getCache("any");
    keys.forEach(key -> assertThat(other.get(key, Integer.class)).isEqualTo(keys.indexOf(key)));
    assertThat(other.get(new ArrayList<>(OLD), Integer.class)).isEqualTo(keys.indexOf(OLD));
  }

  @Test
  void cacheKeepsSpringsContract() {
    Cache cache = cache("any");
    assertThat(cache.get("k")).isNull();
    assertThat(cache.retrieve("k").join()).isNull();
    assertThat(cache.putIfAbsent("k", "first")).isNull();
    assertThat(cache.putIfAbsent("k", "second").get()).isEqualTo("first");
    assertThatThrownBy(() -> cache.get("k", Long.class)).isInstanceOf(IllegalStateException.class);
    assertThat(List.of(cache.evictIfPresent("k"), cache.evictIfPresent("k")))
        .containsExactly(true, false);
    assertThatThrownBy(() -> cache.get("k", ShopTest::failing))
        .isInstanceOf(Cache.ValueRetrievalException.class)
        .hasCauseInstanceOf(IOException.class);
    assertThatThrownBy(() -> cache.get("k", AtomicInteger::new))
        .hasMessageContaining("allowed-packages");
    cache.put("k", null);
    assertThat(cache.get("k").get()).isNull();
    assertThat(List.of(cache.invalidate(), cache.invalidate())).containsExactly(true, false);
  }

  @Test
  void unreadableValueIsLoadedAgainAndReplaced() throws Exception {
    Object foreign = Map.of("value", List.of("java.util.Timer", Map.of()));
    curfew.putMany(
        Map.of("spring:ranking:Lima", foreign, "spring:songs:1", Map.of()), Rule.DEFAULT);
    assertThat(here.top("Lima", () -> NEW)).isEqualTo(NEW);
    assertThat(there.top("Lima", ShopTest::never)).isEqualTo(NEW);
    assertThat(here.song(1, () -> SONG)).contains(SONG);
  }

  @Test
  void refusedPutDoesNotLeaveTheOldValue() {
    here.save(1, SONG);
    here.save(1, new Song("x".repeat(11 << 20), 0));
    assertThat(there.song(1, () -> null)).isEmpty();
  }

  @Test
  void applicationStartsAndServesWithCurfewDown() throws Exception {
    try (Socket refusing = new Socket()) {
      refusing.bind(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0));
      String url = "--curfew.url=http://127.0.0.1:" + refusing.getLocalPort();
      try (ConfigurableApplicationContext alone = start(url, "--curfew.retry-for=0")) {
        Charts charts = alone.getBean(Charts.class);
        assertThat(charts.top("Lima", () -> NEW)).isEqualTo(NEW);
        assertThat(charts.song(1, () -> SONG)).contains(SONG);
        assertThatThrownBy(charts::reset).isInstanceOf(CurfewException.Unavailable.class);
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "--curfew.caches.ranking.tz=Mars/Olympus, curfew.caches.ranking is wrong",
    "--curfew.caches.ranking.expire=hour, curfew.caches.ranking.expire",
    "--curfew.url=, Set curfew.url"
  })
  void wrongSettingStopsTheStart(String setting, String complaint) {
    assertThatThrownBy(() -> start(setting)).hasStackTraceContaining(complaint);
  }

  @Test
  void springCacheTypeNoneTurnsCachingOff() throws Exception {
    try (ConfigurableApplicationContext plain = start("--spring.cache.type=none")) {
      plain.getBean(Charts.class).top("Lima", () -> OLD);
      assertThat(plain.getBean(Charts.class).top("Lima", () -> NEW)).isEqualTo(NEW);
    }
  }

  private static ConfigurableApplicationContext start(String... settings) {
    return SpringApplication.run(Shop.class, settings);
  }

  private static Cache cache(String name) {
    return first.getBean(CacheManager.class).getCache(name);
  }

  private static <T> T never() {
    throw new AssertionError("the method ran, though its result was cached");
  }

  private static <T> T failing() throws IOException {
    throw new IOException("the database is down");
  }

  private static void moveClock(String instant) throws Exception {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(System.getenv("CURFEW_URL") + "/v1/admin/clock"))
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString("{\"at\":\"" + instant + "\"}"))
            .build();
    assertThat(HttpClient.newHttpClient().send(request, BodyHandlers.ofString()).statusCode())
        .isEqualTo(200);
  }
}
