# Where glibc targets run. The base has glibc 2.36, libstdc++ and libgcc already.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
LABEL org.opencontainers.image.title="Crosslane bookworm"
