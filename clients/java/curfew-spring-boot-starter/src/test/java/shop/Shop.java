package shop;

import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.CachePut;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.stereotype.Service;

/** An application that does nothing to set up its cache. Tests pass in each method's work. */
@SpringBootApplication
class Shop {
  record Song(String title, long plays) {}

  @Service
  static class Charts {
    @Cacheable(cacheNames = "ranking", key = "#city", sync = true)
    public List<Song> top(String city, Callable<List<Song>> work) throws Exception {
      return work.call();
    }

    @Cacheable(cacheNames = "ranking", key = "#city", sync = true)
    public CompletableFuture<Song> later(String city, Supplier<CompletableFuture<Song>> work) {
      return work.get();
    }

    @CacheEvict(cacheNames = "ranking", allEntries = true)
    public void reset() {}

    @Cacheable(cacheNames = "songs", key = "#id")
    public Optional<Song> song(long id, Supplier<Song> work) {
      return Optional.ofNullable(work.get());
    }

    @Cacheable(cacheNames = "songs", key = "#id")
    public CompletableFuture<Song> songLater(long id, Supplier<Song> work) {
      return CompletableFuture.supplyAsync(work);
    }

    @CachePut(cacheNames = "songs", key = "#id")
    public Song save(long id, Song song) {
      return song;
    }

    @CacheEvict(cacheNames = "songs", beforeInvocation = true)
    public void remove(long id) {}
  }
}
