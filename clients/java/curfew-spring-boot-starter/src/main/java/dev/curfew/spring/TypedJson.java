package dev.curfew.spring;

import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.BeanDescription;
import com.fasterxml.jackson.databind.DeserializationConfig;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.KeyDeserializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationConfig;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.cfg.ConstructorDetector;
import com.fasterxml.jackson.databind.cfg.MapperConfig;
import com.fasterxml.jackson.databind.deser.BeanDeserializerModifier;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.jsontype.NamedType;
import com.fasterxml.jackson.databind.jsontype.PolymorphicTypeValidator;
import com.fasterxml.jackson.databind.jsontype.TypeIdResolver;
import com.fasterxml.jackson.databind.jsontype.impl.LaissezFaireSubTypeValidator;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.BeanSerializerModifier;
import dev.curfew.Value;
import java.io.IOException;
import java.util.Collection;

/**
 * Stores objects as JSON with their classes' names, since Spring reads a cache without saying what
 * type it expects. Every name goes through {@link AllowedTypes}.
 */
final class TypedJson {
  private final ObjectMapper mapper;

  TypedJson(AllowedTypes allowed) {
    SimpleModule mapKeys = new SimpleModule();
    mapKeys.setSerializerModifier(new WriteMapKeys());
    mapKeys.setDeserializerModifier(new ReadMapKeys());
    mapper = byFields().addModule(mapKeys).setDefaultTyping(new Typing(allowed)).build();
  }

  /** Fields, unlike getters, hold all of an object's state and nothing that is computed. */
  static JsonMapper.Builder byFields() {
    return JsonMapper.builder()
        .findAndAddModules()
        .visibility(PropertyAccessor.GETTER, Visibility.NONE)
        .visibility(PropertyAccessor.IS_GETTER, Visibility.NONE)
        .visibility(PropertyAccessor.SETTER, Visibility.NONE)
        .visibility(PropertyAccessor.FIELD, Visibility.ANY)
        .constructorDetector(ConstructorDetector.USE_PROPERTIES_BASED)
        .enable(SerializationFeature.WRITE_DATES_WITH_ZONE_ID)
        .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
        .disable(SerializationFeature.FAIL_ON_EMPTY_BEANS)
        .disable(DeserializationFeature.ADJUST_DATES_TO_CONTEXT_TIME_ZONE);
  }

  /** Reads the bytes back at once, or a value that cannot be read would be a miss for ever. */
  Value write(Object value) {
    try {
      Value stored = Value.of(mapper.writeValueAsBytes(new Stored(value)), "application/json");
      read(stored);
      return stored;
    } catch (IOException | IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "Cannot cache a " + value.getClass().getName() + ": " + e.getMessage(), e);
    }
  }

  Object read(Value value) {
    try {
      Stored stored = mapper.readValue(value.bytes(), Stored.class);
      if (stored == null) {
        throw new IllegalArgumentException("it was not written by this starter");
      }
      return stored.value();
    } catch (IOException e) {
      String why = e instanceof JsonProcessingException json ? json.getOriginalMessage() : "" + e;
      throw new IllegalArgumentException(why.replaceAll("\\p{Cntrl}", "?"), e);
    }
  }

  /** Declaring the value as an Object makes Jackson name its class, even if that is final. */
  private record Stored(@JsonProperty(required = true) Object value) {}

  /** Names the class wherever the declared type leaves a choice. */
  @SuppressWarnings("serial")
  private static final class Typing extends ObjectMapper.DefaultTypeResolverBuilder {
    private final AllowedTypes allowed;

    Typing(AllowedTypes allowed) {
      // Jackson's validator is never asked: TypeNames resolves every name itself.
      super(ObjectMapper.DefaultTyping.NON_FINAL, LaissezFaireSubTypeValidator.instance);
      this.allowed = allowed;
      init(JsonTypeInfo.Id.CUSTOM, null).inclusion(JsonTypeInfo.As.WRAPPER_ARRAY);
    }

    @Override
    protected TypeIdResolver idResolver(
        MapperConfig<?> config,
        JavaType declared,
        PolymorphicTypeValidator validator,
        Collection<NamedType> subtypes,
        boolean writing,
        boolean reading) {
      return new TypeNames(allowed, declared);
    }
  }

  /**
   * JSON's keys are text, so a {@code Map<Long, User>} that a method returns would come back with
   * strings for keys. Where a map's key type is unknown, such a key becomes "@" and typed JSON.
   */
  @SuppressWarnings("serial")
  private final class WriteMapKeys extends BeanSerializerModifier {
    @Override
    public JsonSerializer<?> modifyKeySerializer(
        SerializationConfig config, JavaType type, BeanDescription bean, JsonSerializer<?> usual) {
      if (!type.isJavaLangObject()) {
        return usual;
      }
      return new JsonSerializer<Object>() {
        @Override
        public void serialize(Object key, JsonGenerator out, SerializerProvider provider)
            throws IOException {
          out.writeFieldName(
              key instanceof String text && !text.startsWith("@")
                  ? text
                  : "@" + mapper.writeValueAsString(new Stored(key)));
        }
      };
    }
  }

  @SuppressWarnings("serial")
  private final class ReadMapKeys extends BeanDeserializerModifier {
    @Override
    public KeyDeserializer modifyKeyDeserializer(
        DeserializationConfig config, JavaType type, KeyDeserializer usual) {
      if (!type.isJavaLangObject()) {
        return usual;
      }
      return new KeyDeserializer() {
        @Override
        public Object deserializeKey(String key, DeserializationContext context)
            throws IOException {
          return key.startsWith("@")
              ? mapper.readValue(key.substring(1), Stored.class).value()
              : key;
        }
      };
    }
  }
}
