package dev.curfew;

/**
 * Computes a value that the cache lacks.
 *
 * @param <T> the value's type
 * @param <E> what it may throw, which {@code remember} passes on as it is
 */
@FunctionalInterface
public interface Loader<T, E extends Exception> {
  /** Computes the value. Null is a value too, and is cached. */
  T load() throws E;
}
