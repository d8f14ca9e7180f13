package dev.curfew.checks;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.curfew.Curfew;
import io.lettuce.core.RedisClient;
import io.lettuce.core.api.sync.RedisCommands;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Runs the Java rounds of the benchmark, as harness/bench.py describes. */
public final class Bench {
  private Bench() {}

  /** Takes Curfew's URL and Redis's. */
  public static void main(String[] args) throws Exception {
    ObjectMapper json = new ObjectMapper();
    Curfew curfew = new Curfew(args[0]);
    HttpClient http =
        HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .executor(Runnable::run)
            .build();
    RedisCommands<String, String> redis = RedisClient.create(args[1]).connect().sync();
    Callable<Object> bare =
        () -> {
          URI uri = URI.create(args[0] + "/v1/cache/bench");
          HttpRequest request = HttpRequest.newBuilder(uri).timeout(Duration.ofSeconds(5)).build();
          return json.readValue(http.send(request, BodyHandlers.ofByteArray()).body(), Map.class);
        };
    Map<String, Callable<Object>> ways =
        Map.of(
            "bare", bare,
            "client", () -> curfew.get("bench", Map.class).orElseThrow(),
            "redis", () -> json.readValue(redis.get("bench"), Map.class));

    ExecutorService threads = Executors.newFixedThreadPool(64);
    BufferedReader input =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      String[] round = line.split(" ");
      Callable<Object> way = ways.get(round[0]);
      long start = System.nanoTime();
      long end = start + (long) (Double.parseDouble(round[2]) * 1e9);
      Callable<Long> caller =
          () -> {
            long made = 0;
            do {
              way.call();
              made++;
            } while (System.nanoTime() < end);
            return made;
          };
      long cpuBefore = cpuNanos();
      long calls = 0;
      for (Future<Long> made :
          threads.invokeAll(Collections.nCopies(Integer.parseInt(round[1]), caller))) {
        calls += made.get();
      }
      System.out.println(
          calls + " " + (System.nanoTime() - start) / 1e9 + " " + (cpuNanos() - cpuBefore) / 1e9);
    }
    System.exit(0);
  }

  /** Of all Java threads. The process's own figure counts the compiler, and only in 10 ms ticks. */
  private static long cpuNanos() {
    long total = 0;
    for (long id : ManagementFactory.getThreadMXBean().getAllThreadIds()) {
      total += Math.max(0, ManagementFactory.getThreadMXBean().getThreadCpuTime(id));
    }
    return total;
  }
}
