# The cluster member. docker/build-image puts the program and its libraries in rootfs/.
FROM scratch
LABEL org.opencontainers.image.title="quorate" org.opencontainers.image.licenses="Apache-2.0"
COPY rootfs/ /
USER 65532:65532
EXPOSE 2379 2380
ENTRYPOINT ["/usr/bin/quorate"]
