# No container engine has run this file. From the checkout's root:
#   docker build -f deploy/Dockerfile -t turnout .
#   docker run -p 8080:8080 -e APP_KEY -e OPS_KEY -v /etc/turnout:/etc/turnout:ro -v turnout:/var/lib/turnout turnout
FROM debian:bookworm-slim AS build
COPY . /turnout
RUN TURNOUT_BUILD_DIR=/build /turnout/scripts/build

FROM debian:bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates libcurl4 libexpat1 libfmt9 libpcre2-8-0 libpq5 libsimdjson14 \
    libcld2-0 libicu72 libprometheus-cpp-core1.0 libre2-9 libssl3 libutf8proc2 libxxhash0 libzip4 libzstd1 zlib1g \
  && rm -r /var/lib/apt/lists/* \
  && useradd --system --create-home --home-dir /var/lib/turnout turnout
COPY --from=build /build/turnout /usr/local/bin/
USER turnout
VOLUME /var/lib/turnout
EXPOSE 8080
ENTRYPOINT ["turnout"]
CMD ["serve", "--config", "/etc/turnout/turnout.yaml"]
