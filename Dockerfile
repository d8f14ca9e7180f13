# Curfew, with a Valkey server inside for `--embedded`. See docs/deployment.md.

ARG BUILD_IMAGE=rust:1.95-slim-trixie
ARG RUNTIME_IMAGE=debian:trixie-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM ${RUNTIME_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata valkey-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin curfew \
    && install -d -o curfew -g curfew /data
COPY --from=build /out/bin/curfew /usr/local/bin/curfew

# XDG_DATA_HOME rather than CURFEW_DATA_DIR, which is an error beside REDIS_URL.
ENV CURFEW_LISTEN=0.0.0.0:8080 XDG_DATA_HOME=/data
# A number, because Kubernetes cannot check `runAsNonRoot` against a name.
USER 10001:10001
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["curfew", "healthcheck"]
ENTRYPOINT ["curfew"]
