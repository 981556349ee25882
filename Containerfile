FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && strip target/release/hallmark

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/hallmark hallmark
COPY --from=build /source/target/release/hallmark /usr/local/bin/hallmark
USER 10001
ENV HALLMARK_HOME=/var/lib/hallmark HALLMARK_LISTEN=0.0.0.0:8080
VOLUME /var/lib/hallmark
EXPOSE 8080
ENTRYPOINT ["hallmark"]
CMD ["serve"]
