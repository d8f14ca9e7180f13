package dev.curfew;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.curfew.Retries.Effect;
import java.io.IOException;
import java.net.ConnectException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpConnectTimeoutException;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.time.Duration;
import javax.net.ssl.SSLHandshakeException;

/** Sends calls over pooled connections, and turns every failure into a {@link CurfewException}. */
final class Transport {
  final Retries retries;
  final ObjectMapper mapper;

  private final HttpClient http;
  private final String url;
  private final String token;
  private final Duration timeout;

  Transport(Curfew.Builder settings) {
    url = settings.url;
    token = settings.token;
    timeout = settings.timeout;
    mapper = settings.mapper;
    retries = new Retries(settings.retryFor);
    http =
        settings.http != null
            ? settings.http
            : HttpClient.newBuilder()
                .version(HttpClient.Version.HTTP_1_1)
                // Shorter than a call's time limit, so that a call that was never sent says so.
                .connectTimeout(timeout.dividedBy(2))
                // Callers block and nothing else runs here, so a pool would only add thread hops.
                .executor(Runnable::run)
                .build();
  }

  Call call(String method, String target) {
    return new Call(method, target);
  }

  /** One call while it is being described. */
  final class Call {
    private final HttpRequest.Builder request;
    private final String method;
    private Duration limit = timeout;
    private String tolerated;

    private Call(String method, String target) {
      this.method = method;
      request = HttpRequest.newBuilder(URI.create(url + target));
      // GET is the default, and naming it would make the JDK publish an empty body on every read.
      if (!method.equals("GET")) {
        request.method(method, BodyPublishers.noBody());
      }
      if (token != null) {
        request.header("Authorization", "Bearer " + token);
      }
    }

    Call header(String name, String value) {
      request.header(name, value);
      return this;
    }

    Call body(Value value) {
      request.method(method, BodyPublishers.ofByteArray(value.bytes()));
      return header("Content-Type", value.contentType());
    }

    /** Allows for a call that Curfew may hold, or work on, this long. */
    Call taking(Duration time) {
      limit = timeout.plus(time);
      return this;
    }

    /** Makes the error with this code an answer of null. */
    Call tolerating(String code) {
      tolerated = code;
      return this;
    }

    HttpResponse<byte[]> send(Effect effect) {
      return retries.run(effect, this::attempt);
    }

    JsonNode json(Effect effect) {
      HttpResponse<byte[]> answer = send(effect);
      return answer == null ? null : Json.read(answer.body());
    }

    HttpResponse<byte[]> attempt() {
      HttpResponse<byte[]> answer;
      try {
        answer = http.send(request.timeout(limit).build(), head -> new TimedBody(timeout));
      } catch (ConnectException | HttpConnectTimeoutException | SSLHandshakeException e) {
        throw new CurfewException.Unavailable("cannot connect to " + url + ": " + e, null);
      } catch (IOException e) {
        throw new CurfewException.OutcomeUnknown("no answer from " + url + ": " + e);
      } catch (InterruptedException e) {
        throw Retries.interrupted();
      }
      if (answer.statusCode() < 300) {
        return answer;
      }
      JsonNode problem = Json.readOrMissing(answer.body());
      if (problem.path("code").asText().equals(tolerated)) {
        return null;
      }
      Duration retryAfter =
          answer
              .headers()
              .firstValue("Retry-After")
              .filter(seconds -> seconds.matches("\\d{1,9}"))
              .map(seconds -> Duration.ofSeconds(Long.parseLong(seconds)))
              .orElse(null);
      throw CurfewException.of(answer.statusCode(), problem, retryAfter);
    }
  }

  Value value(HttpResponse<byte[]> answer) {
    return new Value(answer.body(), answer.headers().firstValue("Content-Type").orElse(""), mapper);
  }
}
