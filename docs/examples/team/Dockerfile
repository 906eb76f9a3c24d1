# From the repository's root: docker build -f docs/examples/team/Dockerfile -t haft .
# Then: docker run -p 8080:8080 -v /etc/haft:/etc/haft:ro -v /srv/project:/srv/project --stop-timeout 60 haft
FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-wasip2 "$(uname -m)-unknown-linux-musl"
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p haft

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 haft \
    && install -d -o haft -m 700 /var/lib/haft /var/cache/haft
COPY --from=build /source/target/release/haft /usr/local/bin/haft
USER haft
ENV HAFT_CONFIG=/etc/haft/haft.toml HAFT_STATE=/var/lib/haft HAFT_CACHE=/var/cache/haft
VOLUME /var/lib/haft
EXPOSE 8080
ENTRYPOINT ["haft"]
CMD ["serve", "--http", "0.0.0.0:8080"]
