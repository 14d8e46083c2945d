# The operator.
#
#   docker build -f docker/quorate-operator.Dockerfile -t quorate-operator .
#
# docker/build-image skips the first stage, and supplies its /rootfs from programs that are built.

# Any image of Debian 13 or 12.
ARG BASE=debian:13-slim

FROM ${BASE} AS build
WORKDIR /src
COPY tools/ tools/
RUN apt-get -qq update && apt-get -qq upgrade && tools/install build
COPY . .
# How many compilers run at once. The default is one for each processor.
ARG JOBS=""
RUN --mount=type=cache,target=/root/.cache/ccache \
    cmake -S . -B build -G Ninja && ninja -C build -j "${JOBS:-$(nproc)}" quorate-operator
RUN docker/gather /rootfs build/bin/quorate-operator

FROM scratch
LABEL org.opencontainers.image.title="quorate-operator" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs/ /
# Each cluster has a thread, which would otherwise keep up to 230 KiB of freed memory to itself.
ENV GLIBC_TUNABLES=glibc.malloc.tcache_max=128:glibc.malloc.tcache_count=8
USER 65532:65532
ENTRYPOINT ["/usr/bin/quorate-operator"]
