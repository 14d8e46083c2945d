# The cluster member and the proxy. docker/build-image puts them and their libraries in rootfs/.
FROM scratch
LABEL org.opencontainers.image.title="quorate" org.opencontainers.image.licenses="Apache-2.0"
COPY rootfs/ /
USER 65532:65532
EXPOSE 2379 2380
ENTRYPOINT ["/usr/bin/quorate"]
