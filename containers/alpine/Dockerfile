# Where musl targets run. Oracles written in C++ need libstdc++; the lab's stand-in has no apk to add it.
ARG BASE=alpine:3.22
FROM ${BASE}
RUN if command -v apk; then apk add --no-cache libstdc++; fi
LABEL org.opencontainers.image.title="Crosslane alpine"
