package dev.curfew.spring;

import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.databind.DatabindContext;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.jsontype.impl.TypeIdResolverBase;
import com.fasterxml.jackson.databind.type.TypeFactory;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Set;

/** Writes and reads the name of a value's class, for one place whose declared type is known. */
@SuppressWarnings("serial")
final class TypeNames extends TypeIdResolverBase {
  /** Jackson writes these two's constants as bare text, so their names say which enum it is. */
  private static final String ENUM_SET = "EnumSet of ";

  private static final String ENUM_MAP = "EnumMap of ";

  private final AllowedTypes allowed;
  private final JavaType declared;

  TypeNames(AllowedTypes allowed, JavaType declared) {
    this.allowed = allowed;
    // Jackson writes an Optional as its content.
    this.declared = declared.isReferenceType() ? declared.getReferencedType() : declared;
  }

  @Override
  public String idFromValue(Object value) {
    if (value instanceof EnumSet<?> set && isUnknown(declared.getContentType())) {
      return ENUM_SET + enumOf(set.isEmpty() ? EnumSet.complementOf(set) : set);
    }
    if (value instanceof EnumMap<?, ?> map && !map.isEmpty() && isUnknown(declared.getKeyType())) {
      return ENUM_MAP + enumOf(map.keySet());
    }
    return allowed.nameOf(value, declared.getRawClass());
  }

  @Override
  public String idFromValueAndType(Object value, Class<?> type) {
    return value == null ? type.getName() : idFromValue(value);
  }

  @Override
  public JavaType typeFromId(DatabindContext context, String name) {
    TypeFactory types = context.getTypeFactory();
    if (name.startsWith(ENUM_SET)) {
      return types.constructCollectionType(EnumSet.class, enumNamed(name, ENUM_SET));
    }
    if (name.startsWith(ENUM_MAP)) {
      return types.constructMapType(EnumMap.class, enumNamed(name, ENUM_MAP), Object.class);
    }
    return context.constructSpecializedType(
        declared, allowed.resolve(name, declared.getRawClass()));
  }

  @Override
  public JsonTypeInfo.Id getMechanism() {
    return JsonTypeInfo.Id.CUSTOM;
  }

  private static boolean isUnknown(JavaType type) {
    return type == null || type.isJavaLangObject();
  }

  private static String enumOf(Set<?> constants) {
    return AllowedTypes.standardName(constants.iterator().next());
  }

  private Class<?> enumNamed(String name, String prefix) {
    Class<?> type = allowed.resolve(name.substring(prefix.length()), Enum.class);
    if (!type.isEnum()) {
      throw new IllegalArgumentException(type.getName() + " is not an enum");
    }
    return type;
  }
}
