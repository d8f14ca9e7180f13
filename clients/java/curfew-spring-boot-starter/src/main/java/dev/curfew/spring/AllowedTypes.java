package dev.curfew.spring;

import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.regex.Pattern;

/**
 * The classes that stored bytes may name: the JDK's plain data, and those in the given packages.
 * Whoever can write to the cache could otherwise make the application construct any class.
 */
record AllowedTypes(List<String> packages, ClassLoader classLoader) {
  private static final Pattern PLAIN_DATA =
      Pattern.compile(
          "java\\.lang\\.(Object|String|Boolean|Character|Byte|Short|Integer|Long|Float|Double)"
              + "|java\\.math\\.Big(Decimal|Integer)|java\\.time\\.\\w+|java\\.net\\.URI"
              + "|java\\.sql\\.(Date|Time|Timestamp)"
              + "|java\\.util\\.(UUID|Date|Locale|Currency|ArrayList|LinkedList|ArrayDeque"
              + "|(Hash|LinkedHash|Tree)(Set|Map)|concurrent\\.ConcurrentHashMap)"
              + "|\\[+[ZBCSIJFD]");
  private static final Pattern ARRAY = Pattern.compile("^\\[+L(.+);$");

  /**
   * The name to store. A collection of another class, such as what List.of or Hibernate returns,
   * comes back as the ordinary one of its kind.
   */
  String nameOf(Object value, Class<?> declared) {
    Class<?> type = value.getClass();
    boolean kept = type == declared || allows(type.getName());
    // A comparator is code and cannot be stored, but the order that it gave can.
    boolean ownOrder =
        value instanceof SortedMap<?, ?> map && map.comparator() != null
            || value instanceof SortedSet<?> set && set.comparator() != null;
    if (!kept || ownOrder || value instanceof Enum<?> || value instanceof ZoneId) {
      type = standardClass(value);
    }
    if (ownOrder && !declared.isAssignableFrom(type)) {
      throw new IllegalArgumentException("a " + declared.getName() + " would lose its comparator");
    }
    return declared.isAssignableFrom(type) ? type.getName() : declared.getName();
  }

  static String standardName(Object value) {
    return standardClass(value).getName();
  }

  private static Class<?> standardClass(Object value) {
    if (value instanceof Set) {
      return LinkedHashSet.class;
    } else if (value instanceof Collection) {
      return ArrayList.class;
    } else if (value instanceof Map) {
      return LinkedHashMap.class;
    } else if (value instanceof ZoneId) {
      return ZoneId.class;
    }
    return value instanceof Enum<?> constant ? constant.getDeclaringClass() : value.getClass();
  }

  /** Checks the name before it loads the class. The declared class is the code's own choice. */
  Class<?> resolve(String name, Class<?> declared) {
    if (name.equals(declared.getName())) {
      return declared;
    }
    if (!allows(name)) {
      throw new IllegalArgumentException(
          printable(name) + " is outside the application's packages and curfew.allowed-packages");
    }
    try {
      return Class.forName(name, false, classLoader);
    } catch (ClassNotFoundException | LinkageError e) {
      throw new IllegalArgumentException("there is no class " + printable(name));
    }
  }

  private boolean allows(String name) {
    String element = ARRAY.matcher(name).replaceFirst("$1");
    return PLAIN_DATA.matcher(element).matches()
        || packages.stream().anyMatch(allowed -> isIn(element, allowed));
  }

  /** The unnamed package holds only the classes whose names have no dot. */
  private static boolean isIn(String name, String allowed) {
    return allowed.isEmpty() ? !name.contains(".") : name.startsWith(allowed + ".");
  }

  private static String printable(String name) {
    return name.replaceAll("\\p{Cntrl}", "?");
  }
}
