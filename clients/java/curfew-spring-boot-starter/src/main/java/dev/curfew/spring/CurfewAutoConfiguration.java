package dev.curfew.spring;

import dev.curfew.Curfew;
import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurationPackages;
import org.springframework.boot.autoconfigure.condition.ConditionalOnExpression;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.cache.interceptor.CacheAspectSupport;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.Assert;

/** Gives the application a {@link Curfew}, and puts Spring's cache annotations on it. */
@AutoConfiguration(
    beforeName = {
      "org.springframework.boot.autoconfigure.cache.CacheAutoConfiguration",
      "org.springframework.boot.cache.autoconfigure.CacheAutoConfiguration"
    })
@EnableConfigurationProperties(CurfewProperties.class)
public class CurfewAutoConfiguration {
  /** Steps aside when the application picks another provider, as tests do with "none". */
  private static final String NO_OTHER_PROVIDER = "'${spring.cache.type:}'.isEmpty()";

  @Bean
  @ConditionalOnMissingBean
  Curfew curfew(CurfewProperties settings) {
    Assert.hasText(settings.url(), "Set curfew.url, such as http://localhost:8080");
    return Curfew.builder(settings.url())
        .token(settings.token())
        .timeout(settings.timeout())
        .retryFor(settings.retryFor())
        .build();
  }

  @Bean
  @ConditionalOnMissingBean(CacheManager.class)
  @ConditionalOnExpression(NO_OTHER_PROVIDER)
  CurfewCacheManager cacheManager(
      Curfew curfew, CurfewProperties settings, ConfigurableListableBeanFactory beans) {
    List<String> packages = new ArrayList<>();
    if (AutoConfigurationPackages.has(beans)) {
      packages.addAll(AutoConfigurationPackages.get(beans));
    }
    return new CurfewCacheManager(curfew, settings, packages, beans.getBeanClassLoader());
  }

  /** Without this, an application that forgot {@code @EnableCaching} would silently not cache. */
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnMissingBean(CacheAspectSupport.class)
  @ConditionalOnExpression(NO_OTHER_PROVIDER)
  @EnableCaching
  static class Annotations {}
}
