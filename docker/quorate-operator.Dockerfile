# The operator. docker/build-image puts the program and its libraries in rootfs/.
FROM scratch
LABEL org.opencontainers.image.title="quorate-operator" org.opencontainers.image.licenses="Apache-2.0"
COPY rootfs/ /
# Each cluster has a thread, which would otherwise keep up to 230 KiB of freed memory to itself.
ENV GLIBC_TUNABLES=glibc.malloc.tcache_max=128:glibc.malloc.tcache_count=8
USER 65532:65532
ENTRYPOINT ["/usr/bin/quorate-operator"]
