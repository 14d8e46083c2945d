# The cluster member and the proxy.
#
#   docker build -f docker/quorate.Dockerfile -t quorate .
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
    cmake -S . -B build -G Ninja && ninja -C build -j "${JOBS:-$(nproc)}" quorate
RUN docker/gather /rootfs build/bin/quorate build/bin/quorate-proxy

FROM scratch
LABEL org.opencontainers.image.title="quorate" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs/ /
# kubeadm's static pod names no user, and only root can read its keys. Its image is built with 0:0.
ARG RUN_AS=65532:65532
USER ${RUN_AS}
EXPOSE 2379 2380
ENTRYPOINT ["/usr/bin/quorate"]
